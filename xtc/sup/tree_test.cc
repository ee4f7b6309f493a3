// Children that are added later, and supervisors under supervisors.
#include <atomic>
#include <random>

#include "xtc/sup/test_support.h"

namespace xtc_test {
namespace {

xtc_supervisor_t *Create(const Specs &specs, const xtc_sup_opts_t &opts) {
    xtc_supervisor_t *sup = nullptr;
    EXPECT_OK(xtc_sup_create(&opts, specs.data(), static_cast<int>(specs.size()), &sup));
    return sup;
}

TEST(AddChild, ItIsLastInOrderAndAFailedOneIsForgotten) {
    Reports reports;
    Log log;
    InProcess([&] {
        xtc_supervisor_t *sup = Start({log.Worker("a")}, Opts(XTC_SUP_ONE_FOR_ALL));
        xtc_child_spec_t spec = log.Worker("b");
        xtc_pid_t pid = XTC_PID_NONE;
        EXPECT_OK(xtc_sup_add_child(sup, &spec, &pid));
        EXPECT_EQ(log.Take(0), "+a +b");
        spec = Spec("bad", [] { xtc_exit_self(5); });
        spec.ready_timeout_ns = XTC_FOREVER;
        EXPECT_FAILS(xtc_sup_add_child(sup, &spec, nullptr), XTC_E_ABORTED);
        EXPECT_TRUE(Mentions(xtc_last_error(), "reason 5"));
        EXPECT_FAILS(xtc_sup_find_child(sup, "bad", nullptr), XTC_E_NOTFOUND);
        Send(pid, 1);
        EXPECT_EQ(log.Take(4), "-b -a +a +b");
        EXPECT_OK(xtc_sup_stop(sup));
        EXPECT_FAILS(xtc_sup_add_child(sup, &spec, nullptr), XTC_E_INVAL);
        EXPECT_EQ(Result(sup).n_restarts, 1);
    });
}

TEST(AddChild, TheAnswerForAKilledCallerGoesToNobodyElse) {
    Reports reports;
    InProcess([] {
        xtc_supervisor_t *sup = Start({});
        xtc_child_spec_t slow = Spec("slow", [] {
            Receive();
            xtc_sup_ready();
            Idle();
        });
        slow.ready_timeout_ns = XTC_FOREVER;
        const xtc_child_spec_t quick = Spec("quick", Idle);
        xtc_pid_t pid = XTC_PID_NONE;
        const Child first = SpawnMonitored([&] { xtc_sup_add_child(sup, &slow, nullptr); });
        const xtc_pid_t starting = Find(sup, "slow");
        const Child second = SpawnMonitored([&] { xtc_sup_add_child(sup, &quick, &pid); });
        Settle();
        EXPECT_OK(xtc_exit_pid(first.pid, 1));
        EXPECT_TRUE(WasKilled(Join(first), 1));
        Send(starting, 0);
        EXPECT_TRUE(EndedCleanly(Join(second)));
        EXPECT_EQ(pid, Find(sup, "quick"));
        StopAndJoin(sup);
    });
}

TEST(AddChild, FromAChildThatIsAwaitedFailsAtOnce) {
    for (bool nested : {false, true}) {
        Reports reports;
        Log log;
        xtc_supervisor_t *root = nullptr;
        xtc_child_spec_t extra = Spec("extra", Idle);
        extra.policy = XTC_RESTART_TEMPORARY;
        xtc_child_spec_t spec = Spec("adder", [&] {
            EXPECT_FAILS(xtc_sup_add_child(root, &extra, nullptr), XTC_E_DEADLK);
            EXPECT_TRUE(Mentions(xtc_last_error(), "to be ready"));
            EXPECT_OK(xtc_sup_ready());
            EXPECT_OK(xtc_sup_add_child(root, &extra, nullptr));
            AtExit([&] { log.Add(std::to_string(xtc_sup_add_child(root, &extra, nullptr))); });
            log.Add("added");
            Idle();
        });
        spec.ready_timeout_ns = spec.shutdown_timeout_ns = kPatience / 10;
        InProcess([&] {
            xtc_supervisor_t *inner = Create({spec}, Opts(XTC_SUP_ONE_FOR_ONE));
            root = Start({nested ? Nested("inner", inner) : spec}, Opts(XTC_SUP_ONE_FOR_ALL));
            EXPECT_OK(xtc_sup_release(inner));
            ASSERT_EQ(log.Take(1), "added");
            const xtc_child_spec_t crasher = log.Worker("c");
            xtc_pid_t pid = XTC_PID_NONE;
            EXPECT_OK(xtc_sup_add_child(root, &crasher, &pid));
            Send(pid, 7);
            const std::string events = log.Take(5);
            EXPECT_TRUE(Mentions(events, "-c " + std::to_string(XTC_E_DEADLK)));
            StopAndJoin(root);
            EXPECT_EQ(log.Take(0), "-c " + std::to_string(XTC_E_INVAL));
        });
    }
}

// The tests of a held loop use one that nobody runs until they say.
class HeldLoop : public testing::Test {
  protected:
    void Begin(const Specs &specs, xtc_restart_strategy_t strategy = XTC_SUP_ONE_FOR_ONE) {
        const xtc_sup_opts_t opts = Opts(strategy, 10);
        ASSERT_OK(xtc_sup_start(near, &opts, specs.data(), static_cast<int>(specs.size()), &sup));
        near.RunReady();
    }

