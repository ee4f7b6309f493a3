#include <sys/resource.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

xtc_serve_opts_t Limited(size_t max_connections) {
    xtc_serve_opts_t opts{};
    opts.max_connections = max_connections;
    return opts;
}

std::string Ask(xtc_stream_t stream, int64_t timeout_ns = kPatience) {
    EXPECT_OK(Say(stream, "hi\n"));
    return Line(stream, timeout_ns);
}

class Serve : public OnBackend {};
ON_EVERY_BACKEND(Serve);

TEST_P(Serve, SpreadsNamedHandlersOverTheLoopsAndLeavesNothing) {
    const int n_fds = DescriptorCount();
    const int64_t memory = MemoryUsed();
    Executor exec(3);
    InProcess(exec, [] {
        std::array<std::atomic<int>, 3> n_on_loop{};
        xtc_serve_opts_t opts{};
        opts.name = "echo";
        const Server server(
            [&](xtc_stream_t stream) {
                n_on_loop.at(xtc_exec_loop_id())++;
                EXPECT_TRUE(Mentions(DetailOf(xtc_self()).name, "echo 127.0.0.1:"));
                EchoLines(stream);
            },
            opts);
        for (int i = 0; i < 30; i++) {
            EXPECT_EQ(Ask(Connect(server.port)), "hi\n");
        }
        for (const std::atomic<int> &count : n_on_loop) {
            EXPECT_EQ(count, 10);
        }
        EXPECT_OK(xtc_server_stop(server, 0));
        EXPECT_FAILS(xtc_server_port(server), XTC_E_INVAL);
        EXPECT_FAILS(xtc_server_stop(server, 0), XTC_E_INVAL);
    });
    exec.Finish();
    EXPECT_EQ(DescriptorCount(), n_fds);
    EXPECT_EQ(MemoryUsed(), memory);
}

TEST_P(Serve, AReplyReachesAClientThatIsStillSending) {
    InProcess([] {
        const std::string reply(300 << 10, 'r');
        const Server server([&](xtc_stream_t stream) { EXPECT_OK(Say(stream, reply)); });
        const xtc_stream_t client = Connect(server.port);
        const Child sender =
            SpawnMonitored([&] { EXPECT_OK(Say(client, std::string(16 << 20, 'q'))); });
        EXPECT_EQ(Rest(client).size(), reply.size());
        Join(sender);
    });
}

