// What only a simulated network has: hosts, latency, faults and partitions.
#include <algorithm>
#include <set>

#include "xtc/sim/net/net_testing.h"

namespace xtc_test {
namespace {

// From the ranges that are kept for documentation.
constexpr const char *kA = "198.51.100.1", *kB = "198.51.100.2", *kC = "198.51.100.3";
constexpr const char *kSix = "2001:db8::1";
constexpr int kPort = 80;

void InSimulations(const Body &body, int n_seeds = 5) {
    for (const uint64_t seed : Seeds(n_seeds)) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Simulate(seed, [&] {
            ASSERT_EQ(xtc_sim_active(), 1);
            body();
        });
    }
}

void MoveTo(const char *host) {
    EXPECT_OK(xtc_sim_net_set_host(host));
}

void SetFaults(unsigned faults, unsigned per_mille) {
    xtc_sim_io_faults_select(faults);
    xtc_sim_io_faults_enable(XTC_US, 50 * XTC_US, per_mille);
}

int ErrnoOf(int rc) {
    return rc == XTC_OK ? 0 : xtc_last_errno();
}

// Stops short at the end of the stream.
std::string ReadAll(int fd, size_t bytes) {
    std::string all;
    for (std::string part; all.size() < bytes && !(part = Read(fd)).empty();) {
        all += part;
    }
    return all;
}

int TryRead(int fd, int64_t timeout_ns) {
    char byte = 0;
    size_t n = 0;
    return xtc_net_read(fd, &byte, 1, &n, timeout_ns);
}

// The errno of a connect, or 0.
int TryConnect(const char *host) {
    return ErrnoOf(xtc_net_connect(host, kPort, nullptr, XTC_SEC, Socket().Out()));
}

std::string HostOf(const xtc_net_addr_t &addr) {
    char text[XTC_NET_ADDR_TEXT_MAX] = "";
    EXPECT_OK(xtc_net_addr_format(&addr, text, sizeof text));
    return std::string(text).substr(0, std::string_view(text).rfind(':'));
}

std::string PeerOf(int fd) {
    xtc_net_addr_t addr{};
    EXPECT_OK(xtc_net_peer_addr(fd, &addr));
    return HostOf(addr);
}

struct Server : Socket {
    explicit Server(const char *host, xtc_net_family_t family = XTC_NET_INET,
                    const xtc_tcp_opts_t &opts = {}) {
        EXPECT_OK(xtc_net_listen(family, host, kPort, &opts, &fd));
    }

    // Where the next connection comes from.
    std::string Caller() const {
        Socket accepted;
        return xtc_net_accept(fd, &accepted.fd) == XTC_OK ? PeerOf(accepted) : "nobody";
    }
};

struct Link {
    explicit Link(const char *from = kA, const char *to = kB) {
        const Server listener(to);
        MoveTo(from);
        EXPECT_OK(xtc_net_connect(to, kPort, nullptr, kPatience, &near.fd));
        EXPECT_OK(xtc_net_accept_wait(listener, &far.fd, kPatience));
    }

    // In how many directions a byte gets through.
    int Ways() const {
        Write(near, "x");
        Write(far, "x");
        const bool goes_out = TryRead(far, XTC_SEC) == XTC_OK;
        return goes_out + (TryRead(near, XTC_SEC) == XTC_OK);
    }

    Socket near, far;
};

struct Udp : Socket {
    explicit Udp(const char *host, int port = 0) {
        EXPECT_OK(xtc_net_udp_open(XTC_NET_INET, host, port, nullptr, &fd));
    }

    void SendTo(const char *host, int number, int port = kPort) const {
        xtc_net_addr_t to;
        size_t n = 0;
        EXPECT_OK(xtc_net_resolve(host, port, &to, 1, &n, kPatience));
        EXPECT_OK(xtc_net_udp_send(fd, &number, sizeof number, &to, kPatience));
    }

    // All that comes before a silence.
    std::vector<int> Drain() {
        std::vector<int> numbers;
        size_t n = 0;
        for (int each = 0;
             xtc_net_udp_recv(fd, &each, sizeof each, &n, &from, XTC_SEC) == XTC_OK;) {
            numbers.push_back(each);
        }
        return numbers;
    }