    xtc_child_spec_t Logged(const char *name, xtc_loop_t *loop) {
        xtc_child_spec_t spec = Spec(name, [this, name] {
            log.Add(name);
            Idle();
        });
        spec.loop = loop;
        return spec;
    }

    // `*result` is 1 until the add returns.
    void Add(const xtc_child_spec_t &spec, int *result) {
        *result = 1;
        Spawn(near, [=] { *result = xtc_sup_add_child(sup, &spec, nullptr); });
        near.RunReady();
    }

    void Crash(const char *name, Loop &loop) {
        EXPECT_OK(xtc_exit_pid(Find(sup, name), 7));
        loop.RunReady();
        near.RunReady();
    }

    bool RunBothUntil(const std::function<bool()> &condition) {
        return Eventually([&] {
            far.RunReady();
            near.RunReady();
            return condition();
        });
    }

    void TearDown() override {
        EXPECT_OK(xtc_sup_stop(sup));
        EXPECT_TRUE(RunBothUntil([&] { return xtc_sup_join(sup, 0) == XTC_OK; }));
    }

    Reports reports;
    Log log;
    xtc_supervisor_t *sup = nullptr;
    int on_far = 1, on_near = 1;
    Loop far, near;
};

TEST_F(HeldLoop, AnAddThereDelaysNoRestartAndNoOtherAdd) {
    Begin({Logged("a", near)});
    Add(Logged("far", far), &on_far);
    Crash("a", near);
    Add(Logged("b", near), &on_near);
    EXPECT_EQ(log.Take(0), "a a b");
    EXPECT_OK(on_near);
    EXPECT_EQ(on_far, 1);
    EXPECT_TRUE(RunBothUntil([&] { return on_far == XTC_OK; }));
}

TEST_F(HeldLoop, ARestartThereDelaysNoOtherAndNoAdd) {
    Begin({Logged("far", far), Logged("a", near)});
    far.RunReady();
    near.RunReady();
    Crash("far", far);
    Crash("a", near);
    Add(Logged("b", near), &on_near);
    EXPECT_EQ(log.Take(0), "far a a b");
    EXPECT_OK(on_near);
}

TEST_F(HeldLoop, TheFirstChildrenKeepTheirOrderWhileEarlierOnesAreRestarted) {
    Begin({Logged("a", near), Logged("far", far), Logged("c", near)});
    Add(Logged("d", near), &on_near);
    Crash("a", near);
    EXPECT_EQ(log.Take(0), "a a");
    EXPECT_TRUE(RunBothUntil([&] { return on_near == XTC_OK; }));
    EXPECT_EQ(log.Take(0), "far c d");
}

TEST_F(HeldLoop, TheShutdownOfAChildThatIsLateDelaysNoRestart) {
    xtc_child_spec_t late = Logged("late", far);
    late.ready_timeout_ns = XTC_FOREVER - 1;
    Begin({Logged("a", near)});
    Add(late, &on_far);
    Crash("a", near);
    EXPECT_EQ(log.Take(0), "a a");
    EXPECT_TRUE(RunBothUntil([&] { return on_far == XTC_E_AGAIN; }));
}

TEST_F(HeldLoop, ARestartOfAllTakesInTheChildrenThatAreBeingAdded) {
    xtc_child_spec_t unready = Logged("unready", near);
    unready.ready_timeout_ns = XTC_FOREVER;
    Begin({Logged("a", near)}, XTC_SUP_ONE_FOR_ALL);
    Add(Logged("far", far), &on_far);
    Add(unready, &on_near);
    Crash("a", near);
    EXPECT_EQ(on_near, XTC_E_ABORTED);
    EXPECT_EQ(log.Take(0), "a unready");
    EXPECT_TRUE(RunBothUntil([&] { return on_far == XTC_OK; }));
    far.RunReady();
    EXPECT_EQ(log.Take(0), "far a far");
}

// These callers never wait, so the joiner gets its turn when their budget runs out in a call.
TEST(Join, WhileOtherCallersYieldLeavesThemTheHandle) {
    for (bool adds : {false, true}) {
        InProcess([&] {
            const xtc_child_spec_t spec = Spec("a", Idle);
            const xtc_child_spec_t bad{};
            const int64_t before = MemoryUsed();
            xtc_supervisor_t *sup = Start({spec});
            bool joined = false;
            const Child caller = SpawnMonitored([&] {
                while (!joined) {
                    const int rc =
                        adds ? xtc_sup_add_child(sup, &bad, nullptr) : xtc_sup_join(sup, 0);
                    EXPECT_EQ(rc, XTC_E_INVAL);
                }
            });
            EXPECT_OK(xtc_sup_stop(sup));
            EXPECT_OK(xtc_sup_join(sup, kPatience));
            joined = true;
            EXPECT_TRUE(EndedCleanly(Join(caller)));
            EXPECT_EQ(MemoryUsed(), before);
        });
    }
}

TEST(Simple, EachTimeoutRunsFromTheKill) {
    Reports reports;
    InProcess([&] {
        xtc_pid_t hasty = XTC_PID_NONE;
        xtc_supervisor_t *sup = Start({}, Opts(XTC_SUP_SIMPLE_OFO));
        xtc_child_spec_t spec = Spec("patient", [&] {
            AtExit([&] { EXPECT_TRUE(Eventually([&] { return !IsAlive(hasty); })); });
            Idle();
        });
        spec.shutdown_timeout_ns = XTC_FOREVER;
        EXPECT_OK(xtc_sup_add_child(sup, &spec, nullptr));
        spec = Spec("hasty", [] {
            xtc_mask_enter();
            Idle();
        });
        spec.shutdown_timeout_ns = XTC_MS;
        EXPECT_OK(xtc_sup_add_child(sup, &spec, &hasty));
        StopAndJoin(sup);
    });
    EXPECT_EQ(reports.Lines().size(), 1U);
    EXPECT_EQ(reports.Lines("(hasty) to end").size(), 1U);
}

TEST(Simple, EachChildHasItsOwnNameLoopAndArgumentAndLeavesNothing) {
    constexpr int kAtOnce = 200;
    struct Connection {
        char name[16];
        xtc_loop_t *loop;
        xtc_pid_t pid;
    };
    std::vector<Connection> connections(kAtOnce);
    Executor exec(2);
    xtc_child_spec_t model{};
    model.policy = XTC_RESTART_TEMPORARY;
    model.fn = [](void *arg) {
        char name[16];
        xtc_proc_name(xtc_self(), name, sizeof name);
        EXPECT_STREQ(name, static_cast<Connection *>(arg)->name);
        EXPECT_EQ(xtc_loop_current(), static_cast<Connection *>(arg)->loop);
        Receive();
    };
    InProcess(exec, [&] {
        xtc_supervisor_t *sup = Start({model}, Opts(XTC_SUP_SIMPLE_OFO));
        int n_added = 0;
        const auto wave = [&] {
            for (Connection &c : connections) {
                xtc_child_spec_t spec{};
                (void)snprintf(c.name, sizeof c.name, "conn-%d", n_added);
                spec.name = c.name;
                spec.loop = c.loop = exec.loop(n_added++ % 2);
                spec.arg = &c;
                EXPECT_OK(xtc_sup_add_child(sup, &spec, &c.pid));
            }
            EXPECT_EQ(xtc_sup_n_children(sup), kAtOnce);
            for (const Connection &c : connections) {
                Send(c.pid, 0);
            }
            EXPECT_TRUE(Eventually([&] { return xtc_sup_n_children(sup) == 0; }));
        };
        wave();
        const int64_t warm = MemoryUsed();
        for (int i = 0; i < 4; i++) {
            wave();
        }
        EXPECT_TRUE(Eventually([&] { return MemoryUsed() <= warm; }));
        StopAndJoin(sup);
    });
}

TEST(Simple, ThreadsAddFromTheTemplateAndAllAreShutDownTogether) {
    constexpr int kEach = 100;
    Reports reports;
    std::atomic<int> n_leaving{0};
    // No child can finish its shutdown until every one has been told.
    void *body = Keep([&] {
        AtExit([&] {
            n_leaving++;
            EXPECT_TRUE(Eventually([&] { return n_leaving == 2 * kEach; }));
        });
        Idle();
    });
    Executor exec(2);
    xtc_child_spec_t model = Spec("model", [] { ADD_FAILURE() << "the template was started"; });
    model.loop = exec.loop(1);
    model.shutdown_timeout_ns = XTC_FOREVER;
    const xtc_sup_opts_t opts = Opts(XTC_SUP_SIMPLE_OFO);
    xtc_supervisor_t *sup = nullptr;
    ASSERT_OK(xtc_sup_start(exec.loop(0), &opts, &model, 1, &sup));
    const auto add = [&] {
        xtc_child_spec_t spec{};
        spec.arg = body;
        for (int i = 0; i < kEach; i++) {
            EXPECT_OK(xtc_sup_add_child(sup, &spec, nullptr));
        }
    };
    Thread one(add), two(add), runner([&] { exec.Run(); });
    one.Join();
    two.Join();
    EXPECT_EQ(xtc_sup_n_children(sup), 2 * kEach);
    EXPECT_OK(xtc_sup_find_child(sup, "model", nullptr));
    StopAndJoin(sup);
    EXPECT_EQ(n_leaving, 2 * kEach);
    EXPECT_TRUE(reports.Lines().empty());
}

TEST(Nesting, ASubtreeStartsAndEndsInItsPlaceAndIsRestartedAfresh) {
    Reports reports;
    Log log;
    InProcess([&] {
        xtc_supervisor_t *inner = Create({log.Worker("b"), log.Worker("c")},
                                         Opts(XTC_SUP_ONE_FOR_ONE, XTC_SUP_NO_RESTARTS));
        const xtc_child_spec_t extra = log.Worker("x");
        EXPECT_FAILS(xtc_sup_add_child(inner, &extra, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_sup_join(inner, 0), XTC_E_INVAL);
        xtc_supervisor_t *root = Start({log.Worker("a"), Nested("inner", inner), log.Worker("d")});
        EXPECT_FAILS(xtc_sup_release(root), XTC_E_INVAL);
        EXPECT_EQ(log.Take(4), "+a +b +c +d");
        EXPECT_TRUE(EndedAs(Join(SpawnMonitored([inner] { xtc_sup_main(inner); })),
                            XTC_DOWN_KIND_EXIT, XTC_E_INVAL));
        EXPECT_OK(xtc_sup_add_child(inner, &extra, nullptr));
        Send(Find(inner, "b"), 7);
        EXPECT_EQ(log.Take(6), "+x -b -x -c +b +c");
        EXPECT_OK(xtc_sup_release(inner));
        EXPECT_EQ(StopAndJoin(root).n_restarts, 1);
        EXPECT_EQ(log.Take(0), "-d -c -b -a");
    });
    EXPECT_EQ(reports.Lines("(inner) gives up").size(), 1U);
    EXPECT_EQ(reports.Lines("(inner), which ended with reason -100002").size(), 1U);
}

TEST(Nesting, ASupervisorThatIsForcedToEndTakesAllItsChildrenAlong) {
    constexpr int kLeaves = 300; // more than the waits that a hook may make after a forced kill
    Reports reports;
    int n_live = 0;
    InProcess([&] {
        xtc_child_spec_t leaf = Spec("leaf", [&] {
            n_live++;
            AtExit([&] { n_live--; });
            xtc_mask_enter();
            Idle();
        });
        leaf.shutdown_timeout_ns = XTC_FOREVER;
        xtc_supervisor_t *inner = Create(Specs(kLeaves, leaf), Opts(XTC_SUP_ONE_FOR_ONE));
        xtc_child_spec_t spec = Nested("inner", inner);
        spec.shutdown_timeout_ns = XTC_MS;
        xtc_supervisor_t *root = Start({spec});
        EXPECT_OK(xtc_sup_release(inner));
        EXPECT_TRUE(Eventually([&] { return n_live == kLeaves; }));
        StopAndJoin(root);
        EXPECT_EQ(n_live, 0);
    });
}

// The leaf's loop is not run until the test says, so nothing may get past the leaf before then.
TEST(Nesting, NoRestartOrJoinGetsAheadOfAForcedOrKilledSubtree) {
    for (auto strategy : {XTC_SUP_ONE_FOR_ONE, XTC_SUP_SIMPLE_OFO}) {
        for (int64_t timeout_ns : {XTC_SUP_BRUTAL_KILL, int64_t{1}, int64_t{XTC_FOREVER}}) {
            Reports reports;
            Loop far, near;
            xtc_child_spec_t leaf = Spec("leaf", Idle);
            leaf.loop = far;
            leaf.migratable = 1;
            xtc_supervisor_t *inner = Create({}, Opts(strategy));
            xtc_supervisor_t *middle = Create({Nested("inner", inner)}, Opts(XTC_SUP_ONE_FOR_ONE));
            Specs specs = {Spec("first", Idle), Nested("middle", middle)};
            specs[1].shutdown_timeout_ns = timeout_ns;
            const xtc_sup_opts_t opts = Opts(XTC_SUP_ONE_FOR_ALL);
            xtc_supervisor_t *root = nullptr;
            ASSERT_OK(xtc_sup_start(near, &opts, specs.data(), 2, &root));
            near.RunReady();
            for (bool stops : {false, true}) {
                xtc_pid_t pid = XTC_PID_NONE;
                Spawn(near, [&] { EXPECT_OK(xtc_sup_add_child(inner, &leaf, &pid)); });
                near.RunReady();
                const xtc_pid_t old = xtc_sup_pid(inner);
                const xtc_pid_t victim = Find(root, timeout_ns == XTC_FOREVER ? "middle" : "first");
                EXPECT_OK(stops ? xtc_sup_stop(root) : xtc_exit_pid(victim, 7));
                near.RunReady();
                EXPECT_OK(xtc_proc_sleep(2 * XTC_MS)); // for the timeout of 1 ns to be due
                near.RunReady();
                EXPECT_TRUE(IsAlive(pid));
                EXPECT_EQ(xtc_sup_pid(inner), old);
                EXPECT_EQ(xtc_sup_alive(root), 1);
                far.RunReady();
                near.RunReady();
                EXPECT_NE(xtc_sup_pid(inner), old);
                EXPECT_EQ(xtc_sup_alive(inner), !stops);
            }
            EXPECT_OK(xtc_sup_join(root, 0));
            EXPECT_OK(xtc_sup_release(inner));
            EXPECT_OK(xtc_sup_release(middle));
        }
    }
}

TEST(Nesting, AFinishingLoopDoesNotWaitForOneThatNobodyRuns) {
    Reports reports;
    Loop far, near;
    xtc_child_spec_t leaf = Spec("leaf", Idle);
    leaf.loop = far;
    leaf.ready_timeout_ns = leaf.shutdown_timeout_ns = XTC_FOREVER;
    xtc_supervisor_t *inner = Create({leaf}, Opts(XTC_SUP_ONE_FOR_ONE));
    xtc_child_spec_t spec = Nested("inner", inner);
    spec.shutdown_timeout_ns = XTC_SUP_BRUTAL_KILL;
    xtc_supervisor_t *root = nullptr;
    ASSERT_OK(xtc_sup_start(near, nullptr, &spec, 1, &root));
    near.RunReady();
    const xtc_pid_t pid = Find(inner, "leaf");
    EXPECT_OK(xtc_sup_release(inner));
    near.Finish();
    EXPECT_OK(xtc_sup_join(root, 0));
    far.Run();
    EXPECT_FALSE(IsAlive(pid));
}

TEST(Nesting, AStopWhileLeavesExitLeavesNoOrphan) {
    Reports reports;
    std::atomic<int> n_live{0};
    std::atomic<unsigned> n_runs{0};
    Executor exec(2);
    const xtc_child_spec_t leaf = Spec("leaf", [&] {
        const unsigned run = n_runs++;
        n_live++;
        EXPECT_OK(
            xtc_proc_at_exit([](void *n) { --*static_cast<std::atomic<int> *>(n); }, &n_live));
        for (unsigned i = 0; i < run % 5; i++) {
            xtc_yield();
        }
        xtc_exit_self(static_cast<int>(run % 2));
    });
    InProcess(exec, [&] {
        for (unsigned seed = 0; seed < 150; seed++) {
            std::minstd_rand random(seed + 1);
            const auto opts = [&] {
                return Opts(static_cast<xtc_restart_strategy_t>(random() % 3),
                            random() % 2 != 0 ? 2 : INT_MAX);
            };
            Specs leaves(4, leaf);
            for (auto &spec : leaves) {
                spec.loop = exec.loop(static_cast<int>(random() % 2));
                spec.migratable = random() % 4 == 0;
            }
            xtc_supervisor_t *inner = Create(leaves, opts());
            xtc_child_spec_t spec = Nested("inner", inner);
            spec.loop = exec.loop(static_cast<int>(random() % 2));
            xtc_supervisor_t *root = Start({spec, leaves[0]}, opts());
            const unsigned until = n_runs + random() % 16;
            EXPECT_TRUE(Eventually([&] { return n_runs >= until || xtc_sup_alive(root) == 0; }));
            StopAndJoin(root);
            EXPECT_EQ(n_live, 0) << "seed " << seed;
            EXPECT_EQ(xtc_sup_alive(inner), 0) << "seed " << seed;
            EXPECT_OK(xtc_sup_release(inner));
        }
    });
}

} // namespace
} // namespace xtc_test
