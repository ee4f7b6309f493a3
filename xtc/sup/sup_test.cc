// Supervisors: strategies, policies, intensity, and the order of starts and shutdowns.
#include "xtc/sup/test_support.h"

namespace xtc_test {
namespace {

struct StrategyCase {
    xtc_restart_strategy_t strategy;
    const char *events;
    int n_children;
};

TEST(Strategy, TheOldAreGoneBeforeTheNewStartAndTemporaryOnesStayGone) {
    for (const auto &c : {StrategyCase{XTC_SUP_ONE_FOR_ONE, "-b +b", 4},
                          StrategyCase{XTC_SUP_ONE_FOR_ALL, "-b -d -c -a +a +b +d", 3},
                          StrategyCase{XTC_SUP_REST_FOR_ONE, "-b -d -c +b +d", 3}}) {
        Reports reports;
        Log log;
        Executor exec(2);
        Specs specs = {log.Worker("a"), log.Worker("b"), log.Worker("c", XTC_RESTART_TEMPORARY),
                       log.Worker("d", XTC_RESTART_TRANSIENT)};
        specs[0].loop = specs[2].loop = exec.loop(1);
        InProcess(exec, [&] {
            xtc_supervisor_t *sup = Start(specs, Opts(c.strategy));
            EXPECT_EQ(log.Take(4), "+a +b +c +d");
            Send(Find(sup, "b"), 7);
            EXPECT_EQ(log.Take(static_cast<int>(strlen(c.events) + 1) / 3), c.events);
            EXPECT_TRUE(Eventually([&] { return xtc_sup_n_children(sup) == c.n_children; }));
            EXPECT_EQ(xtc_sup_n_restarts(sup), 1);
            const xtc_sup_result_t result = StopAndJoin(sup);
            EXPECT_EQ(result.gave_up, 0);
            EXPECT_EQ(result.reason, XTC_EXIT_SHUTDOWN);
            EXPECT_EQ(log.Take(0), c.n_children == 4 ? "-d -c -b -a" : "-d -b -a");
        });
        EXPECT_EQ(reports.Lines().size(), 2U);
        EXPECT_EQ(reports.Lines("(b) exited with reason 7").size(), 1U);
        EXPECT_EQ(reports.Lines("(b), which ended with reason 7").size(), 1U);
    }
}

TEST(Policy, DecidesByTheReason) {
    Reports reports;
    for (auto policy : {XTC_RESTART_PERMANENT, XTC_RESTART_TRANSIENT, XTC_RESTART_TEMPORARY}) {
        for (int reason : {0, 7, XTC_EXIT_SHUTDOWN, XTC_EXIT_GAVE_UP}) {
            Log log;
            InProcess([&] {
                const bool restarts = policy == XTC_RESTART_PERMANENT ||
                                      (policy == XTC_RESTART_TRANSIENT && reason == 7);
                xtc_supervisor_t *sup = Start({log.Worker("a", policy)});
                EXPECT_EQ(log.Take(1), "+a");
                Send(Find(sup, "a"), reason);
                EXPECT_EQ(log.Take(1).substr(0, 2), "-a");
                Settle();
                EXPECT_EQ(xtc_sup_n_children(sup), restarts);
                EXPECT_EQ(StopAndJoin(sup).n_restarts, restarts);
            });
        }
    }
}

TEST(Intensity, OneRestartTooManyGivesUpAndSaysWhy) {
    for (int max_restarts : {XTC_SUP_NO_RESTARTS, 0, 1, 100}) {
        const int allowed = max_restarts == 0 ? 3 : std::max(max_restarts, 0);
        Reports reports;
        Log log;
        xtc_pid_t last = XTC_PID_NONE;
        InProcess([&] {
            xtc_sup_opts_t opts = Opts(XTC_SUP_ONE_FOR_ONE, max_restarts);
            opts.name = "root";
            const auto crash = [&] {
                last = xtc_self();
                xtc_exit_self(9);
            };
            const auto result = Result(Start({log.Worker("a"), Spec("bad", crash)}, opts));
            EXPECT_EQ(result.gave_up, XTC_SUP_GAVE_UP_RESTARTING);
            EXPECT_EQ(result.reason, XTC_EXIT_GAVE_UP);
            EXPECT_EQ(result.n_restarts, allowed);
            EXPECT_EQ(result.child, last);
            EXPECT_EQ(result.child_reason, 9);
            EXPECT_STREQ(result.child_name, "bad");
        });
        EXPECT_EQ(log.Take(0), "+a -a");
        EXPECT_EQ(reports.Lines().size(), 2U * allowed + 2);
        ASSERT_EQ(reports.Lines("(root) gives up").size(), 1U);
        EXPECT_TRUE(Mentions(reports.Lines().back(), "(bad) ended with reason 9"));
    }
}

TEST(Intensity, RestartsOutsideThePeriodAreForgotten) {
    Reports reports;
    int n_runs = 0;
    InProcess([&] {
        xtc_sup_opts_t opts = Opts(XTC_SUP_ONE_FOR_ONE, 1);
        opts.period_ns = XTC_MS;
        const auto slow = [&] { xtc_proc_sleep(++n_runs < 20 ? 2 * XTC_MS : kHour); };
        xtc_supervisor_t *sup = Start({Spec("slow", slow)}, opts);
        EXPECT_TRUE(Eventually([&] { return n_runs == 20 || xtc_sup_alive(sup) == 0; }));
        EXPECT_EQ(StopAndJoin(sup).n_restarts, 19);
    });
}

TEST(Start, WaitsForAChildToSayThatItIsReady) {
    Log log;
    InProcess([&] {
        xtc_child_spec_t slow = Spec("slow", [&] {
            xtc_proc_sleep(5 * XTC_MS);
            log.Add("ready");
            EXPECT_OK(xtc_sup_ready());
            Idle();
        });
        slow.ready_timeout_ns = XTC_FOREVER;
        xtc_supervisor_t *sup = Start({slow, log.Worker("a")});
        EXPECT_EQ(log.Take(2), "ready +a");
        EXPECT_OK(xtc_sup_ready());
        StopAndJoin(sup);
    });
}

TEST(Start, AFailureShutsDownThoseStartedAndStartsNoMore) {
    Specs bad = {Spec("bad", [] { xtc_exit_self(5); }), Spec("bad", Idle), Spec("bad", Idle)};
    const int reasons[] = {5, XTC_E_AGAIN, XTC_E_RANGE};
    bad[0].ready_timeout_ns = XTC_FOREVER;
    bad[1].ready_timeout_ns = XTC_MS;
    bad[2].stack_size = 1;
    for (size_t i = 0; i < bad.size(); i++) {
        Reports reports;
        Log log;
        InProcess([&] {
            const auto result = Result(Start({log.Worker("a"), bad[i], log.Worker("c")}));
            EXPECT_EQ(result.gave_up, XTC_SUP_GAVE_UP_STARTING);
            EXPECT_EQ(result.child_reason, reasons[i]);
        });
        EXPECT_EQ(log.Take(0), "+a -a");
        EXPECT_EQ(reports.Lines("gives up: it cannot start child (bad)").size(), 1U);
    }
}

TEST(Start, AFailedRestartIsTriedAgainAndCounts) {
    Reports reports;
    int n_runs = 0;
    InProcess([&] {
        xtc_child_spec_t spec = Spec("once", [&] {
            if (n_runs++ == 0) {
                EXPECT_OK(xtc_sup_ready());
            }
            xtc_exit_self(5);
        });
        spec.ready_timeout_ns = XTC_FOREVER;
        EXPECT_EQ(Result(Start({spec})).gave_up, XTC_SUP_GAVE_UP_RESTARTING);
    });
    EXPECT_EQ(n_runs, 4);
}

TEST(Shutdown, TheTimeoutOverridesMasksUnwindingAndHooks) {
    const Body stubborn[] = {
        [] {
            xtc_mask_enter();
            Idle();
        },
        [] {
            xtc_proc_unwind_on_kill(1);
            for (;;) {
                xtc_yield();
            }
        },
        [] {
            AtExit([] { EXPECT_EQ(xtc_proc_sleep(kHour), XTC_E_ABORTED); });
            Idle();
        },
    };
    for (const Body &body : stubborn) {
        for (int64_t timeout_ns : {5 * XTC_MS, XTC_SUP_BRUTAL_KILL}) {
            Reports reports;
            InProcess([&] {
                xtc_child_spec_t spec = Spec("mule", body);
                spec.shutdown_timeout_ns = timeout_ns;
                xtc_supervisor_t *sup = Start({spec});
                const xtc_pid_t pid = Find(sup, "mule");
                const Stopwatch watch;
                StopAndJoin(sup);
                EXPECT_GE(watch.ElapsedNs(), timeout_ns);
                EXPECT_FALSE(IsAlive(pid));
            });
            EXPECT_EQ(reports.Lines().size(), timeout_ns > 0 ? 1U : 0U);
            EXPECT_EQ(reports.Lines("(mule) to end").size(), reports.Lines().size());
        }
    }
}

TEST(Shutdown, FinishingTheLoopEndsASupervisorStartedOrNot) {
    for (bool started : {false, true}) {
        Reports reports;
        Loop loop;
        const xtc_child_spec_t spec = Spec("a", Idle);
        xtc_supervisor_t *sup = nullptr;
        ASSERT_OK(xtc_sup_start(loop, nullptr, &spec, 1, &sup));
        if (started) {
            loop.RunReady();
        }
        EXPECT_EQ(xtc_sup_n_children(sup), started);
        Thread joiner([&] { EXPECT_EQ(Result(sup).reason, XTC_E_ABORTED); });
        loop.Finish();
        joiner.Join();
        EXPECT_TRUE(reports.Lines().empty());
    }
}

TEST(Shutdown, ADaemonTreeDoesNotKeepARunGoing) {
    Loop loop;
    xtc_sup_opts_t opts = Opts(XTC_SUP_ONE_FOR_ONE);
    opts.daemon = 1;
    const xtc_child_spec_t spec = Spec("a", Idle);
    xtc_supervisor_t *sup = nullptr;
    ASSERT_OK(xtc_sup_start(loop, &opts, &spec, 1, &sup));
    Spawn(loop, [&] { Find(sup, "a"); });
    loop.Run();
    EXPECT_EQ(xtc_sup_alive(sup), 1);
    loop.Finish();
    EXPECT_OK(xtc_sup_join(sup, 0));
}

TEST(Join, ATimeoutOrAKillLeavesTheHandleUsable) {
    Reports reports;
    InProcess([] {
        xtc_supervisor_t *sup = Start({});
        EXPECT_FAILS(xtc_sup_join(sup, 0), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_sup_join(sup, XTC_MS), XTC_E_AGAIN);
        const Child joiner = SpawnMonitored([sup] { xtc_sup_join(sup, XTC_FOREVER); });
        Settle();
        xtc_proc_info_t info;
        EXPECT_OK(xtc_proc_info(joiner.pid, &info));
        EXPECT_EQ(info.park_reason, XTC_PARK_FUTURE);
        EXPECT_FAILS(xtc_sup_join(sup, 0), XTC_E_INVAL);
        EXPECT_OK(xtc_exit_pid(joiner.pid, 3));
        EXPECT_TRUE(WasKilled(Join(joiner), 3));
        EXPECT_OK(xtc_exit_pid(xtc_sup_pid(sup), 4));
        EXPECT_EQ(Result(sup).reason, 4);
    });
}

TEST(Join, HearsAtOnceOfASupervisorThatWillNeverStart) {
    bool joined = false;
    Loop never, loop;
    xtc_supervisor_t *sup = nullptr;
    ASSERT_OK(xtc_sup_start(never, nullptr, nullptr, 0, &sup));
    Spawn(loop, [&] { joined = xtc_sup_join(sup, XTC_FOREVER) == XTC_OK; });
    loop.RunReady();
    never.Finish();
    loop.RunReady();
    EXPECT_TRUE(joined);
}

// A server whose `init` and `terminate` both wait. A cast crashes it.
struct Service {
    Log *log;
    const char *name;
    int init_verdict = XTC_SVR_CONTINUE;
    int64_t init_ns = 2 * XTC_MS;
    xtc_svr_callbacks_t callbacks{};
    xtc_svr_spec_t server{};

