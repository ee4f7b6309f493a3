// A socket that closes itself, real or simulated.
#ifndef XTC_TESTING_SOCKET_H
#define XTC_TESTING_SOCKET_H

#include <string_view>
#include <utility>

#include "xtc/testing/checks.h"
#include "xtc/testing/runtime.h"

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

inline void Write(int fd, std::string_view text) {
    EXPECT_OK(xtc_net_write(fd, text.data(), text.size(), nullptr, kPatience));
}

} // namespace xtc_test

#endif
