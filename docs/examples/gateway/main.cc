// An HTTPS service that asks three back ends for each request. See README.md.
#include <xtc_curl.h>
#include <xtc_tls.h>

#include <csignal>

#include "docs/examples/gateway/routes.h"

namespace gateway {
namespace {

std::unique_ptr<xtc_tls_t, void (*)(xtc_tls_t *)> LoadCertificate(const Settings &settings) {
    xtc_tls_opts_t opts{};
    xtc_tls_t *tls = nullptr;
    opts.cert_file = settings.cert_file.c_str();
    opts.key_file = settings.key_file.empty() ? nullptr : settings.key_file.c_str();
    opts.alpn = "http/1.1,http/1.0";
    xtc::check(xtc_tls_server_create(&opts, &tls));
    return {tls, xtc_tls_destroy};
}

// SIGTERM cancels this. The server's destructor then lets the requests in progress finish.
void Run(const Settings &settings) {
    const std::chrono::milliseconds idle(settings.idle_ms);
    const auto tls = LoadCertificate(settings);
    Routes routes(settings);
    const Router route = [&](std::string_view path) { return routes.Answer(path); };
    xtc::check(xtc_preempt_set_hog_threshold(settings.hog_ms * XTC_MS));
    xtc::check(xtc_signal_subscribe(SIGHUP));

    xtc_serve_opts_t opts{};
    opts.name = "https";
    opts.host = settings.host.c_str();
    opts.port = settings.port;
    opts.tls = tls.get();
    opts.grace_ns = settings.deadline_ms * XTC_MS + XTC_SERVE_DEFAULT_GRACE_NS;
    const xtc::server server(opts, [&](xtc::stream &client) { ServeHttp(client, idle, route); });
    xtc_log(XTC_LOG_INFO, "listening on port %d", server.port());

    for (xtc_signal_msg_t hang_up;;) {
        xtc::check(xtc_recv_into(&hang_up, sizeof hang_up, nullptr, XTC_FOREVER));
        if (xtc_tls_reload(tls.get()) == XTC_OK) {
            xtc_log(XTC_LOG_INFO, "the certificate is reloaded");
        } else {
            xtc_log(XTC_LOG_ERROR, "the old certificate stays: %s", xtc_last_error());
        }
    }
}

} // namespace
} // namespace gateway

int main(int argc, char **argv) {
    const gateway::Settings settings = gateway::ReadSettings(argc, argv);
    xtc_main_opts_t opts{};
    opts.n_loops = settings.n_loops;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return xtc::main([&] { gateway::Run(settings); }, opts);
}
