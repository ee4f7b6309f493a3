// Each scenario runs on real loopback sockets and in the simulator, and must see the same in both.
#include <cstring>

#include "xtc/sim/net/net_testing.h"

namespace xtc_test {
namespace {

constexpr uint32_t kBoth = XTC_IO_READABLE | XTC_IO_WRITABLE;

// What a scenario has seen, an observation to a line, so that a failure shows where they part.
std::string seen;

void Saw(int line, const std::string &what) {
    seen += "line " + std::to_string(line) + ": " + what + "\n";
}

#define SEE(what) Saw(__LINE__, what)

std::string Outcome(int rc) {
    if (rc == XTC_OK) {
        return "ok";
    }
    return std::to_string(rc) +
           (rc == XTC_E_IO ? std::string(" ") + strerror(xtc_last_errno()) : "");
}

void Compare(const Body &scenario) {
    seen.clear();
    InProcess(scenario);
    const std::string real = seen;
    ASSERT_NE(real, "");
    for (const uint64_t seed : Seeds(5)) {
        seen.clear();
        Simulate(seed, scenario);
        ASSERT_EQ(seen, real) << "seed " << seed;
    }
}

std::string Get(int fd, int64_t timeout_ns = kPatience) {
    char buf[64];
    size_t n = 0;
    const int rc = xtc_net_read(fd, buf, sizeof buf, &n, timeout_ns);
    return rc == XTC_OK ? "'" + std::string(buf, n) + "'" : Outcome(rc);
}

std::string Put(int fd, std::string_view text = "x") {
    return Outcome(xtc_net_write(fd, text.data(), text.size(), nullptr, kPatience));
}

uint32_t Readiness(int fd) {
    uint32_t ready = 0;
    return xtc_net_wait(fd, kBoth, 0, &ready) == XTC_OK ? ready : 0;
}

// The whole readiness, once `bits` are among it.
std::string Await(int fd, uint32_t bits) {
    EXPECT_TRUE(Eventually([&] { return (Readiness(fd) & bits) == bits; })) << seen;
    return "ready " + std::to_string(Readiness(fd));
}

std::string Text(const xtc_net_addr_t &addr) {
    char text[XTC_NET_ADDR_TEXT_MAX] = "";
    EXPECT_OK(xtc_net_addr_format(&addr, text, sizeof text));
    return text + (" in " + std::to_string(addr.len));
}

std::string Address(int (*get)(int, xtc_net_addr_t *), int fd) {
    xtc_net_addr_t addr;
    const int rc = get(fd, &addr);
    return rc == XTC_OK ? Text(addr) : Outcome(rc);
}

// Ports differ from run to run.
std::string WithoutPort(std::string text) {
    const size_t colon = text.rfind(':');
    return colon == std::string::npos ? text : text.erase(colon, text.find(' ') - colon);
}

class OnFamily : public testing::TestWithParam<xtc_net_family_t> {
  protected:
    void SetUp() override {
        if (GetParam() == XTC_NET_INET6 &&
            xtc_net_listen(XTC_NET_INET6, "::1", 0, nullptr, Socket().Out()) == XTC_E_IO) {
            GTEST_SKIP() << xtc_last_error();
        }
    }

    static bool IsUnix() { return GetParam() == XTC_NET_UNIX; }

    const char *Host() const {
        return IsUnix() ? path_.c_str() : GetParam() == XTC_NET_INET ? kLoopback : "::1";
    }

    static int Port(const Socket &socket) { return IsUnix() ? 0 : socket.Port(); }

    int Listen(Socket &out, int port = 0, const xtc_tcp_opts_t &opts = {}) const {
        return xtc_net_listen(GetParam(), Host(), port, &opts, &out.fd);
    }

    int Dial(Socket &out, int port) const {
        return xtc_net_dial(GetParam(), Host(), port, nullptr, &out.fd);
    }

    void CompareOnAPair(const std::function<void(Socket &client, Socket &server)> &scenario) const {
        Compare([&] {
            Socket listener, client, server;
            ASSERT_OK(Listen(listener));
            ASSERT_OK(Dial(client, Port(listener)));
            ASSERT_OK(xtc_net_accept_wait(listener, &server.fd, kPatience));
            ASSERT_OK(xtc_net_wait(client, XTC_IO_WRITABLE, kPatience, nullptr));
            scenario(client, server);
        });
    }

