// Sockets for the tests of this package, through the public API alone.
#ifndef XTC_SIM_NET_NET_TESTING_H
#define XTC_SIM_NET_NET_TESTING_H

#include <string>
#include <utility>

#include "xtc/testing/sim.h"
#include "xtc/testing/testing.h"

namespace xtc_test {

inline constexpr const char *kLoopback = "127.0.0.1";

struct Socket {
    Socket() = default;
    ~Socket() { Close(); }
    Socket(const Socket &) = delete;
    Socket &operator=(const Socket &) = delete;

    operator int() const { return fd; }
    int *Out() { return &fd; }
    void Close() { xtc_net_close(std::exchange(fd, -1)); }

    int Port() const {
        int port = 0;
        EXPECT_OK(xtc_net_local_port(fd, &port));
        return port;
    }

    int fd = -1;
};

// More than a simulated connection holds.
inline const std::string &Flood() {
    static const std::string flood = [] {
        std::string bytes(600000, '\0');
        Random random(1);
        for (char &byte : bytes) {
            byte = static_cast<char>(random.Below(256));
        }
        return bytes;
    }();
    return flood;
}

inline void Write(int fd, std::string_view text) {
    EXPECT_OK(xtc_net_write(fd, text.data(), text.size(), nullptr, kPatience));
}

// One read. An answer that only the timeout brought is a failure.
inline std::string Read(int fd) {
    const Stopwatch watch;
    char buf[4096];
    size_t n = 0;
    EXPECT_OK(xtc_net_read(fd, buf, sizeof buf, &n, kPatience));
    EXPECT_LT(watch.ElapsedNs(), kPatience) << "the reader was not woken";
    return {buf, n};
}

} // namespace xtc_test

#endif