    xtc_net_addr_t from{};
};

// ---- Hosts ----

TEST(Hosts, EachHasItsOwnPortsPathsAndLoopback) {
    InSimulations([] {
        Socket local;
        MoveTo(kA);
        const Server on_a(nullptr);
        EXPECT_OK(xtc_net_unix_listen("/run/s", &local.fd));
        MoveTo(kB);
        const Server on_b(kLoopback);
        EXPECT_FAILS(xtc_net_unix_dial("/run/s", Socket().Out()), XTC_E_NOTFOUND);
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored([] { EXPECT_EQ(TryConnect(kA), 0); }))));
        EXPECT_EQ(on_a.Caller(), kB);
        EXPECT_EQ(TryConnect("localhost"), 0);
        EXPECT_EQ(on_b.Caller(), kLoopback);
        EXPECT_EQ(on_a.Caller(), "nobody");
        MoveTo(kC);
        EXPECT_EQ(TryConnect(kB), ECONNREFUSED);
        EXPECT_EQ(TryConnect(kLoopback), ECONNREFUSED);
        EXPECT_EQ(TryConnect(kSix), ENETUNREACH);
        EXPECT_FAILS(xtc_net_connect("a.invalid", kPort, nullptr, kPatience, Socket().Out()),
                     XTC_E_NOTFOUND);
    });
}

TEST(Hosts, AWildcardTakesBothFamiliesUnlessV6Only) {
    InSimulations([] {
        xtc_tcp_opts_t v6only{};
        v6only.v6only = 1;
        Server both(nullptr, XTC_NET_INET6);
        EXPECT_EQ(TryConnect(kLoopback), 0);
        EXPECT_EQ(both.Caller(), "[::ffff:127.0.0.1]");
        EXPECT_EQ(TryConnect("::1"), 0);
        EXPECT_EQ(both.Caller(), "[::1]");
        EXPECT_EQ(ErrnoOf(xtc_net_listen(XTC_NET_INET, kLoopback, kPort, nullptr, Socket().Out())),
                  EADDRINUSE);
        both.Close();
        const Server six(nullptr, XTC_NET_INET6, v6only);
        EXPECT_EQ(TryConnect(kLoopback), ECONNREFUSED);
        const Server four(nullptr), abroad(kSix, XTC_NET_INET6);
        EXPECT_EQ(TryConnect(kLoopback), 0);
        EXPECT_EQ(four.Caller(), kLoopback);
        MoveTo("2001:db8::2");
        EXPECT_EQ(TryConnect(kSix), 0);
        EXPECT_EQ(abroad.Caller(), "[2001:db8::2]");
    });
}

TEST(Hosts, ReuseportSharesOutConnectionsAmongTheBestMatches) {
    InSimulations([] {
        xtc_tcp_opts_t opts{};
        opts.reuseport = 1;
        MoveTo(kA);
        const Server first(kA, XTC_NET_INET, opts), wildcard(nullptr, XTC_NET_INET, opts),
            second(kA, XTC_NET_INET, opts);
        for (int i = 0; i < 20; i++) {
            EXPECT_EQ(TryConnect(kA), 0);
        }
        EXPECT_EQ(first.Caller(), kA);
        EXPECT_EQ(second.Caller(), kA);
        EXPECT_EQ(wildcard.Caller(), "nobody");
    });
}

TEST(Hosts, TheFirstGetsAnswersToItsDatagrams) {
    InSimulations([] {
        Udp client(nullptr), silent(nullptr);
        MoveTo(kA);
        Udp server(nullptr, kPort);
        client.SendTo(kA, 1);
        EXPECT_EQ(server.Drain(), std::vector{1});
        server.SendTo(HostOf(server.from).c_str(), 2, client.Port());
        server.SendTo(kLoopback, 3, silent.Port());
        EXPECT_EQ(client.Drain(), std::vector{2});
        EXPECT_EQ(HostOf(client.from), kA);
        EXPECT_TRUE(silent.Drain().empty());
    });
}

