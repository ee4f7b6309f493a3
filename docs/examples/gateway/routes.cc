#include "docs/examples/gateway/routes.h"

#include <nlohmann/json.hpp>

namespace gateway {
namespace {

constexpr std::string_view kUsers = "/users/";
constexpr size_t kIdDigitsMax = 18;

// A back end's text may not be UTF-8.
Response Json(int status, const nlohmann::json &value) {
    return {status, value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n",
            "application/json"};
}

Response Metrics() {
    char *text = nullptr;
    xtc::check(xtc_metrics_text(&text, nullptr));
    const std::unique_ptr<char, void (*)(void *)> kept(text, xtc_free);
    return {200, text, XTC_METRICS_CONTENT_TYPE};
}

} // namespace

Routes::Routes(const Settings &settings) : deadline_(settings.deadline_ms), backends_(settings) {
    xtc_hist_t *lookups = nullptr;
    xtc_counter_t *failures = nullptr;
    xtc::check(xtc_hist_create("gateway_lookup", &lookups));
    lookups_.reset(lookups);
    xtc::check(xtc_counter_create("gateway_lookup_failures", &failures));
    failures_.reset(failures);
}

// The first failure, or the deadline, cancels whichever calls are still running.
Response Routes::LookUp(const std::string &id) {
    std::optional<std::string> name;
    long long visits = 0;
    std::string offer;
    try {
        const xtc::deadline limit(deadline_);
        xtc::group calls;
        calls.spawn([&] { name = backends_.Name(id); });
        calls.spawn([&] { visits = backends_.CountVisit(id); });
        calls.spawn([&] { offer = backends_.Offer(id); });
        calls.join();
    } catch (const xtc::error &error) {
        xtc_counter_inc(failures_.get());
        xtc_log(XTC_LOG_WARN, "user %s: %s", id.c_str(), error.what());
        return error.code() == XTC_E_DEADLINE ? Json(504, {{"error", "a back end is too slow"}})
                                              : Json(502, {{"error", "a back end has failed"}});
    }
    return name ? Json(200, {{"name", *name}, {"visits", visits}, {"offer", offer}})
                : Json(404, {{"error", "there is no such user"}});
}

Response Routes::Answer(std::string_view path) {
    if (path == "/") {
        return {200, "Hello, world\n"};
    }
    if (path == "/metrics") {
        return Metrics();
    }
    const std::string id(path.substr(0, kUsers.size()) == kUsers ? path.substr(kUsers.size()) : "");
    if (id.empty() || id.size() > kIdDigitsMax ||
        id.find_first_not_of("0123456789") != std::string::npos) {
        return Json(404, {{"error", "the paths are /, /metrics and /users/NUMBER"}});
    }
    const xtc::span request("user");
    const int64_t start_ns = xtc_clock_mono();
    Response response = LookUp(id);
    const int64_t elapsed_ns = xtc_clock_mono() - start_ns;
    xtc_hist_record(lookups_.get(), elapsed_ns);
    xtc_log(XTC_LOG_INFO, "user %s: %d in %lld us", id.c_str(), response.status,
            static_cast<long long>(elapsed_ns / XTC_US));
    return response;
}

} // namespace gateway
