// xtc_net_connect() to a name with several addresses. The test's resolver makes up the addresses,
// and its connect() sends each to a listener on the loopback interface.
#include <arpa/inet.h>

#include <cstring>
#include <vector>

#include "xtc/io/sockets_testing.h"

namespace xtc_test {
namespace {

// The made-up name has one letter for each address, in capitals for IPv6: (l)istens, is (s)ilent,
// (r)efuses at once, or is (u)nreachable. Address i ends in the byte i.
class Connect : public testing::Test {
  protected:
    Connect() {
        current_ = this;
        loop_.sys.resolve = Resolve;
        loop_.sys.connect = Redirect;
        loop_.sys.socket = [](int, int type) {
            if (current_->n_open_ == current_->max_open_) {
                return -EMFILE;
            }
            current_->n_open_++;
            return xtc__real_syscalls.socket(AF_INET, type);
        };
        loop_.sys.close = [](int fd) {
            current_->n_open_--;
            return xtc__real_syscalls.close(fd);
        };
    }

    // Runs `body` in a process, and then on a plain thread, where it must leave no socket open.
    void Run(const Body &body) {
        loop_.Run([&] {
            body();
            xtc_blocking_shutdown();
        });
        Thread([&] {
            xtc__this_thread()->seam = &loop_.seam;
            body();
            xtc_blocking_shutdown();
            xtc__this_thread()->seam = nullptr;
        }).Join();
        EXPECT_EQ(n_open_, 0);
    }

    int To(const char *name, int64_t timeout_ns) {
        Socket client;
        name_ = name;
        tried_.clear();
        times_ns_.clear();
        return xtc_net_connect(name, 1, nullptr, timeout_ns, &client.fd);
    }

    const FullListener silent_;
    const Listener listener_;
    SeamLoop loop_;
    std::vector<int> tried_;
    std::vector<int64_t> times_ns_;
    int n_open_ = 0, max_open_ = INT_MAX;

  private:
    static int Resolve(const char *name, int, xtc__address *out, int, const char **) {
        const int count = static_cast<int>(std::strlen(name));
        for (int i = 0; i < count; i++) {
            const sockaddr_in v4{AF_INET, 0, {htonl((INADDR_LOOPBACK & ~0xffU) + i)}, {}};
            sockaddr_in6 v6{};
            v6.sin6_family = AF_INET6;
            v6.sin6_addr.s6_addr[15] = static_cast<uint8_t>(i);
            out[i] = {{}, socklen_t(std::isupper(name[i]) != 0 ? sizeof v6 : sizeof v4)};
            std::memcpy(&out[i].storage,
                        out[i].len == sizeof v6 ? static_cast<const void *>(&v6) : &v4, out[i].len);
        }
        return count;
    }

    static int Redirect(int fd, const xtc__address *address) {
        Connect &self = *current_;
        xtc__address real{{}, sizeof(sockaddr_in)};
        sockaddr_in v4{};
        sockaddr_in6 v6{};
        std::memcpy(&v4, &address->storage, sizeof v4);
        std::memcpy(&v6, &address->storage, sizeof v6);
        const int index = v4.sin_family == AF_INET ? int(ntohl(v4.sin_addr.s_addr) & 0xff)
                                                   : v6.sin6_addr.s6_addr[15];
        const int kind = std::tolower(self.name_[index]);
        self.tried_.push_back(index);
        self.times_ns_.push_back(xtc_clock_mono());
        if (kind == 'r' || kind == 'u') {
            return kind == 'r' ? -ECONNREFUSED : -ENETUNREACH;
        }
        const int port = kind == 's' ? self.silent_.Port() : self.listener_.Port();
        v4 = {AF_INET, htons(uint16_t(port)), {htonl(INADDR_LOOPBACK)}, {}};
        std::memcpy(&real.storage, &v4, sizeof v4);
        return xtc__real_syscalls.connect(fd, &real);
    }

