// The three back ends, each behind a pool. A failure throws xtc::error.
#ifndef GATEWAY_BACKENDS_H
#define GATEWAY_BACKENDS_H

#include <xtc_hiredis.h>

#include <memory>
#include <optional>
#include <string>

#include "docs/examples/gateway/settings.h"

namespace gateway {

class Backends {
  public:
    // It connects to nothing yet, so the gateway can start before its back ends do.
    explicit Backends(const Settings &settings);
    ~Backends();
    Backends(const Backends &) = delete;
    Backends &operator=(const Backends &) = delete;

    std::optional<std::string> Name(const std::string &id); // PostgreSQL
    long long CountVisit(const std::string &id);            // Redis
    std::string Offer(const std::string &id);               // HTTP

  private:
    using Pool = std::unique_ptr<xtc_pool_t, void (*)(xtc_pool_t *)>;

    static Pool MakePool(xtc_pool_opts_t opts, size_t max);

    const Settings &settings_;
    xtc_hiredis_server_t redis_server_;
    Pool postgres_, redis_, curl_;
};

} // namespace gateway

#endif
