// What the gateway answers.
#ifndef GATEWAY_ROUTES_H
#define GATEWAY_ROUTES_H

#include "docs/examples/gateway/backends.h"
#include "docs/examples/gateway/http.h"

namespace gateway {

class Routes {
  public:
    explicit Routes(const Settings &settings);

    Response Answer(std::string_view path);

  private:
    Response LookUp(const std::string &id);

    std::chrono::milliseconds deadline_;
    Backends backends_;
    std::unique_ptr<xtc_hist_t, void (*)(xtc_hist_t *)> lookups_{nullptr, xtc_hist_destroy};
    std::unique_ptr<xtc_counter_t, void (*)(xtc_counter_t *)> failures_{nullptr,
                                                                        xtc_counter_destroy};
};

} // namespace gateway

#endif
