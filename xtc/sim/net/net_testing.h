// Sockets for the tests of this package, through the public API alone.
#ifndef XTC_SIM_NET_NET_TESTING_H
#define XTC_SIM_NET_NET_TESTING_H

#include <string>

#include "xtc/testing/socket.h"
#include "xtc/testing/testing.h"

namespace xtc_test {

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
