// Sockets and loops for the tests of this package. Every address is on the loopback interface.
#ifndef XTC_IO_SOCKETS_TESTING_H
#define XTC_IO_SOCKETS_TESTING_H

#include <sys/socket.h>

#include <atomic>
#include <string>
#include <utility>

#include "platforms/poller/syscalls.h"
#include "xtc/sched/loop.h"
#include "xtc/testing/socket.h"
#include "xtc/testing/testing.h"

namespace xtc_test {

struct Listener : Socket {
    explicit Listener(int backlog = 0) {
        xtc_tcp_opts_t opts{};
        opts.backlog = backlog;
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, &opts, &fd));
    }
};

// The system ignores any further attempt to connect to it.
struct FullListener : Listener {
    FullListener() : Listener(1) {
        for (Socket &each : queued) {
            EXPECT_OK(xtc_net_connect(kLoopback, Port(), nullptr, kPatience, &each.fd));
        }
    }

    Socket queued[2];
};

// The ends of a TCP connection. Its buffers are small, so that a writer soon has to wait.
struct Connection {
    Connection() {
        const int bytes = 65536;
        const Listener listener;
        EXPECT_OK(xtc_net_dial(XTC_NET_INET, kLoopback, listener.Port(), nullptr, &near.fd));
        EXPECT_OK(xtc_net_accept_wait(listener, &far.fd, kPatience));
        for (const int fd : {near.fd, far.fd}) {
            EXPECT_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes), 0);
            EXPECT_EQ(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes), 0);
        }
    }

    Socket near, far;
};

// More than a Connection holds, with no short period.
inline const std::string &Flood() {
    static const std::string flood = [] {
        std::string bytes(1 << 20, '\0');
        for (size_t i = 0; i < bytes.size(); i++) {
            bytes[i] = static_cast<char>((i * 2654435761U) >> 17);
        }
        return bytes;
    }();
    return flood;
}

// One read. An answer that only the timeout brought, by the attempt that follows it, is a failure.
inline std::string Read(int fd) {
    const Stopwatch watch;
    char buf[2048];
    size_t n = 0;
    EXPECT_OK(xtc_net_read(fd, buf, sizeof buf, &n, kPatience));
    EXPECT_LT(watch.ElapsedNs(), kPatience) << "the reader was not woken";
    return {buf, n};
}

// Stops short at the end of the stream.
inline std::string Read(int fd, size_t bytes) {
    std::string all;
    for (std::string part; all.size() < bytes && !(part = Read(fd)).empty();) {
        all += part;
    }
    return all;
}

// The result of reading a byte.
inline int TryRead(int fd, int64_t timeout_ns) {
    char byte = 0;
    size_t n = 0;
    return xtc_net_read(fd, &byte, 1, &n, timeout_ns);
}

inline bool WaitsOnDescriptor(xtc_pid_t pid) {
    xtc_proc_info_t info{};
    return xtc_proc_info(pid, &info) == XTC_OK && info.park_reason == XTC_PARK_FD;
}

// Returns once the child is waiting on a descriptor, and the caller's loop has polled for it.
inline Child SpawnWaiter(Body body, xtc_loop_t *loop = xtc_loop_current()) {
    const Child child = SpawnMonitored(loop, std::move(body));
    EXPECT_TRUE(Eventually([&] { return WaitsOnDescriptor(child.pid); }));
    EXPECT_OK(xtc_proc_sleep(200 * XTC_US));
    return child;
}

// A loop whose system calls a test may replace. It counts clock reads, of which every turn of the
// scheduler makes one.
class SeamLoop {
  public:
    SeamLoop() {
        seam.syscalls = &sys;
        seam.clock_mono = [] {
            n_clock_reads_++;
            return xtc__real_seam.clock_mono();
        };
        loop_ = owner_;
        loop_->seam = &seam;
    }

    ~SeamLoop() {
        owner_.Finish();
        xtc_blocking_shutdown(); // its threads wake the loop through the seam
        loop_->seam = &xtc__real_seam;
    }

    SeamLoop(const SeamLoop &) = delete;
    SeamLoop &operator=(const SeamLoop &) = delete;

    void Run(const Body &body) {
        bool returned = false;
        Spawn(owner_, [&] {
            body();
            returned = true;
            EXPECT_OK(xtc_loop_stop(owner_));
        });
        owner_.Run();
        EXPECT_TRUE(returned);
    }

    // Sleeps, and finds that the loop did too.
    static testing::AssertionResult Rests() {
        const int before = n_clock_reads_;
        EXPECT_OK(xtc_proc_sleep(30 * XTC_MS));
        const int count = n_clock_reads_ - before;
        return testing::AssertionResult(count < 500) << "it read the clock " << count << " times";
    }

    xtc__syscalls sys = xtc__real_syscalls;
    xtc__seam seam = xtc__real_seam;

  private:
    static inline std::atomic<int> n_clock_reads_;
    Loop owner_;
    xtc_loop_t *loop_ = nullptr;
};

} // namespace xtc_test

#endif
