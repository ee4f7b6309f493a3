// echo.cc: sends each client's bytes back, until SIGTERM. Usage: echo [PORT]
#include <xtc.hpp>

using namespace std::chrono_literals;

int main(int argc, char **argv) {
    return xtc::main([&] {
        xtc_serve_opts_t opts{};
        opts.port = argc > 1 ? std::stoi(argv[1]) : 0;
        const xtc::server server(opts, [](xtc::stream &client) {
            char bytes[1024];
            while (const size_t n = client.read(bytes, sizeof bytes, 60s)) {
                client.write({bytes, n}, 60s);
            }
        });
        xtc_log(XTC_LOG_INFO, "listening on port %d", server.port());
        xtc::sleep(xtc::forever); // SIGTERM throws here, and the server's destructor drains it
    });
}
