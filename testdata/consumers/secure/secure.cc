// A TLS service in C++, and one client of it. Usage: secure_cxx PEM_FILE
#include <xtc_tls.h>

#include <iostream>
#include <xtc.hpp>

int main(int argc, char **argv) {
    return xtc::main([&] {
        xtc_tls_opts_t ours{}, trusted{};
        xtc_serve_opts_t opts{};
        xtc_tls_t *trust = nullptr;
        ours.cert_file = trusted.ca_file = argv[argc - 1];
        xtc::check(xtc_tls_server_create(&ours, &opts.tls));
        xtc::check(xtc_tls_client_create(&trusted, &trust));
        const xtc::server server(opts, [](xtc::stream &client) { client.write("hello\n"); });
        xtc::stream stream = xtc::stream::connect("127.0.0.1", server.port());
        xtc::check(xtc_tls_start(stream.get(), trust, "localhost", XTC_FOREVER));
        std::cout << "C++ " << stream.read_line().value_or("nothing") << '\n';
        xtc_tls_destroy(trust);
        xtc_tls_destroy(opts.tls);
    });
}