  private:
    const ScratchDir dir_;
    const std::string path_ = dir_ / "socket";
};

std::string FamilyName(const testing::TestParamInfo<xtc_net_family_t> &family) {
    return family.param == XTC_NET_UNIX ? "unix" : family.param == XTC_NET_INET ? "ipv4" : "ipv6";
}

using Streams = OnFamily;
using Ports = OnFamily;

INSTANTIATE_TEST_SUITE_P(AsOnLinux, Streams,
                         testing::Values(XTC_NET_INET, XTC_NET_INET6, XTC_NET_UNIX), FamilyName);
INSTANTIATE_TEST_SUITE_P(AsOnLinux, Ports, testing::Values(XTC_NET_INET, XTC_NET_INET6),
                         FamilyName);

TEST_P(Streams, BytesAndAddresses) {
    CompareOnAPair([](Socket &client, Socket &server) {
        char text[] = "abcdef";
        char first[2], second[8] = "";
        const iovec out[] = {{text, 1}, {nullptr, 0}, {text + 1, 5}};
        const iovec in[] = {{first, sizeof first}, {nullptr, 0}, {second, sizeof second}};
        size_t n = 0;
        SEE(Await(server, 0) + Get(server, 0));
        SEE(Outcome(xtc_net_writev(client, out, 3, nullptr, kPatience)));
        SEE(Await(server, XTC_IO_READABLE));
        SEE(Outcome(xtc_net_readv(server, in, 3, &n, kPatience)));
        SEE(std::to_string(n) + std::string(first, sizeof first) + "|" + second);
        for (const int fd : {client.fd, server.fd}) {
            SEE(WithoutPort(Address(xtc_net_local_addr, fd)));
            SEE(WithoutPort(Address(xtc_net_peer_addr, fd)));
        }
        EXPECT_EQ(Address(xtc_net_local_addr, client), Address(xtc_net_peer_addr, server));
        EXPECT_EQ(Address(xtc_net_local_addr, server), Address(xtc_net_peer_addr, client));
    });
}

TEST_P(Streams, HalfClose) {
    CompareOnAPair([](Socket &client, Socket &server) {
        SEE(Put(client, "question"));
        SEE(Outcome(xtc_net_shutdown(client, XTC_IO_WRITABLE)));
        SEE(Put(client));
        SEE(Get(server));
        SEE(Get(server));
        SEE(Await(server, 0));
        SEE(Put(server, "answer"));
        SEE(Outcome(xtc_net_shutdown(server, XTC_IO_WRITABLE)));
        SEE(Await(client, XTC_IO_HUP));
        SEE(Get(client));
        SEE(Get(client));
        SEE(WithoutPort(Address(xtc_net_peer_addr, client)));
        SEE(Outcome(xtc_net_shutdown(client, kBoth)));
    });
}

TEST_P(Streams, ShuttingTheReadingSide) {
    CompareOnAPair([](Socket &client, Socket &server) {
        SEE(Put(client, "early"));
        SEE(Await(server, XTC_IO_READABLE));
        SEE(Outcome(xtc_net_shutdown(server, XTC_IO_READABLE)));
        SEE(Get(server));
        SEE(Get(server));
        SEE(Put(server, "still"));
        SEE(Get(client));
        SEE(Put(client));
    });
}

TEST_P(Streams, WritingToAPeerThatHasShutBothSides) {
    CompareOnAPair([](Socket &client, Socket &server) {
        SEE(Outcome(xtc_net_shutdown(server, kBoth)));
        SEE(Await(server, 0));
        SEE(Get(client));
        SEE(Put(client));
        SEE(Await(client, XTC_IO_HUP));
        SEE(Put(client));
        SEE(Get(server));
    });
}

TEST_P(Streams, WritingToAClosedPeer) {
    CompareOnAPair([](Socket &client, Socket &server) {
        SEE(Put(server, "last"));
        server.Close();
        SEE(Get(client));
        SEE(Get(client));
        SEE(Await(client, 0));
        SEE(Put(client));
        SEE(Await(client, XTC_IO_HUP));
        SEE(Get(client));
        SEE(Put(client));
        SEE(Await(client, 0));
        SEE(Put(client));
    });
}

TEST_P(Streams, ClosingWithUnreadBytesResets) {
    for (const bool writes_first : {false, true}) {
        CompareOnAPair([=](Socket &client, Socket &server) {
            SEE(Put(client, "unread"));
            SEE(Await(server, XTC_IO_READABLE));
            SEE(Put(server, "last"));
            server.Close();
            SEE(Await(client, XTC_IO_HUP));
            SEE(writes_first ? Put(client) : "");
            SEE(Get(client));
            SEE(Get(client));
            SEE(Get(client));
            SEE(Put(client));
            SEE(WithoutPort(Address(xtc_net_peer_addr, client)));
        });
    }
}

TEST_P(Streams, AWriterWaitsForItsReader) {
    CompareOnAPair([](Socket &client, Socket &server) {
        size_t n_sent = 0, n_read = 0;
        int rc = XTC_OK;
        for (size_t n = 0; rc == XTC_OK && n_sent < 256 * Flood().size(); n_sent += n) {
            rc = xtc_net_write(client, Flood().data(), Flood().size(), &n, 0);
        }
        SEE(Outcome(rc));
        const Child writer = SpawnMonitored([&] {
            Write(client, Flood());
            client.Close();
        });
        for (std::string part; !(part = Read(server)).empty();) {
            n_read += part.size();
        }
        EXPECT_TRUE(EndedCleanly(Join(writer)));
        EXPECT_EQ(n_read, n_sent + Flood().size());
    });
}

TEST_P(Streams, AClosingListenerResetsWhatItHasNotAccepted) {
    Compare([&] {
        Socket listener, client;
        ASSERT_OK(Listen(listener));
        ASSERT_OK(Dial(client, Port(listener)));
        SEE(Await(client, XTC_IO_WRITABLE));
        SEE(Await(listener, XTC_IO_READABLE));
        listener.Close();
        SEE(Await(client, XTC_IO_HUP));
        SEE(Get(client));
        SEE(Get(client));
        SEE(Put(client));
    });
}

TEST_P(Streams, AClientThatLeftIsStillAccepted) {
    Compare([&] {
        Socket listener, talker, mute, first, second;
        ASSERT_OK(Listen(listener));
        ASSERT_OK(Dial(talker, Port(listener)));
        SEE(Put(talker, "bye"));
        talker.Close();
        ASSERT_OK(xtc_net_accept_wait(listener, &first.fd, kPatience));
        SEE(Get(first));
        SEE(Get(first));
        ASSERT_OK(Dial(mute, Port(listener)));
        mute.Close();
        ASSERT_OK(xtc_net_accept_wait(listener, &second.fd, kPatience));
        SEE(Get(second));
    });
}

TEST_P(Streams, TheBacklogHoldsOneMoreThanItsSize) {
    Compare([&] {
        Socket listener, queued[3], late;
        xtc_tcp_opts_t opts{};
        opts.backlog = 2;
        ASSERT_OK(Listen(listener, 0, opts));
        for (Socket &each : queued) {
            SEE(Outcome(Dial(each, Port(listener))));
            SEE(Await(each, XTC_IO_WRITABLE));
        }
        SEE(Outcome(IsUnix()
                        ? Dial(late, 0)
                        : xtc_net_connect(Host(), Port(listener), nullptr, 5 * XTC_MS, &late.fd)));
        for (int i = 0; i < 4; i++) {
            SEE(Outcome(xtc_net_accept(listener, Socket().Out())));
        }
    });
}

TEST_P(Streams, CallsOnTheWrongKindOfSocket) {
    Compare([&] {
        Socket listener, client;
        ASSERT_OK(Listen(listener));
        SEE(Await(listener, 0));
        SEE(Get(listener, 0));
        SEE(Put(listener));
        SEE(Address(xtc_net_peer_addr, listener));
        ASSERT_OK(Dial(client, Port(listener)));
        SEE(Outcome(xtc_net_accept(client, Socket().Out())));
    });
}

TEST(AsOnLinux, APathIsTakenUntilItsListenerCloses) {
    const ScratchDir dir;
    const std::string path = dir / "socket";
    Compare([&] {
        Socket listener;
        SEE(Outcome(xtc_net_unix_dial(path.c_str(), Socket().Out())));
        SEE(Outcome(xtc_net_unix_listen(path.c_str(), &listener.fd)));
        SEE(Outcome(xtc_net_unix_listen(path.c_str(), Socket().Out())));
        listener.Close();
        SEE(Outcome(xtc_net_unix_dial(path.c_str(), Socket().Out())));
        SEE(Outcome(xtc_net_unix_listen(path.c_str(), &listener.fd)));
        SEE(Outcome(xtc_net_unix_dial(path.c_str(), Socket().Out())));
    });
}

TEST_P(Ports, AConnectIsRefused) {
    // A client's port has no listener, and no other program can put one there.
    CompareOnAPair([&](Socket &client, Socket &) {
        Socket refused;
        SEE(Outcome(xtc_net_connect(Host(), client.Port(), nullptr, kPatience, &refused.fd)));
        SEE(Outcome(Dial(refused, client.Port())));
        SEE(Await(refused, XTC_IO_HUP));
        SEE(Address(xtc_net_peer_addr, refused));
        SEE(Put(refused));
        SEE(Put(refused));
        SEE(Get(refused));
    });
}

TEST_P(Ports, AShutListenerAcceptsNoMore) {
    Compare([&] {
        Socket listener;
        ASSERT_OK(Listen(listener));
        SEE(Outcome(xtc_net_shutdown(listener, XTC_IO_WRITABLE)));
        SEE(Outcome(xtc_net_accept(listener, Socket().Out())));
        SEE(Outcome(xtc_net_shutdown(listener, XTC_IO_READABLE)));
        SEE(Await(listener, 0));
        SEE(Outcome(xtc_net_accept(listener, Socket().Out())));
    });
}

TEST_P(Ports, WhoMayShareOne) {
    Compare([&] {
        for (int bits = 0; bits < 16; bits++) {
            Socket listener, client, server, udp;
            xtc_tcp_opts_t first{}, second{};
            first.reuseaddr = (bits & 1) != 0 ? 1 : XTC_TCP_OFF;
            second.reuseaddr = (bits & 2) != 0 ? 1 : XTC_TCP_OFF;
            first.reuseport = bits & 4;
            second.reuseport = bits & 8;
            ASSERT_OK(xtc_net_udp_open(GetParam(), Host(), 0, &first, &udp.fd));
            SEE(Outcome(xtc_net_udp_open(GetParam(), Host(), udp.Port(), &second, Socket().Out())));
            ASSERT_OK(Listen(listener, 0, first));
            const int port = listener.Port();
            SEE(Outcome(xtc_net_listen(GetParam(), Host(), port, &second, Socket().Out())));
            ASSERT_OK(Dial(client, port));
            ASSERT_OK(xtc_net_accept_wait(listener, &server.fd, kPatience));
            listener.Close();
            SEE(std::to_string(bits) + ": " + Outcome(Listen(listener, port, second)));
        }
    });
}

TEST_P(Ports, Datagrams) {
    Compare([&] {
        Socket sender, receiver;
        xtc_net_addr_t to, from, no_port;
        std::string buf(70000, '\0');
        size_t n = 0;
        ASSERT_OK(xtc_net_udp_open(GetParam(), Host(), 0, nullptr, &sender.fd));
        ASSERT_OK(xtc_net_udp_open(GetParam(), Host(), 0, nullptr, &receiver.fd));
        ASSERT_OK(xtc_net_local_addr(receiver, &to));
        SEE(Await(receiver, 0) + Get(receiver, 0));
        for (const size_t size : {0, 5, 65507, 65508, 65527, 65528, 70000}) {
            for (const size_t cap : {0, 4, 5, 70000}) {
                const int rc = xtc_net_udp_send(sender, Flood().data(), size, &to, kPatience);
                SEE(std::to_string(size) + ": " + Outcome(rc));
                if (rc == XTC_OK) {
                    SEE(Await(receiver, XTC_IO_READABLE));
                    SEE(Outcome(xtc_net_udp_recv(receiver, buf.data(), cap, &n, &from, 0)));
                    SEE(std::to_string(n));
                    EXPECT_EQ(buf.compare(0, n, Flood(), 0, n), 0);
                    EXPECT_EQ(Text(from), Address(xtc_net_local_addr, sender));
                }
            }
        }
        ASSERT_OK(xtc_net_resolve(Host(), 0, &no_port, 1, &n, kPatience));
        SEE(Outcome(xtc_net_udp_send(sender, "x", 1, &no_port, kPatience)));
        SEE(Put(sender));
        SEE(Address(xtc_net_peer_addr, sender));
        SEE(Outcome(xtc_net_accept(sender, Socket().Out())));
    });
}

} // namespace
} // namespace xtc_test