    xtc_child_spec_t AsChild() {
        callbacks.init = [](void *state) {
            const auto *self = static_cast<Service *>(state);
            EXPECT_OK(xtc_proc_sleep(self->init_ns));
            self->log->Add(std::string("+") + self->name);
            return self->init_verdict;
        };
        callbacks.handle_cast = [](void *, const void *, size_t) { return 42; };
        callbacks.handle_call = [](void *, const void *, size_t, xtc_svr_call_t *call) {
            return xtc_svr_reply(call, nullptr, 0);
        };
        callbacks.terminate = [](void *state, int reason) {
            const auto *self = static_cast<Service *>(state);
            EXPECT_OK(xtc_proc_sleep(XTC_MS));
            self->log->Add(std::string("-") + self->name + ":" + std::to_string(reason));
        };
        server.callbacks = &callbacks;
        server.state = this;
        xtc_child_spec_t spec{};
        spec.name = name;
        spec.fn = xtc_svr_main;
        spec.arg = &server;
        return spec;
    }
};

TEST(Server, StartsRestartsAndTerminatesInItsPlace) {
    for (int64_t ready_timeout_ns : {int64_t{0}, kPatience / 10}) {
        Reports reports;
        Log log;
        Service service{&log, "s"};
        Executor exec(2);
        Specs specs = {log.Worker("a"), service.AsChild(), log.Worker("b")};
        specs[1].loop = exec.loop(1);
        specs[1].ready_timeout_ns = ready_timeout_ns;
        InProcess(exec, [&] {
            xtc_supervisor_t *sup = Start(specs, Opts(XTC_SUP_REST_FOR_ONE));
            ASSERT_EQ(log.Take(3), "+a +s +b");
            EXPECT_OK(xtc_svr_cast(Find(sup, "s"), nullptr, 0));
            EXPECT_EQ(log.Take(4), "-s:42 -b +s +b");
            EXPECT_OK(xtc_svr_call(Find(sup, "s"), nullptr, 0, nullptr, nullptr, kPatience));
            EXPECT_EQ(StopAndJoin(sup).n_restarts, 1);
            EXPECT_EQ(log.Take(0), "-b -s:-100001 -a");
        });
        EXPECT_EQ(reports.Lines().size(), 2U);
    }
}

TEST(Server, AShutdownLetsItHandleItsCastsWithinTheTimeout) {
    struct Case {
        int64_t cast_ns, timeout_ns;
        int n_finished;
        size_t n_reports;
    };
    for (const Case &c : {Case{XTC_MS, kPatience, 3, 0}, Case{kHour, XTC_MS, 0, 3},
                          Case{kHour, XTC_FOREVER - 1, 0, 2}}) {
        Reports reports;
        struct State {
            int64_t cast_ns;
            int n_finished = 0, reason = 0;
        } state{c.cast_ns};
        xtc_svr_callbacks_t callbacks{};
        callbacks.handle_cast = [](void *arg, const void *, size_t) {
            const int rc = xtc_proc_sleep(static_cast<State *>(arg)->cast_ns);
            static_cast<State *>(arg)->n_finished++;
            return rc;
        };
        callbacks.terminate = [](void *arg, int why) { static_cast<State *>(arg)->reason = why; };
        xtc_svr_spec_t server{&callbacks, &state, {}};
        xtc_child_spec_t spec = Spec("s", [&] { xtc_svr_main(&server); });
        spec.shutdown_timeout_ns = c.timeout_ns;
        InProcess([&] {
            xtc_supervisor_t *sup = Start({spec});
            const xtc_pid_t pid = Find(sup, "s");
            for (int i = 0; i < 3; i++) {
                EXPECT_OK(xtc_svr_cast(pid, nullptr, 0));
            }
            Settle();
            StopAndJoin(sup);
        });
        EXPECT_EQ(state.n_finished, c.n_finished);
        EXPECT_EQ(state.reason, XTC_EXIT_SHUTDOWN);
        EXPECT_EQ(reports.Lines().size(), c.n_reports);
        EXPECT_EQ(reports.Lines("with 2 casts").size(), c.n_finished == 0 ? 1U : 0U);
    }
}

TEST(Server, AnInitThatFailsOrHangsFailsTheStart) {
    for (bool hangs : {false, true}) {
        Reports reports;
        Log log;
        Service service{&log, "s", XTC_E_IO, hangs ? kHour : XTC_MS};
        Specs specs = {log.Worker("a"), service.AsChild(), log.Worker("b")};
        specs[1].ready_timeout_ns = hangs ? XTC_MS : 0;
        InProcess([&] {
            const auto result = Result(Start(specs));
            EXPECT_EQ(result.gave_up, XTC_SUP_GAVE_UP_STARTING);
            EXPECT_EQ(result.child_reason, hangs ? XTC_E_AGAIN : XTC_E_IO);
        });
        EXPECT_EQ(log.Take(0), hangs ? "+a -a" : "+a +s -a");
    }
}

TEST(Arguments, BadOnesAreRefused) {
    Loop loop;
    xtc_supervisor_t *sup = nullptr;
    const xtc_child_spec_t good = Spec("a", Idle);
    const std::string too_long(XTC_PROC_NAME_MAX + 1, 'x');
    Specs bad(4, good);
    bad[0].fn = nullptr;
    bad[1].policy = static_cast<xtc_restart_policy_t>(3);
    bad[2].reserved[7] = 1;
    bad[3] = Nested("n", nullptr);
    for (const auto &spec : bad) {
        const Specs specs = {good, spec};
        EXPECT_FAILS(xtc_sup_start(loop, nullptr, specs.data(), 2, &sup), XTC_E_INVAL);
    }
    bad[0] = Spec(too_long.c_str(), Idle);
    EXPECT_FAILS(xtc_sup_create(nullptr, bad.data(), 1, &sup), XTC_E_RANGE);
    const Specs two = {good, good};
    xtc_sup_opts_t expired = Opts(XTC_SUP_ONE_FOR_ONE);
    expired.period_ns = XTC_FOREVER - 1;
    for (const auto &opts : {expired, Opts(XTC_SUP_SIMPLE_OFO), Opts(XTC_SUP_ONE_FOR_ONE, -2)}) {
        EXPECT_FAILS(xtc_sup_start(loop, &opts, two.data(), 2, &sup), XTC_E_INVAL);
    }
    EXPECT_FAILS(xtc_sup_start(nullptr, nullptr, &good, 1, &sup), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_start(loop, nullptr, nullptr, 1, &sup), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_start(loop, nullptr, &good, -1, &sup), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_start(loop, nullptr, &good, 1, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_stop(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_join(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_add_child(nullptr, &good, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_n_children(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_n_restarts(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_alive(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_find_child(nullptr, "a", nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_release(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sup_ready(), XTC_E_INVAL);
}

TEST(Ready, ThatNoSupervisorWaitedForIsReported) {
    const Reports reports;
    InProcess([&] {
        xtc_supervisor_t *sup = Start({Spec("prompt", [] { xtc_sup_ready(), Idle(); }),
                                       Spec("slow", [] { Settle(), xtc_sup_ready(), Idle(); })});
        EXPECT_TRUE(Eventually([&] { return !reports.Lines("ready_timeout_ns").empty(); }));
        StopAndJoin(sup);
    });
    ASSERT_EQ(reports.Lines().size(), 1U);
    EXPECT_TRUE(Mentions(reports.Lines()[0], "(slow)"));
}

} // namespace
} // namespace xtc_test