TEST(Hosts, BadCallsAreRefused) {
    EXPECT_FAILS(xtc_sim_net_set_host(kA), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_net_partition(kA, kB), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_net_heal(), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_net_reset(kA), XTC_E_INVAL);
    Simulate(1, [] {
        EXPECT_FAILS(xtc_sim_net_set_host(nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_sim_net_set_host("127.0.0.2"), XTC_E_INVAL);
        EXPECT_FAILS(xtc_sim_net_reset("::"), XTC_E_INVAL);
        EXPECT_FAILS(xtc_sim_net_partition(kA, "node1"), XTC_E_INVAL);
        EXPECT_TRUE(Mentions(xtc_last_error(), "\"node1\" is not an IPv4 or IPv6 address"));
    });
}

TEST(Hosts, PortsRunOutOnlyTowardsOneListener) {
    Simulate(1, [] {
        constexpr int kRange = 28232;
        std::vector<Socket> clients(kRange);
        std::set<int> ports;
        const Server full(kB), other(kC);
        for (Socket &each : clients) {
            ASSERT_OK(xtc_net_dial(XTC_NET_INET, kB, kPort, nullptr, &each.fd));
            ports.insert(each.Port());
        }
        EXPECT_EQ(ports.size(), clients.size());
        EXPECT_EQ(TryConnect(kB), EADDRNOTAVAIL);
        EXPECT_EQ(TryConnect(kC), 0);
        for (int i = 0; i < kRange; i++) {
            ASSERT_OK(xtc_net_accept_wait(full, Socket().Out(), kPatience));
        }
        clients[7].Close();
        EXPECT_EQ(TryConnect(kB), 0);
    });
}

// ---- Time ----

TEST(Latency, EachPacketTakesItsTime) {
    std::set<int64_t> trips_ms;
    InSimulations([&] {
        const auto expect_trips = [&](int n_trips, const Body &step) {
            const Stopwatch watch;
            step();
            EXPECT_GE(watch.ElapsedNs(), n_trips * 100 * XTC_MS);
            EXPECT_LE(watch.ElapsedNs(), n_trips * 150 * XTC_MS + XTC_MS);
            trips_ms.insert(watch.ElapsedNs() / n_trips / XTC_MS);
        };
        Link link, other;
        const Server server(kC);
        xtc_sim_io_faults_enable(100 * XTC_MS, 150 * XTC_MS, 0);
        expect_trips(2, [] { EXPECT_EQ(TryConnect(kC), 0); });
        expect_trips(2, [] { EXPECT_EQ(TryConnect(kB), ECONNREFUSED); });
        Write(link.near, "unread");
        expect_trips(1, [&] { EXPECT_OK(TryRead(link.far, kPatience)); });
        link.far.Close();
        expect_trips(1, [&] { EXPECT_EQ(ErrnoOf(TryRead(link.near, kPatience)), ECONNRESET); });
        other.far.Close();
        expect_trips(1, [&] { EXPECT_EQ(Read(other.near), ""); });
    });
    EXPECT_GT(trips_ms.size(), 1U);
}

TEST(Latency, DatagramsOvertakeAndOverflow) {
    InSimulations([] {
        Udp sender(kA), receiver(kB, kPort);
        xtc_sim_io_faults_enable(XTC_MS, 100 * XTC_MS, 0);
        for (const size_t count : {100, 1000}) {
            for (size_t i = 0; i < count; i++) {
                sender.SendTo(kB, static_cast<int>(i));
            }
            EXPECT_OK(xtc_proc_sleep(XTC_SEC));
            const std::vector<int> numbers = receiver.Drain();
            EXPECT_FALSE(std::is_sorted(numbers.begin(), numbers.end()));
            EXPECT_EQ(numbers.size(), std::min<size_t>(count, 255));
        }
    });
}

// ---- Faults ----

TEST(Faults, AShortTransferMovesAPart) {
    InSimulations([] {
        const Link link;
        Write(link.near, "0123456789");
        SetFaults(XTC_SIM_FAULT_NET_SHORT, 1000);
        const std::string part = Read(link.far);
        EXPECT_LT(part.size(), 10U);
        EXPECT_EQ(part + ReadAll(link.far, 10 - part.size()), "0123456789");
        // A write goes on by itself after a part, so the parts show only as packets of their own.
        std::set<size_t> sizes;
        for (int i = 0; i < 20; i++) {
            xtc_sim_io_faults_enable(XTC_MS, 100 * XTC_MS, 1000);
            Write(link.near, "ab");
            xtc_sim_io_faults_enable(XTC_MS, 100 * XTC_MS, 0);
            const std::string first = Read(link.far);
            EXPECT_EQ(first + ReadAll(link.far, 2 - first.size()), "ab");
            sizes.insert(first.size());
        }
        EXPECT_EQ(sizes.count(1), 1U);
    });
}

TEST(Faults, AResetReachesBothEnds) {
    InSimulations([] {
        const Link written, read;
        Write(read.near, "lost");
        SetFaults(XTC_SIM_FAULT_NET_RESET, 1000);
        EXPECT_EQ(TryRead(written.near, XTC_MS), XTC_E_AGAIN) << "it would have moved nothing";
        EXPECT_EQ(ErrnoOf(xtc_net_write(written.near, "x", 1, nullptr, kPatience)), ECONNRESET);
        for (const int fd : {written.far.fd, read.far.fd, read.near.fd}) {
            EXPECT_EQ(ErrnoOf(TryRead(fd, kPatience)), ECONNRESET);
            EXPECT_EQ(Read(fd), "");
        }
    });
}

TEST(Faults, ADatagramIsLostOrComesTwice) {
    InSimulations([] {
        Udp sender(kA), receiver(kB, kPort);
        SetFaults(XTC_SIM_FAULT_NET_DROP, 500);
        for (int i = 0; i < 100; i++) {
            sender.SendTo(kB, i);
        }
        const std::vector<int> numbers = receiver.Drain();
        std::set<int64_t> copies;
        for (int i = 0; i < 100; i++) {
            copies.insert(std::count(numbers.begin(), numbers.end(), i));
        }
        EXPECT_EQ(copies, (std::set<int64_t>{0, 1, 2}));
    });
}

TEST(Faults, ResettingAHostSparesTheOthers) {
    InSimulations([] {
        const Link from(kB, kA), to(kA, kB), within(kB, kB), apart(kA, kC);
        Write(to.near, "in flight");
        const Child waiter =
            SpawnMonitored([&] { EXPECT_EQ(ErrnoOf(TryRead(from.far, kHour)), ECONNRESET); });
        EXPECT_OK(xtc_sim_net_reset(kB));
        EXPECT_TRUE(EndedCleanly(Join(waiter)));
        for (const int fd : {from.near.fd, to.near.fd, to.far.fd, within.near.fd, within.far.fd}) {
            EXPECT_EQ(ErrnoOf(TryRead(fd, 0)), ECONNRESET);
        }
        EXPECT_EQ(apart.Ways(), 2);
        EXPECT_OK(xtc_sim_net_reset(nullptr));
        EXPECT_EQ(ErrnoOf(TryRead(apart.far, 0)), ECONNRESET);
    });
}

// ---- Partitions ----

TEST(Partitions, CutWhatTheyName) {
    const std::tuple<const char *, const char *, const char *> cases[] = {
        {kA, kB, "0222"},
        {kB, kA, "0222"},
        {kA, nullptr, "0022"},
        {nullptr, kA, "0022"},
        {nullptr, nullptr, "0000"}};
    for (const auto &each : cases) {
        InSimulations([&] {
            const Link links[] = {Link(kA, kB), Link(kC, kA), Link(kB, kC), Link(kA, kA)};
            std::string ways;
            EXPECT_OK(xtc_sim_net_partition(std::get<0>(each), std::get<1>(each)));
            for (const Link &link : links) {
                ways += std::to_string(link.Ways());
            }
            EXPECT_EQ(ways, std::get<2>(each));
        });
    }
}

TEST(Partitions, HoldStreamsAndConnectsButLoseDatagrams) {
    InSimulations([] {
        Link link;
        Udp sender(kA), receiver(kB, kPort);
        const Server server(kB);
        Socket patient;
        xtc_sim_io_faults_enable(XTC_MS, 2 * XTC_MS, 0);
        Write(link.near, "in flight, ");
        sender.SendTo(kB, 1);
        EXPECT_OK(xtc_sim_net_partition(kA, kB));
        Write(link.near, "later");
        link.near.Close();
        EXPECT_OK(xtc_net_dial(XTC_NET_INET, kB, kPort, nullptr, &patient.fd));
        EXPECT_EQ(TryConnect(kB), ETIMEDOUT);
        EXPECT_EQ(TryRead(link.far, kHour), XTC_E_AGAIN);
        EXPECT_EQ(server.Caller(), "nobody");
        sender.SendTo(kB, 2);
        EXPECT_OK(xtc_sim_net_heal());
        sender.SendTo(kB, 3);
        EXPECT_EQ(ReadAll(link.far, 100), "in flight, later");
        EXPECT_EQ(receiver.Drain(), std::vector{3});
        EXPECT_EQ(server.Caller(), kA);
        EXPECT_EQ(server.Caller(), "nobody") << "a connect that gave up got through";
    });
}

// ---- Whole runs ----

// Sends more than the buffers hold in pieces of random sizes, while the network comes and goes.
std::string SendThroughTrouble(const std::string &bytes) {
    Link link;
    std::string received;
    SetFaults(XTC_SIM_FAULT_NET_SHORT, 300);
    const Child writer = SpawnMonitored([&] {
        for (size_t at = 0, size = 0; at < bytes.size(); at += size) {
            size = 1 + xtc_sim_rand(uint64_t{1} << xtc_sim_rand(17));
            Write(link.near, std::string_view(bytes).substr(at, size));
        }
        link.near.Close();
    });
    for (std::string part; !(part = Read(link.far)).empty(); received += part) {
        if (xtc_sim_rand(20) == 0) {
            EXPECT_OK(xtc_sim_net_partition(kA, kB));
            EXPECT_OK(xtc_proc_sleep(static_cast<int64_t>(xtc_sim_rand(XTC_MS))));
            EXPECT_OK(xtc_sim_net_heal());
        }
    }
    EXPECT_TRUE(EndedCleanly(Join(writer)));
    return received;
}

TEST(Runs, EveryByteArrivesOnceAndInOrder) {
    InSimulations([] { EXPECT_TRUE(SendThroughTrouble(Flood()) == Flood()); }, Scaled(50));
}

TEST(Runs, TheHashFollowsFromTheSeedAndTheBytes) {
    const auto hash_of = [](uint64_t seed, char filler) {
        Simulation simulation(2, seed);
        Spawn(simulation.loop(0), [=] { SendThroughTrouble(std::string(50000, filler)); });
        simulation.Run();
        return simulation.Hash();
    };
    const uint64_t hash = hash_of(1, 'a');
    EXPECT_EQ(hash_of(1, 'a'), hash);
    EXPECT_NE(hash_of(2, 'a'), hash);
    EXPECT_NE(hash_of(1, 'b'), hash);
}

// Sockets are closed in every state, or left open. ASan checks the records.
TEST(Runs, RandomCallsNeverMixUpTheBytes) {
    int n_reads = 0;
    InSimulations(
        [&] {
            xtc_tcp_opts_t opts{};
            opts.backlog = 1;
            int listener = -1, fds[6] = {-1, -1, -1, -1, -1, -1};
            uint8_t n_sent[6] = {}, n_read[6] = {};
            const xtc_net_family_t family = xtc_sim_rand(3) == 0 ? XTC_NET_UNIX : XTC_NET_INET;
            SetFaults(XTC_SIM_FAULT_ALL, 20);
            for (int step = 0; step < 500; step++) {
                const uint64_t i = xtc_sim_rand(6), action = xtc_sim_rand(100);
                uint8_t byte = 0;
                size_t n = 0;
                if (listener < 0) {
                    ASSERT_OK(xtc_net_listen(family, kB, kPort, &opts, &listener));
                } else if (fds[i] < 0) {
                    n_sent[i] = n_read[i] = 0;
                    (void)(action < 50 ? xtc_net_dial(family, kB, kPort, nullptr, &fds[i])
                                       : xtc_net_accept(listener, &fds[i]));
                } else if (action < 25) {
                    n_sent[i] += xtc_net_write(fds[i], &n_sent[i], 1, nullptr, 0) == XTC_OK;
                } else if (action < 50) {
                    if (xtc_net_read(fds[i], &byte, 1, &n, 0) == XTC_OK && n != 0) {
                        ASSERT_EQ(byte, n_read[i]++);
                        n_reads++;
                    }
                } else if (action < 65) {
                    xtc_net_close(std::exchange(action == 50 ? listener : fds[i], -1));
                } else if (action < 68) {
                    (void)xtc_net_shutdown(fds[i], static_cast<uint32_t>(action - 64));
                } else if (action < 70) {
                    EXPECT_OK(action == 68 ? xtc_sim_net_reset(kB)
                                           : xtc_sim_net_partition(nullptr, nullptr));
                } else {
                    EXPECT_OK(action < 75 ? xtc_sim_net_heal() : xtc_proc_sleep(20 * XTC_US));
                }
            }
        },
        100);
    EXPECT_GT(n_reads, 0);
}

TEST(Runs, ThePlainThreadCanUseTheNetworkDuringSetUp) {
    Simulation simulation(2, 1);
    ASSERT_EQ(xtc_sim_active(), 1);
    const Link link;
    EXPECT_EQ(link.Ways(), 2);
    EXPECT_EQ(TryRead(link.far, kHour), XTC_E_AGAIN);
    Write(link.near, "before");
    Spawn(simulation.loop(1), [&] { Write(link.far, Read(link.far) + " and after"); });
    simulation.Run();
    EXPECT_EQ(Read(link.near), "before and after");
}

TEST(Runs, ADeadlockNamesTheSocket) {
    const Reports reports;
    Simulation simulation(2, 1);
    ASSERT_EQ(xtc_sim_active(), 1);
    const Link link;
    EXPECT_OK(xtc_sim_net_partition(kA, kB));
    Write(link.near, "x");
    Spawn(simulation.loop(0), [&] { (void)TryRead(link.far, XTC_FOREVER); });
    EXPECT_EQ(simulation.TryRun(), XTC_E_DEADLK);
    EXPECT_EQ(reports.Lines("the socket 198.51.100.2:80, connected to 198.51.100.1:").size(), 1U);
    EXPECT_EQ(reports.Lines("across a partition").size(), 1U);
}

} // namespace
} // namespace xtc_test