    static inline Connect *current_;
    const char *name_ = "";
};

TEST_F(Connect, TheFamiliesTakeTurnsAndTheLastFailureIsTheReason) {
    Run([&] {
        EXPECT_EQ(To("RRRUrr", kPatience), XTC_E_IO);
        EXPECT_EQ(tried_, (std::vector<int>{0, 4, 1, 5, 2, 3}));
        EXPECT_TRUE(Mentions(xtc_last_error(), "connect [::3]:1: " + Wording(ENETUNREACH)));
    });
}

TEST_F(Connect, ASilentAddressHoldsTheNextBackOnlyForAMoment) {
    Run([&] {
        EXPECT_OK(To("srll", XTC_FOREVER));
        ASSERT_EQ(tried_, (std::vector<int>{0, 1, 2}));
        EXPECT_GE(times_ns_[1] - times_ns_[0], 200 * XTC_MS);
    });
}

TEST_F(Connect, ATimeoutOrAKillClosesEveryAttempt) {
    Run([&] {
        EXPECT_EQ(To("sss", 60 * XTC_MS), XTC_E_AGAIN);
        if (xtc_self() == XTC_PID_NONE) {
            return;
        }
        const Child child = SpawnMonitored([&] { (void)To("ss", XTC_FOREVER); });
        EXPECT_TRUE(Eventually([&] { return n_open_ == 2; }));
        EXPECT_OK(xtc_exit_pid(child.pid, 0));
        EXPECT_TRUE(WasKilled(Join(child), 0));
    });
}

TEST_F(Connect, ACancelledThreadLeavesNoSocket) {
    if (kSanitized) {
        GTEST_SKIP() << "the sanitizers lose track of a stack that a cancel unwinds";
    }
    const auto connect = [](void *port) -> void * {
        int fd = -1;
        (void)xtc_net_connect(kLoopback, *static_cast<int *>(port), nullptr, XTC_FOREVER, &fd);
        return nullptr;
    };
    const int before = DescriptorCount();
    int port = silent_.Port();
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, nullptr, connect, &port), 0);
    EXPECT_TRUE(Eventually([&] { return DescriptorCount() > before; }));
    EXPECT_EQ(pthread_cancel(thread), 0);
    EXPECT_EQ(pthread_join(thread, nullptr), 0);
    EXPECT_EQ(DescriptorCount(), before);
}

TEST_F(Connect, OneSpareDescriptorIsEnough) {
    Run([&] {
        max_open_ = 0;
        EXPECT_EQ(To("ll", kPatience), XTC_E_RESOURCE);
        max_open_ = 1;
        EXPECT_OK(To("sl", kPatience));
    });
}

// In a simulation, a name has 16 addresses, 10.0.0.1 and on. Nothing reaches any of them until
// `stall_ns` have passed, and from then on only 10.0.0.`reachable`. Returns the time to connect.
int64_t TimeToConnect(int reachable, int64_t stall_ns, int64_t timeout_ns) {
    constexpr int kAddresses = 16;
    const auto host = [](int number) { return "10.0.0." + std::to_string(number); };
    const auto cut_off_all_but = [=](int spared) {
        EXPECT_OK(xtc_sim_net_heal());
        for (int number = 1; number <= kAddresses; number++) {
            if (number != spared) {
                EXPECT_OK(xtc_sim_net_partition(host(number).c_str(), nullptr));
            }
        }
    };
    auto *seam = const_cast<xtc__seam *>(xtc__this_seam());
    xtc__syscalls sys = *seam->syscalls;
    sys.resolve = [](const char *, int, xtc__address *out, int, const char **) {
        for (uint32_t i = 0; i < kAddresses; i++) {
            const sockaddr_in address{AF_INET, 0, {htonl(0x0a000001 + i)}, {}};
            out[i] = {{}, sizeof address};
            std::memcpy(&out[i].storage, &address, sizeof address);
        }
        return kAddresses;
    };
    Socket listener, client;
    EXPECT_OK(xtc_net_listen(XTC_NET_INET, host(reachable).c_str(), 1, nullptr, &listener.fd));
    cut_off_all_but(0);
    SetTimer(xtc_loop_current(), stall_ns, [=] { cut_off_all_but(reachable); });
    const xtc__syscalls *simulated = std::exchange(seam->syscalls, &sys);
    const Stopwatch watch;
    EXPECT_OK(xtc_net_connect("server", 1, nullptr, timeout_ns, &client.fd));
    seam->syscalls = simulated;
    return watch.ElapsedNs();
}

TEST(SimulatedConnect, AnEarlyAttemptGoesOnBesideTheLaterOnes) {
    const Body body = [] { EXPECT_LT(TimeToConnect(1, 900 * XTC_MS, 5 * XTC_SEC), XTC_SEC); };
    for (const uint64_t seed : Seeds(5)) {
        EXPECT_EQ(Simulate(seed, body), Simulate(seed, body));
    }
}

TEST(SimulatedConnect, AttemptsStart250MsApart) {
    Simulate(1, [] { EXPECT_EQ(TimeToConnect(5, 0, XTC_FOREVER) / (50 * XTC_MS), 20); });
}

TEST(SimulatedConnect, AShortTimeoutStillReachesTheLastAddress) {
    Simulate(1, [] { EXPECT_LT(TimeToConnect(16, 0, XTC_SEC), XTC_SEC); });
}

} // namespace
} // namespace xtc_test
