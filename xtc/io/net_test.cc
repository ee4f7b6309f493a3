// The calls of xtc_net.h: what they do, and what they say when they cannot.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "xtc/io/sockets_testing.h"

namespace xtc_test {
namespace {

class Net : public OnBackend {};
ON_EVERY_BACKEND(Net);

void InProcessAndOnThread(const Body &body) {
    const int before = DescriptorCount();
    InProcess(body);
    body();
    EXPECT_EQ(DescriptorCount(), before);
}

std::string Text(const xtc_net_addr_t &addr) {
    char text[XTC_NET_ADDR_TEXT_MAX];
    EXPECT_OK(xtc_net_addr_format(&addr, text, sizeof text));
    return text;
}

std::string TextOf(int (*get)(int, xtc_net_addr_t *), int fd) {
    xtc_net_addr_t addr{};
    EXPECT_OK(get(fd, &addr));
    return Text(addr);
}

std::string At(int port, const std::string &host = kLoopback) {
    return host + ":" + std::to_string(port);
}

int Option(int fd, int level, int name) {
    int value = -1;
    socklen_t len = sizeof value;
    EXPECT_EQ(getsockopt(fd, level, name, &value, &len), 0);
    return value;
}

// A port that refuses connections for as long as this lives.
struct DeadPort : Socket {
    DeadPort() {
        const sockaddr_in any_port{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        fd = socket(AF_INET, SOCK_STREAM, 0);
        EXPECT_EQ(bind(fd, reinterpret_cast<const sockaddr *>(&any_port), sizeof any_port), 0);
    }
};

void Converse(int listener, int client) {
    Socket server;
    ASSERT_OK(xtc_net_accept_wait(listener, &server.fd, kPatience));
    for (const int fd : {listener, client, server.fd}) {
        EXPECT_NE(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);
        EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    }
    EXPECT_EQ(TextOf(xtc_net_peer_addr, client), TextOf(xtc_net_local_addr, listener));
    EXPECT_EQ(TextOf(xtc_net_peer_addr, server), TextOf(xtc_net_local_addr, client));
    EXPECT_FAILS(xtc_net_accept_wait(listener, Socket().Out(), XTC_MS), XTC_E_AGAIN);
    Thread peer([&] {
        EXPECT_TRUE(Read(server, SIZE_MAX) == Flood());
        Write(server, "thanks");
        EXPECT_OK(xtc_net_shutdown(server, XTC_IO_READABLE | XTC_IO_WRITABLE));
    });
    Write(client, Flood());
    EXPECT_OK(xtc_net_shutdown(client, XTC_IO_WRITABLE));
    EXPECT_EQ(Read(client, SIZE_MAX), "thanks");
}

void ExchangeDatagrams(xtc_net_family_t family, const char *host) {
    Socket a, b;
    xtc_net_addr_t to{}, from{};
    char buf[4];
    size_t n = 9;
    ASSERT_OK(xtc_net_udp_open(family, host, 0, nullptr, &a.fd));
    ASSERT_OK(xtc_net_udp_open(family, host, 0, nullptr, &b.fd));
    ASSERT_OK(xtc_net_local_addr(b, &to));
    EXPECT_FAILS(xtc_net_udp_recv(b, buf, sizeof buf, &n, &from, XTC_MS), XTC_E_AGAIN);
    EXPECT_OK(xtc_net_udp_send(a, nullptr, 0, &to, kPatience));
    EXPECT_OK(xtc_net_udp_recv(b, buf, sizeof buf, &n, nullptr, kPatience));
    EXPECT_EQ(n, 0U);
    EXPECT_OK(xtc_net_udp_send(a, "abcdef", 6, &to, kPatience));
    EXPECT_FAILS(xtc_net_udp_recv(b, buf, sizeof buf, &n, &from, kPatience), XTC_E_RANGE);
    EXPECT_EQ(std::string(buf, n), "abcd");
    EXPECT_EQ(Text(from), TextOf(xtc_net_local_addr, a));
    EXPECT_OK(xtc_net_udp_send(b, "wxyz", 4, &from, kPatience));
    EXPECT_OK(xtc_net_udp_recv(a, buf, sizeof buf, &n, &from, kPatience));
    EXPECT_EQ(std::string(buf, n), "wxyz");
    EXPECT_FAILS(xtc_net_udp_send(a, Flood().data(), 70000, &to, 0), XTC_E_RANGE);
    EXPECT_FAILS(xtc_net_udp_send(a, "x", 1, nullptr, 0), XTC_E_IO);
    EXPECT_EQ(xtc_last_errno(), EDESTADDRREQ);
    EXPECT_FAILS(xtc_net_udp_open(family, host, b.Port(), nullptr, Socket().Out()), XTC_E_IO);
}

void UseFamily(xtc_net_family_t family, const char *host, const char *shown) {
    InProcessAndOnThread([&] {
        Socket listener, connected, dialled;
        ASSERT_OK(xtc_net_listen(family, host, 0, nullptr, &listener.fd));
        EXPECT_EQ(TextOf(xtc_net_local_addr, listener), At(listener.Port(), shown));
        ASSERT_OK(xtc_net_connect(host, listener.Port(), nullptr, kPatience, &connected.fd));
        Converse(listener, connected);
        ASSERT_OK(xtc_net_dial(family, host, listener.Port(), nullptr, &dialled.fd));
        Converse(listener, dialled);
        ExchangeDatagrams(family, host);
    });
}

TEST_P(Net, TcpAndUdpOverIpv4) {
    UseFamily(XTC_NET_INET, kLoopback, kLoopback);
}

TEST_P(Net, TcpAndUdpOverIpv6) {
    if (xtc_net_listen(XTC_NET_INET6, "::1", 0, nullptr, Socket().Out()) == XTC_E_IO) {
        GTEST_SKIP() << xtc_last_error();
    }
    UseFamily(XTC_NET_INET6, "::1", "[::1]");
}

TEST_P(Net, UnixStreamsReplaceAStaleSocketFile) {
    const ScratchDir dir;
    const std::string path = dir / "socket";
    InProcessAndOnThread([&] {
        Socket listener, client;
        int port = 0;
        ASSERT_OK(xtc_net_unix_listen(path.c_str(), &listener.fd));
        ASSERT_OK(xtc_net_unix_dial(path.c_str(), &client.fd));
        EXPECT_EQ(TextOf(xtc_net_local_addr, listener), path);
        EXPECT_EQ(TextOf(xtc_net_local_addr, client), "unnamed");
        EXPECT_FAILS(xtc_net_local_port(listener, &port), XTC_E_INVAL);
        Converse(listener, client);
    });
}

TEST_P(Net, VectorsOfAnyLengthGoWhole) {
    InProcessAndOnThread([] {
        const Connection tcp;
        std::string sent = Flood();
        std::string got(sent.size(), '\0');
        std::vector<iovec> parts;
        for (size_t at = 0; at < sent.size(); at += parts.back().iov_len) {
            parts.push_back({&sent[at], std::min(parts.size() % 700, sent.size() - at)});
        }
        Thread writer([&] {
            size_t n = 0;
            EXPECT_OK(xtc_net_writev(tcp.far, parts.data(), int(parts.size()), &n, kPatience));
            EXPECT_EQ(n, sent.size());
        });
        for (size_t at = 0, n = 0; at < got.size(); at += n) {
            const size_t half = (got.size() - at) / 2;
            const iovec room[] = {{}, {&got[at], half}, {&got[at + half], got.size() - at - half}};
            ASSERT_OK(xtc_net_readv(tcp.near, room, 3, &n, kPatience));
        }
        EXPECT_TRUE(got == sent);
    });
}

TEST_P(Net, AWriteThatTimesOutSaysHowFarItGot) {
    InProcessAndOnThread([] {
        Connection tcp;
        size_t n = 0;
        EXPECT_FAILS(xtc_net_write(tcp.near, Flood().data(), Flood().size(), &n, XTC_MS),
                     XTC_E_AGAIN);
        tcp.near.Close();
        EXPECT_GT(n, 0U);
        EXPECT_TRUE(Read(tcp.far, SIZE_MAX) == Flood().substr(0, n));
    });
}

TEST_P(Net, AWriteToAClosedPeerIsAnErrorAndNoSignal) {
    const auto earlier = signal(SIGPIPE, SIG_DFL);
    InProcessAndOnThread([] {
        Connection tcp;
        char byte = 0;
        const iovec two[] = {{&byte, 1}, {&byte, 1}};
        tcp.far.Close();
        EXPECT_FAILS(xtc_net_write(tcp.near, Flood().data(), Flood().size(), nullptr, kPatience),
                     XTC_E_IO);
        EXPECT_FAILS(xtc_net_write(tcp.near, &byte, 1, nullptr, kPatience), XTC_E_IO);
        EXPECT_FAILS(xtc_net_writev(tcp.near, two, 2, nullptr, kPatience), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EPIPE);
    });
    (void)signal(SIGPIPE, earlier);
}

TEST_P(Net, AFailedConnectNamesTheAddressAndLeavesNoSocket) {
    InProcessAndOnThread([] {
        const DeadPort dead;
        const FullListener full;
        Socket dialled;
        int fd = 0;
        EXPECT_FAILS(xtc_net_connect(kLoopback, dead.Port(), nullptr, kPatience, &fd), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), ECONNREFUSED);
        EXPECT_TRUE(
            Mentions(xtc_last_error(), "connect " + At(dead.Port()) + ": connection refused"));
        EXPECT_FAILS(xtc_net_connect(kLoopback, full.Port(), nullptr, XTC_MS, &fd), XTC_E_AGAIN);
        EXPECT_TRUE(Mentions(xtc_last_error(), "connect " + At(full.Port())));
        EXPECT_EQ(fd, -1);
        ASSERT_OK(xtc_net_dial(XTC_NET_INET, kLoopback, dead.Port(), nullptr, &dialled.fd));
        EXPECT_EQ(TryRead(dialled, kPatience), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), ECONNREFUSED);
    });
}

TEST_P(Net, BlockingSocketsMadeElsewhereDoNotBlockTheLoop) {
    InProcess([] {
        const DeadPort listener;
        Socket client, server;
        ASSERT_EQ(listen(listener, 1), 0);
        EXPECT_FAILS(xtc_net_accept(listener, &server.fd), XTC_E_AGAIN);
        int ends[2];
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        client.fd = ends[0];
        server.fd = ends[1];
        const Child reader =
            SpawnWaiter([&] { EXPECT_TRUE(Read(server, Flood().size()) == Flood()); });
        Write(client, Flood());
        EXPECT_TRUE(EndedCleanly(Join(reader)));
        EXPECT_OK(xtc_net_setnonblock(client));
        EXPECT_NE(fcntl(client, F_GETFL) & O_NONBLOCK, 0);
    });
}

TEST(Listen, ABusyPortIsNamedUnlessBothShareIt) {
    const Listener first;
    xtc_tcp_opts_t opts = XTC_TCP_OPTS_DEFAULT;
    Socket a, b;
    int fd = 0;
    EXPECT_FAILS(xtc_net_listen(XTC_NET_INET, kLoopback, first.Port(), nullptr, &fd), XTC_E_IO);
    EXPECT_EQ(xtc_last_error(),
              "xtc_net_listen: bind " + At(first.Port()) + ": " + Wording(EADDRINUSE));
    EXPECT_EQ(xtc_last_errno(), EADDRINUSE);
    EXPECT_EQ(fd, -1);
    opts.reuseport = 1;
    EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, &opts, &a.fd));
    EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, a.Port(), &opts, &b.fd));
}