TEST_P(Serve, AtTheDescriptorLimitClientsWaitAndHandlersCanStillOpenFiles) {
    const Reports reports;
    rlimit before{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    InProcess([&] {
        const rlimit low = {60, before.rlim_max};
        ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
        const Server server(EchoLines);
        ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
        xtc_stream_t client = 0;
        for (int i = 0; i < 30; i++) {
            EXPECT_EQ(Ask(client = Connect(server.port)), "hi\n");
        }
        const xtc_stream_t late = Connect(server.port);
        EXPECT_EQ(Ask(late, 10 * XTC_MS), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(xtc_stream_close(client));
        EXPECT_EQ(Line(late), "hi\n");
    });
    EXPECT_EQ(reports.Lines("30 connections, so new clients have to wait").size(), 1U);
}

TEST(ServeHosts, AUnixPathWorksAndATakenPortIsExplained) {
    const ScratchDir dir;
    const std::string path = dir / "socket";
    InProcess([&] {
        xtc_serve_opts_t opts{};
        opts.host = path.c_str();
        const Server on_path(EchoLines, opts);
        xtc_stream_t client = 0;
        EXPECT_OK(xtc_stream_connect(path.c_str(), 0, nullptr, kPatience, &client));
        EXPECT_EQ(Ask(client), "hi\n");

        const Server first(EchoLines);
        opts = {};
        opts.port = first.port;
        EXPECT_FAILS(xtc_serve(&opts, CallHandler, nullptr, nullptr), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EADDRINUSE);
    });
    EXPECT_FAILS(xtc_serve(nullptr, CallHandler, nullptr, nullptr), XTC_E_INVAL);
}

TEST(ServeInSimulation, AtItsLimitAClientWaitsForAHandlersEnd) {
    Simulate(1, [] {
        xtc_pid_t latest = XTC_PID_NONE;
        const Server server(
            [&](xtc_stream_t stream) {
                latest = xtc_self();
                EchoLines(stream);
            },
            Limited(2));
        EXPECT_EQ(Ask(Connect(server.port)), "hi\n");
        const xtc_stream_t second = Connect(server.port);
        EXPECT_EQ(Ask(second), "hi\n");
        const xtc_stream_t third = Connect(server.port);
        EXPECT_EQ(Ask(third, XTC_SEC), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(xtc_exit_pid(latest, 9));
        EXPECT_EQ(Line(third), "hi\n");
        EXPECT_EQ(Rest(second), "");
    });
}

TEST(ServeInSimulation, AShortageOfMemoryDelaysAClientAndDoesNotDropIt) {
    const Reports reports;
    Simulate(1, [] {
        const Server server(EchoLines);
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_OK(xtc_mem_set_cap(xtc_mem_used() + (100 << 10)));
        const xtc_stream_t client = Connect(server.port);
        EXPECT_EQ(Ask(client, XTC_SEC), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(xtc_mem_set_cap(0));
        EXPECT_EQ(Line(client), "hi\n");
    });
    EXPECT_EQ(reports.Lines("new clients of server have to wait").size(), 1U);
}

TEST(ServeInSimulation, ARefusedClientGetsItsAnswerAndNoHandler) {
    Simulate(1, [] {
        xtc_serve_opts_t opts{};
        static xtc_server_t *own;
        opts.admit = [](xtc_stream_t stream, void *) {
            EXPECT_FAILS(xtc_server_stop(own, 0), XTC_E_DEADLK);
            return Say(stream, "busy\n", 0);
        };
        const Server server([](xtc_stream_t) { ADD_FAILURE(); }, opts);
        own = server;
        EXPECT_EQ(Rest(Connect(server.port)), "busy\n");
    });
}

TEST(ServeInSimulation, AStopLetsIdleHandlersGoBusyOnesFinishAndCancelsTheRest) {
    Simulate(1, [] {
        std::vector<std::string> endings;
        xtc_server_t *own = nullptr;
        const Server server([&](xtc_stream_t stream) {
            xtc_case_t cases[] = {xtc_case_stream(stream, XTC_IO_READABLE), xtc_case_draining()};
            EXPECT_EQ(xtc_server_draining(), 0);
            if (xtc_select(cases, 2, nullptr, XTC_FOREVER) == XTC_E_CLOSED) {
                endings.emplace_back("idle");
                return;
            }
            EXPECT_FAILS(xtc_server_stop(own, 0), XTC_E_DEADLK);
            endings.emplace_back(
                xtc_strerror(xtc_proc_sleep(Line(stream) == "quick\n" ? 2 * XTC_SEC : kHour)));
            EXPECT_EQ(xtc_server_draining(), 1);
        });
        own = server;
        Connect(server.port);
        EXPECT_OK(Say(Connect(server.port), "quick\n"));
        EXPECT_OK(Say(Connect(server.port), "slow\n"));
        EXPECT_OK(xtc_proc_sleep(XTC_SEC));
        const Stopwatch watch;
        EXPECT_OK(xtc_deadline_push(0));
        EXPECT_OK(xtc_server_stop(server, 5 * XTC_SEC));
        EXPECT_OK(xtc_deadline_pop());
        EXPECT_NEAR(watch.ElapsedNs(), 5 * XTC_SEC, 10 * XTC_MS);
        EXPECT_EQ(endings, (std::vector<std::string>{"idle", "success", "aborted"}));
        xtc_stream_t late = 0;
        EXPECT_FAILS(xtc_stream_connect(kLoopback, server.port, nullptr, XTC_SEC, &late), XTC_E_IO);
    });
}

TEST(ServeInSimulation, RequestsThatHaveComeAreAnsweredBeforeADrainEndsTheirHandler) {
    Simulate(1, [] {
        const Server server([](xtc_stream_t stream) {
            while (xtc_server_await_request(stream, kHour) == XTC_OK) {
                EXPECT_OK(xtc_proc_sleep(XTC_SEC));
                EXPECT_OK(Say(stream, Line(stream)));
            }
        });
        const xtc_stream_t client = Connect(server.port);
        const std::string requests = "1\n2\n3\n4\n5\n6\n";
        const Stopwatch watch;
        EXPECT_OK(Say(client, requests));
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_OK(xtc_server_stop(server, kHour));
        EXPECT_LT(watch.ElapsedNs(), 8 * XTC_SEC);
        EXPECT_EQ(Rest(client), requests);
    });
}

TEST(ServeInSimulation, ASupervisorRestartsItOnItsPortAndDrainsIt) {
    Simulate(1, [] {
        Handler echo = EchoLines;
        xtc_serve_spec_t spec{};
        spec.fn = CallHandler;
        spec.arg = &echo;
        xtc_child_spec_t child{};
        child.name = "web";
        child.fn = xtc_serve_main;
        child.arg = &spec;
        xtc_supervisor_t *sup = nullptr;
        xtc_pid_t pid = XTC_PID_NONE;
        EXPECT_OK(xtc_sup_start(xtc_loop_current(), nullptr, &child, 1, &sup));
        EXPECT_OK(xtc_proc_sleep(XTC_SEC));
        const int port = spec.port;
        EXPECT_OK(xtc_sup_find_child(sup, "web", &pid));
        EXPECT_OK(xtc_exit_pid(pid, 9));
        EXPECT_OK(xtc_proc_sleep(XTC_SEC));
        const xtc_stream_t client = Connect(port);
        EXPECT_EQ(Ask(client), "hi\n");
        const Stopwatch watch;
        EXPECT_OK(xtc_sup_stop(sup));
        EXPECT_OK(xtc_proc_sleep(XTC_SEC));
        EXPECT_EQ(Ask(client), "hi\n");
        EXPECT_OK(xtc_sup_join(sup, kHour));
        EXPECT_NEAR(watch.ElapsedNs(), XTC_SERVE_DEFAULT_GRACE_NS, 10 * XTC_MS);
    });
}

TEST(ServeInSimulation, RandomKillsResetsAndStopsLeaveNothing) {
    const Reports reports;
    const int64_t before = MemoryUsed();
    for (uint64_t seed = 1; seed <= 300 && !HasFailure(); seed++) {
        SCOPED_TRACE(seed);
        Simulate(seed, [] {
            std::vector<xtc_pid_t> handlers;
            int n_running = 0;
            const Server server(
                [&](xtc_stream_t stream) {
                    handlers.push_back(xtc_self());
                    EXPECT_LE(++n_running, 3);
                    EchoLines(stream);
                    n_running--;
                },
                Limited(3));
            xtc_sim_io_faults_enable(XTC_US, 50 * XTC_US, 50);
            for (int i = 0; i < 10; i++) {
                Spawn([port = server.port] {
                    xtc_stream_t client = 0;
                    char line[8];
                    int rc = xtc_stream_connect(kLoopback, port, nullptr, XTC_MS, &client);
                    while (rc == XTC_OK && xtc_sim_rand(4) != 0 && Say(client, "hi\n") == XTC_OK &&
                           (rc = xtc_stream_read_exact(client, line, 3, XTC_MS)) == XTC_OK) {
                        EXPECT_EQ(std::string_view(line, 3), "hi\n");
                    }
                });
                EXPECT_OK(xtc_proc_sleep(static_cast<int64_t>(xtc_sim_rand(100)) * XTC_US));
                if (!handlers.empty() && xtc_sim_rand(3) == 0) {
                    (void)xtc_exit_pid(handlers[xtc_sim_rand(handlers.size())], 9);
                }
            }
            EXPECT_OK(
                xtc_server_stop(server, static_cast<int64_t>(xtc_sim_rand(2)) * 100 * XTC_US));
            EXPECT_EQ(n_running, 0);
        });
    }
    EXPECT_EQ(MemoryUsed(), before);
}

} // namespace
} // namespace xtc_test