TEST(Listen, AcceptedSocketsHaveItsOptions) {
    for (const bool flipped : {false, true}) {
        xtc_tcp_opts_t opts{};
        Socket listener, client, server;
        opts.nodelay = opts.reuseaddr = flipped ? XTC_TCP_OFF : 0;
        opts.keepalive = flipped ? 1 : 0;
        ASSERT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, &opts, &listener.fd));
        ASSERT_OK(xtc_net_connect(kLoopback, listener.Port(), &opts, kPatience, &client.fd));
        ASSERT_OK(xtc_net_wait(listener, XTC_IO_READABLE, kPatience, nullptr));
        ASSERT_OK(xtc_net_accept(listener, &server.fd));
        EXPECT_EQ(Option(listener, SOL_SOCKET, SO_REUSEADDR) == 0, flipped);
        for (const int fd : {client.fd, server.fd}) {
            EXPECT_EQ(Option(fd, IPPROTO_TCP, TCP_NODELAY) == 0, flipped);
            EXPECT_EQ(Option(fd, SOL_SOCKET, SO_KEEPALIVE) != 0, flipped);
        }
    }
}

TEST(Unix, RefusalsLeaveWhatIsThereAlone) {
    const ScratchDir dir;
    const std::string file = dir / "file", live = dir / "live";
    xtc_tcp_opts_t opts{};
    Socket listener, queued[2];
    int fd = 0;
    close(creat(file.c_str(), 0600));
    EXPECT_FAILS(xtc_net_unix_listen(file.c_str(), &fd), XTC_E_IO);
    EXPECT_TRUE(Mentions(xtc_last_error(), "bind " + file + ": " + Wording(EADDRINUSE)));
    EXPECT_EQ(access(file.c_str(), F_OK), 0);
    EXPECT_FAILS(xtc_net_unix_dial(live.c_str(), &fd), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_net_unix_listen((dir / std::string(200, 'x')).c_str(), &fd), XTC_E_RANGE);

    opts.backlog = 1;
    ASSERT_OK(xtc_net_listen(XTC_NET_UNIX, live.c_str(), -5, &opts, &listener.fd));
    EXPECT_OK(xtc_net_unix_dial(live.c_str(), &queued[0].fd));
    EXPECT_OK(xtc_net_unix_dial(live.c_str(), &queued[1].fd));
    EXPECT_FAILS(xtc_net_unix_dial(live.c_str(), &fd), XTC_E_AGAIN);
    EXPECT_FAILS(xtc_net_unix_listen(live.c_str(), &fd), XTC_E_IO);
    EXPECT_EQ(fd, -1);
}

TEST(BadArguments, AUdpSocketCannotBeShutDown) {
    Socket udp;
    ASSERT_OK(xtc_net_udp_open(XTC_NET_INET, kLoopback, 0, nullptr, udp.Out()));
    EXPECT_FAILS(xtc_net_shutdown(udp, XTC_IO_READABLE), XTC_E_INVAL);
}

TEST(BadArguments, ToMakeASocket) {
    xtc_tcp_opts_t opts{};
    int fd = 0;
    opts.reserved[5] = 1;
    EXPECT_FAILS(xtc_net_dial(XTC_NET_INET, kLoopback, Listener().Port(), &opts, &fd), XTC_E_INVAL);
    opts = {};
    opts.backlog = -1;
    EXPECT_FAILS(xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_listen(XTC_NET_INET, kLoopback, 0, &opts, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_listen(XTC_NET_INET, kLoopback, 65536, nullptr, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_listen(xtc_net_family_t(3), kLoopback, 0, nullptr, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_listen(XTC_NET_INET, "::1", 0, nullptr, &fd), XTC_E_INVAL);
    EXPECT_TRUE(Mentions(xtc_last_error(), "::1 is not an IPv4 address"));
    EXPECT_FAILS(xtc_net_udp_open(XTC_NET_INET6, kLoopback, 0, nullptr, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_dial(XTC_NET_INET, nullptr, 1, nullptr, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_connect("", 1, nullptr, 0, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_connect(kLoopback, -1, nullptr, 0, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_unix_listen(nullptr, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_unix_dial("", &fd), XTC_E_INVAL);
    EXPECT_EQ(fd, -1);
}

TEST(BadArguments, ToUseASocket) {
    const Connection tcp;
    xtc_net_addr_t addr{};
    char buf[8];
    size_t n = 0;
    int out = 0;
    EXPECT_FAILS(xtc_net_accept(tcp.near, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_accept_wait(tcp.near, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_accept_wait(tcp.near, &out, kPatience), XTC_E_IO);
    EXPECT_FAILS(xtc_net_read(tcp.near, buf, 0, &n, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_read(tcp.near, nullptr, 1, &n, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_read(tcp.near, buf, 1, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_readv(tcp.near, nullptr, 1, &n, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_write(tcp.near, nullptr, 1, &n, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_writev(tcp.near, nullptr, -1, &n, 0), XTC_E_INVAL);
    EXPECT_OK(xtc_net_writev(tcp.near, nullptr, 0, &n, 0));
    EXPECT_FAILS(xtc_net_udp_send(tcp.near, buf, 1, &addr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_udp_recv(tcp.near, buf, 1, nullptr, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_shutdown(tcp.near, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_wait(tcp.near, XTC_IO_HUP, 0, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_proc_wait_fd(tcp.near, 0, 0, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_local_addr(tcp.near, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_local_port(tcp.near, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_peer_addr(Listener(), &addr), XTC_E_IO);
    EXPECT_FAILS(xtc_net_addr_port(&addr, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_addr_format(nullptr, buf, sizeof buf), XTC_E_INVAL);
    EXPECT_FAILS(xtc_net_resolve(kLoopback, 1, &addr, 0, &n, 0), XTC_E_INVAL);
    EXPECT_OK(xtc_net_resolve(kLoopback, 65535, &addr, 1, &n, 0));
    EXPECT_OK(xtc_net_addr_port(&addr, &out));
    EXPECT_EQ(out, 65535);
    EXPECT_FAILS(xtc_net_addr_format(&addr, buf, sizeof buf), XTC_E_RANGE);
    EXPECT_STREQ(buf, "127.0.0");
}

TEST(BadArguments, ThatAreNoSocket) {
    Socket file;
    file.fd = open("/dev/null", O_RDWR);
    const int closed = Listener();
    for (const int fd : {-1, INT_MAX, closed, file.fd}) {
        xtc_net_addr_t addr{};
        char byte = 0;
        size_t n = 0;
        int out = 0;
        EXPECT_FAILS(xtc_net_read(fd, &byte, 1, &n, kPatience), XTC_E_INVAL);
        EXPECT_FAILS(xtc_net_write(fd, &byte, 1, &n, kPatience), XTC_E_INVAL);
        EXPECT_FAILS(xtc_net_accept(fd, &out), XTC_E_INVAL);
        EXPECT_FAILS(xtc_net_shutdown(fd, XTC_IO_READABLE), XTC_E_INVAL);
        EXPECT_FAILS(xtc_net_peer_addr(fd, &addr), XTC_E_INVAL);
        EXPECT_EQ(xtc_net_setnonblock(fd), fd == file ? XTC_OK : XTC_E_INVAL);
        EXPECT_EQ(xtc_net_wait(fd, XTC_IO_READABLE, 0, nullptr), fd == file ? XTC_OK : XTC_E_INVAL);
    }
}

TEST(Resolve, FindsLocalhost) {
    InProcessAndOnThread([] {
        Socket listener, client;
        ASSERT_OK(xtc_net_listen(XTC_NET_INET, "localhost", 0, nullptr, &listener.fd));
        ASSERT_OK(xtc_net_dial(XTC_NET_INET, "localhost", listener.Port(), nullptr, &client.fd));
        EXPECT_EQ(TextOf(xtc_net_peer_addr, client), At(listener.Port()));
    });
    xtc_blocking_shutdown();
}

// Gives 127.0.0.3, 127.0.0.2 and 127.0.0.1 for any name.
int ResolveToThree(const char *, int, xtc__address *out, int, const char **) {
    for (uint32_t i = 0; i < 3; i++) {
        const sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK + 2 - i)}, {}};
        out[i] = {{}, sizeof address};
        std::memcpy(&out[i].storage, &address, sizeof address);
    }
    return 3;
}

TEST(Resolve, AFailureNamesTheHostAndTheCause) {
    SeamLoop loop;
    loop.sys.resolve = [](const char *host, int, xtc__address *, int, const char **why) {
        *why = "so says the test";
        return host[0] == 'u' ? 0 : -EHOSTUNREACH;
    };
    loop.Run([] {
        int fd = 0;
        EXPECT_FAILS(xtc_net_connect("unknown.invalid", 1, nullptr, -1, &fd), XTC_E_NOTFOUND);
        EXPECT_TRUE(Mentions(xtc_last_error(), "resolve \"unknown.invalid\": so says the test"));
        EXPECT_FAILS(xtc_net_dial(XTC_NET_INET, "down.invalid", 1, nullptr, &fd), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EHOSTUNREACH);
        EXPECT_FAILS(xtc_net_connect(std::string(256, 'u').c_str(), 1, nullptr, -1, &fd),
                     XTC_E_INVAL);
    });
}

// The name is one that the hosts file has, and with no descriptor nothing can be sent anywhere.
TEST(Resolve, AShortageOfDescriptorsIsNotAnUnknownHost) {
    const ScratchDir dir;
    const std::string stale = dir / "stale";
    rlimit usual{};
    EXPECT_OK(xtc_net_unix_listen(stale.c_str(), Socket().Out()));
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    const auto leave_room_for = [&](int count) {
        const int lowest_free = Listener();
        const rlimit low = {rlim_t(lowest_free + count), usual.rlim_max};
        EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
    };
    xtc_net_addr_t addr{};
    size_t n = 0;
    int fd = -1;
    leave_room_for(0);
    const int resolved = xtc_net_resolve("localhost", 1, &addr, 1, &n, XTC_FOREVER);
    const int errnum = xtc_last_errno();
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    EXPECT_EQ(resolved, XTC_E_RESOURCE);
    EXPECT_EQ(errnum, EMFILE);
    leave_room_for(1);
    const int listened = xtc_net_unix_listen(stale.c_str(), &fd);
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    EXPECT_EQ(listened, XTC_E_RESOURCE);
}

TEST(Resolve, ASlowLookupIsLeftBehindByATimeoutOrAKill) {
    static std::atomic<int> n_begun;
    static std::atomic<bool> may_answer;
    n_begun = 0;
    may_answer = false;
    SeamLoop loop;
    loop.sys.resolve = [](const char *host, int, xtc__address *out, int, const char **) {
        n_begun++;
        EXPECT_TRUE(Eventually([] { return may_answer.load(); }));
        EXPECT_STREQ(host, "slow.invalid");
        return ResolveToThree(host, 0, out, 0, nullptr);
    };
    loop.Run([] {
        xtc_net_addr_t found[2];
        size_t n = 1;
        const Child child = SpawnMonitored([&] {
            const char name[] = "slow.invalid";
            xtc_net_resolve(name, 1, found, 2, &n, XTC_FOREVER);
        });
        EXPECT_TRUE(Eventually([] { return n_begun == 1; }));
        EXPECT_OK(xtc_exit_pid(child.pid, 0));
        EXPECT_TRUE(WasKilled(Join(child), 0));
        EXPECT_FAILS(xtc_net_resolve("slow.invalid", 1, found, 2, &n, 5 * XTC_MS), XTC_E_AGAIN);
        EXPECT_TRUE(Mentions(xtc_last_error(), "timed out resolving \"slow.invalid\""));
        may_answer = true;
        EXPECT_OK(xtc_net_resolve("slow.invalid", 7, found, 2, &n, kPatience));
        EXPECT_EQ(n, 2U);
        EXPECT_EQ(Text(found[1]), "127.0.0.2:7");
    });
}

// Binding the client to the port that it calls does what the kernel's choice does now and then.
TEST(Connect, NeverToItselfAndThePortStaysFree) {
    const int port = DeadPort().Port();
    SeamLoop loop;
    loop.sys.connect = [](int fd, const xtc__address *address) {
        EXPECT_EQ(xtc__real_syscalls.bind(fd, address), 0);
        return xtc__real_syscalls.connect(fd, address);
    };
    loop.Run([&] {
        xtc_tcp_opts_t opts{};
        int fd = 0;
        opts.reuseaddr = XTC_TCP_OFF;
        EXPECT_FAILS(xtc_net_connect(kLoopback, port, nullptr, kPatience, &fd), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), ECONNREFUSED);
        EXPECT_FAILS(xtc_net_dial(XTC_NET_INET, kLoopback, port, nullptr, &fd), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), ECONNREFUSED);
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, port, &opts, Socket().Out()));
    });
}

// Also the only way to see a wildcard address without opening a port to other machines.
TEST(Seam, ASocketNeedsNothingOfTheSystem) {
    static std::string calls;
    calls.clear();
    SeamLoop loop;
    loop.sys = {};
    loop.sys.socket = [](int, int) { return 900; };
    loop.sys.set_option = [](int, int level, int name, int value) {
        calls += level == IPPROTO_IPV6 && name == IPV6_V6ONLY ? At(value, "v6only") + " " : "";
        return 0;
    };
    loop.sys.bind = [](int, const xtc__address *address) {
        xtc_net_addr_t addr{{}, address->len, {}};
        std::memcpy(addr.storage, &address->storage, address->len);
        calls += Text(addr) + " ";
        return 0;
    };
    loop.sys.listen = [](int, int) { return 0; };
    loop.sys.set_nonblocking = [](int) { return 0; };
    loop.sys.accept = [](int fd) { return fd + 1; };
    loop.sys.recv = [](int, void *buf, size_t) -> ssize_t { return *static_cast<char *>(buf) = 1; };
    loop.sys.send = [](int, const void *buf, size_t) -> ssize_t {
        calls += *static_cast<const char *>(buf);
        return 1;
    };
    loop.sys.get_type = [](int) -> int { return SOCK_STREAM; };
    loop.sys.shutdown = [](int, int) { return -ENOTCONN; };
    loop.sys.close = [](int fd) {
        calls += At(fd, "close") + " ";
        return 0;
    };
    loop.Run([] {
        Socket listener, server;
        EXPECT_OK(xtc_net_udp_open(XTC_NET_INET, nullptr, 53, nullptr, Socket().Out()));
        EXPECT_OK(xtc_net_listen(XTC_NET_INET6, nullptr, 80, nullptr, &listener.fd));
        EXPECT_OK(xtc_net_accept(listener, &server.fd));
        EXPECT_EQ(Read(server), "\1");
        Write(server, "bytes ");
        EXPECT_FAILS(xtc_net_shutdown(server, XTC_IO_READABLE), XTC_E_IO);
    });
    EXPECT_EQ(calls, "0.0.0.0:53 close:900 v6only:0 [::]:80 bytes close:901 close:900 ");
}

TEST(Shutdown, GoesByTheSocketAndNotByAnEarlierOwnerOfItsNumber) {
    int udp = -1;
    int ends[2];
    char byte = 0;
    ASSERT_OK(xtc_net_udp_open(XTC_NET_INET, kLoopback, 0, nullptr, &udp));
    close(udp);
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ASSERT_EQ(ends[0], udp);
    EXPECT_OK(xtc_net_shutdown(ends[0], XTC_IO_READABLE | XTC_IO_HUP));
    EXPECT_EQ(send(ends[0], "x", 1, MSG_NOSIGNAL), 1);
    EXPECT_EQ(recv(ends[0], &byte, 1, MSG_DONTWAIT), 0);
    close(ends[0]);
    close(ends[1]);
}

} // namespace
} // namespace xtc_test
