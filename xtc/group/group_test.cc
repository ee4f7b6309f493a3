#include <array>
#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

int SleepLong() {
    return xtc_proc_sleep(kHour);
}

xtc_group_opts_t Limited(size_t limit) {
    xtc_group_opts_t opts{};
    opts.limit = limit;
    return opts;
}

TEST(Group, JoinsEveryChildAndLeavesNothing) {
    const int64_t before = MemoryUsed();
    Executor exec(2);
    InProcess(exec, [] {
        std::array<xtc_pid_t, 100> pids{};
        xtc_group_t *group = NewGroup();
        for (xtc_pid_t &pid : pids) {
            EXPECT_OK(SpawnChild(group, [&] {
                pid = xtc_self();
                return xtc_proc_sleep(XTC_US);
            }));
        }
        EXPECT_OK(xtc_group_join(group));
        for (const xtc_pid_t pid : pids) {
            EXPECT_TRUE(pid != XTC_PID_NONE && !IsAlive(pid));
        }
        EXPECT_FAILS(xtc_group_join(group), XTC_E_INVAL);
        EXPECT_FAILS(xtc_group_cancel(group), XTC_E_INVAL);
        EXPECT_EQ(SpawnChild(group, SleepLong), XTC_E_INVAL);
        EXPECT_OK(xtc_group_join(NewGroup()));
    });
    exec.Finish();
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Group, TheFirstFailureCancelsTheRestAndIsExplained) {
    const Reports reports;
    InProcess([] {
        xtc_group_opts_t opts{};
        opts.name = "fetch";
        xtc_group_t *group = NewGroup(opts);
        int slept = 0;
        SpawnChild(group, [&] { return slept = SleepLong(); });
        SpawnChild(group, [] { return xtc_chan_close(nullptr); });
        SpawnChild(group, [] { return 7; });
        Settle();
        EXPECT_EQ(SpawnChild(group, SleepLong), XTC_E_ABORTED);
        EXPECT_FAILS(xtc_group_join(group), XTC_E_INVAL);
        EXPECT_TRUE(Mentions(xtc_last_error(), "(fetch) returned -1: xtc_chan_close: the channel"));
        EXPECT_EQ(slept, XTC_E_ABORTED);
    });
    EXPECT_EQ(reports.Lines(), std::vector<std::string>{});
}

TEST(Group, KeepGoingCancelsNothingAndAnExitCountsAsAValue) {
    const Reports reports;
    InProcess([] {
        xtc_group_opts_t opts{};
        opts.keep_going = 1;
        xtc_group_t *group = NewGroup(opts);
        int slept = 1;
        EXPECT_OK(xtc_group_spawn(
            group, [](void *) { return xtc_exit_self(5); }, nullptr));
        SpawnChild(group, [] { return 6; });
        SpawnChild(group, [&] { return slept = xtc_proc_sleep(XTC_MS); });
        EXPECT_EQ(xtc_group_join(group), 5);
        EXPECT_OK(slept);
    });
}

TEST(Group, ACancelIsNoFailureAndCleanUpCanWaitInAMask) {
    InProcess([] {
        xtc_group_t *group = NewGroup();
        int cleaned = 1;
        bool has_run = false;
        SpawnChild(group, [&] {
            EXPECT_EQ(SleepLong(), XTC_E_ABORTED);
            xtc_mask_enter();
            cleaned = xtc_proc_sleep(XTC_MS);
            return xtc_mask_leave();
        });
        SpawnChild(group, [&] { return xtc_group_cancel(group); });
        SpawnChild(group, [&] { return (has_run = true) ? 3 : 0; });
        EXPECT_OK(xtc_group_join(group));
        EXPECT_OK(cleaned);
        EXPECT_TRUE(has_run);
    });
}

TEST(Group, RunsNoMoreThanItsLimitAndACancelFailsTheSpawnerThatWaits) {
    InProcess([] {
        xtc_group_t *group = NewGroup(Limited(3));
        int n_running = 0;
        int peak = 0;
        for (int i = 0; i < 20; i++) {
            EXPECT_OK(SpawnChild(group, [&] {
                peak = std::max(peak, ++n_running);
                xtc_proc_sleep(XTC_US);
                return --n_running, 0;
            }));
        }
        EXPECT_OK(xtc_group_join(group));
        EXPECT_EQ(peak, 3);

        group = NewGroup(Limited(1));
        SpawnChild(group, [&] { return xtc_group_cancel(group); });
        EXPECT_EQ(SpawnChild(group, SleepLong), XTC_E_ABORTED);
        EXPECT_OK(xtc_group_join(group));
    });
}

TEST(Group, JoinsWhatAChildSpawnsAndRefusesAWaitThatCouldNeverEnd) {
    InProcess([] {
        xtc_group_t *group = NewGroup(Limited(2));
        std::vector<int> results;
        bool has_run = false;
        for (int i = 0; i < 2; i++) {
            SpawnChild(group, [&] {
                EXPECT_FAILS(xtc_group_join(group), XTC_E_DEADLK);
                const int rc = SpawnChild(group, [&] { return has_run = true, 0; });
                results.push_back(rc);
                return 0;
            });
        }
        EXPECT_OK(xtc_group_join(group));
        EXPECT_EQ(results, (std::vector<int>{XTC_E_DEADLK, XTC_OK}));
        EXPECT_TRUE(has_run);
    });
}

TEST(Group, AnOutsiderMaySpawnAndCancelButNotJoin) {
    xtc_group_t *group = nullptr;
    EXPECT_FAILS(xtc_group_create(nullptr, &group), XTC_E_INVAL);
    InProcess([&] {
        int slept = 0;
        group = NewGroup();
        Thread([&] {
            EXPECT_OK(SpawnChild(group, [&] { return slept = SleepLong(); }));
            EXPECT_FAILS(xtc_group_join(group), XTC_E_INVAL);
            EXPECT_OK(xtc_group_cancel(group));
        }).Join();
        EXPECT_FAILS(xtc_group_spawn(group, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_group_join(group));
        EXPECT_EQ(slept, XTC_E_ABORTED);
    });
}

// A child that outlasts its cancel, and then reads and writes its owner's stack.
struct Borrowed {
    std::array<int, 256> numbers;
    int *n_intact;
};

int UseLate(void *arg) {
    auto *borrowed = static_cast<Borrowed *>(arg);
    EXPECT_EQ(SleepLong(), XTC_E_ABORTED);
    xtc_mask_enter();
    EXPECT_OK(xtc_proc_sleep(XTC_MS));
    for (int &number : borrowed->numbers) {
        *borrowed->n_intact += number == 42;
        number = -1;
    }
    return 0;
}

// The padding keeps the variable below the calls that a sanitizer makes as a function returns.
__attribute__((noinline)) void Lend(int *n_intact, const Body &then) {
    struct {
        Borrowed borrowed;
        char padding[2048];
    } frame;
    frame.borrowed.numbers.fill(42);
    frame.borrowed.n_intact = n_intact;
    EXPECT_OK(xtc_group_spawn(NewGroup(), UseLate, &frame.borrowed));
    then();
}

TEST(Group, AKilledOwnerOutlastsItsChildrenAndThenRunsItsHooks) {
    const Reports reports;
    int n_intact = 0;
    int seen_by_hook = 0;
    const Body idle = Idle;
    InProcess([&] {
        const Child owner = SpawnParked([&] {
            AtExit([&] { seen_by_hook = n_intact; });
            Lend(&n_intact, idle);
        });
        EXPECT_OK(xtc_exit_pid(owner.pid, 9));
        EXPECT_TRUE(WasKilled(Join(owner), 9));
    });
    EXPECT_EQ(seen_by_hook, 256);
    EXPECT_EQ(reports.Lines(), std::vector<std::string>{});
}

TEST(Group, AMissingJoinIsReportedAndTheDeadFramesStayIntact) {
    const Reports reports;
    int n_intact = 0;
    const Body nothing = [] {};
    InProcess([&] {
        const Child owner =
            SpawnMonitored([&] { Lend(&n_intact, nothing); }, Options().Name("lax"));
        EXPECT_TRUE(EndedCleanly(Join(owner)));
        EXPECT_EQ(n_intact, 256);
        xtc_group_t *group = NewGroup();
        SpawnChild(group, [&] { return NewGroup() == nullptr; });
        EXPECT_OK(xtc_group_join(group));
    });
    EXPECT_EQ(reports.Lines("(lax) returned without joining a group").size(), 1U);
    EXPECT_EQ(reports.Lines("without joining").size(), 2U);
}

int Nest(void *depth) {
    xtc_group_t *group = nullptr;
    int rc = --*static_cast<int *>(depth) == 0 ? SleepLong() : xtc_group_create(nullptr, &group);
    if (group != nullptr) {
        rc = xtc_group_spawn(group, Nest, depth);
        const int joined = xtc_group_join(group);
        rc = rc != XTC_OK ? rc : joined;
    }
    ++*static_cast<int *>(depth);
    return rc;
}

TEST(Group, AKillUnwindsDeeplyNestedGroups) {
    const int levels = kTsan ? 500 : 10000;
    int depth = levels;
    int result = 0;
    InProcess([&] {
        const Child owner = SpawnMonitored([&] {
            xtc_proc_unwind_on_kill(1);
            result = Nest(&depth);
        });
        EXPECT_TRUE(Eventually([&] { return depth == 0; }));
        EXPECT_OK(xtc_exit_pid(owner.pid, 9));
        EXPECT_TRUE(WasKilled(Join(owner), 9));
    });
    EXPECT_EQ(depth, levels);
    EXPECT_EQ(result, XTC_E_ABORTED);
}

// The child ignores its cancel. The supervisor forces the owner's kill, which must reach the child.
TEST(Group, AForcedKillOfTheOwnerIsPassedOn) {
    const Reports reports;
    Simulate(1, [] {
        xtc_supervisor_t *sup = nullptr;
        xtc_child_spec_t spec{};
        spec.fn = [](void *) {
            xtc_group_t *group = NewGroup();
            EXPECT_OK(xtc_group_spawn(
                group, [](void *) { return xtc_mask_enter(), xtc_proc_sleep(XTC_FOREVER); },
                nullptr));
            xtc_group_join(group);
        };
        ASSERT_OK(xtc_sup_start(xtc_loop_current(), nullptr, &spec, 1, &sup));
        EXPECT_OK(xtc_proc_sleep(XTC_SEC));
        EXPECT_OK(xtc_sup_stop(sup));
        EXPECT_OK(xtc_sup_join(sup, kHour));
    });
}

TEST(Group, ChildrenRunInParallelAndThenStayOnTheirLoops) {
    Executor exec(2);
    InProcess(exec, [] {
        std::atomic<int> n_started = 0;
        xtc_group_t *group = NewGroup();
        for (int i = 0; i < 2; i++) {
            SpawnChild(group, [&] {
                const int loop = xtc_exec_loop_id();
                n_started++;
                EXPECT_TRUE(BusyUntil([&] { return n_started == 2; }));
                for (int turn = 0; turn < 100; turn++) {
                    xtc_proc_sleep(turn % 2 * XTC_US);
                    EXPECT_EQ(xtc_exec_loop_id(), loop);
                }
                return DetailOf(xtc_self()).migratable;
            });
        }
        EXPECT_OK(xtc_group_join(group));
    });
}

// Returns the loops on which workers start, each of which waits at once.
std::vector<int> LoopsOfWorkers(int same_loop) {
    xtc_group_opts_t opts{};
    opts.same_loop = same_loop;
    xtc_group_t *group = NewGroup(opts);
    std::vector<int> loops(4, -1);
    std::atomic<size_t> n_started = 0;
    for (int &loop : loops) {
        SpawnChild(group, [&] {
            loop = xtc_exec_loop_id();
            return ++n_started == loops.size() ? xtc_group_cancel(group) : SleepLong();
        });
    }
    EXPECT_OK(xtc_group_join(group));
    return loops;
}

TEST(Group, WorkersThatWaitAtOnceAreSpreadUnlessToldOtherwise) {
    Executor exec(2);
    InProcess(exec, [] {
        // While the system holds one thread up, the other loop is the only one that is free.
        int n_in_a_row = 0;
        EXPECT_TRUE(Eventually([&] {
            const std::vector<int> loops = LoopsOfWorkers(0);
            n_in_a_row = std::set<int>(loops.begin(), loops.end()).size() == 2 ? n_in_a_row + 1 : 0;
            return n_in_a_row == 10;
        }));
        EXPECT_EQ(LoopsOfWorkers(1), std::vector<int>(4, xtc_exec_loop_id()));
    });
}

TEST(Group, TheSeedChoosesTheChildrensLoops) {
    std::set<std::vector<int>> placings;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        Simulate(seed, [&] { placings.insert(LoopsOfWorkers(0)); });
    }
    EXPECT_GT(placings.size(), 4U);
}

TEST(Group, InspectionShowsTheFamilyAndTheJoin) {
    InProcess([] {
        xtc_group_opts_t opts{};
        opts.name = "fetch";
        xtc_group_t *group = NewGroup(opts);
        SpawnChild(group, [group, owner = xtc_self()] {
            const xtc_proc_detail_t own = DetailOf(xtc_self());
            const xtc_proc_detail_t owners = DetailOf(owner);
            EXPECT_EQ(own.parent, owner);
            EXPECT_EQ(own.group, reinterpret_cast<uintptr_t>(group));
            EXPECT_STREQ(own.group_name, "fetch");
            EXPECT_EQ(owners.waits_for, XTC_WAITS_JOIN);
            EXPECT_STREQ(owners.wait_text, "fetch (1 running)");
            EXPECT_EQ(owners.blockers[0], xtc_self());
            EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
            return 0;
        });
        EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_group_join(group));
    });
}

TEST(Group, TheSimulatorNamesADeadlockThroughAChannelAndAJoin) {
    const Reports reports;
    Simulation sim(2, 1);
    const Chan jobs(64, "jobs");
    Spawn(sim.loop(0), [&] {
        xtc_group_opts_t opts{};
        opts.name = "workers";
        xtc_group_t *group = NewGroup(opts);
        SpawnChild(group, [&] { return static_cast<int>(jobs.Take(XTC_FOREVER)); });
        xtc_group_join(group);
    });
    EXPECT_EQ(sim.TryRun(), XTC_E_DEADLK);
    EXPECT_EQ(reports.Lines("(workers) is receiving from channel jobs (0 of 64)").size(), 1U);
    EXPECT_EQ(reports.Lines("is joining group workers (1 running)").size(), 1U);
    sim.Finish();
}

TEST(Group, AFailureCountsBeforeTheChildsHooksRun) {
    InProcess([] {
        const Chan chan(0);
        xtc_group_t *group = NewGroup();
        SpawnChild(group, [&] { return static_cast<int>(chan.Take()); });
        SpawnChild(group, [&] {
            const auto close_and_linger = [](void *arg) {
                EXPECT_OK(xtc_chan_close(static_cast<xtc_chan_t *>(arg)));
                Settle();
                EXPECT_EQ(xtc_proc_killed(nullptr), 0);
            };
            EXPECT_OK(xtc_proc_at_exit(close_and_linger, chan));
            return 5;
        });
        EXPECT_EQ(xtc_group_join(group), 5);
    });
}

TEST(Group, AKilledChildCountsAsReturningTheReason) {
    InProcess([] {
        xtc_group_t *group = NewGroup();
        SpawnChild(group, [] {
            EXPECT_OK(xtc_exit_pid(xtc_self(), 42));
            return SleepLong();
        });
        EXPECT_EQ(xtc_group_join(group), 42);
    });
}

TEST(Group, AnOwnerThatIsKilledInOneJoinCancelsItsOtherGroups) {
    InProcess([] {
        const Chan chan(0);
        int64_t drained = 0;
        const Child owner = SpawnParked([&] {
            SpawnChild(NewGroup(), [&] { return SleepLong() + xtc_chan_close(chan); });
            xtc_group_t *consumers = NewGroup();
            SpawnChild(consumers, [&] {
                EXPECT_OK(xtc_mask_enter());
                drained = chan.Take();
                return 0;
            });
            xtc_group_join(consumers);
        });
        EXPECT_OK(xtc_exit_pid(owner.pid, 9));
        EXPECT_TRUE(WasKilled(Join(owner), 9));
        EXPECT_EQ(drained, XTC_E_CLOSED);
    });
}

TEST(Group, AKilledOwnersLockCoversItsChildrenToTheEnd) {
    const Reports reports;
    InProcess([] {
        const Chan may_end(0);
        xtc_arwlock_t *lock = nullptr;
        EXPECT_OK(xtc_arwlock_create(&lock));
        const Child owner = SpawnParked([&] {
            xtc_group_t *group = NewGroup();
            EXPECT_OK(xtc_arwlock_rdlock(lock, 0));
            SpawnChild(group, [&] {
                EXPECT_OK(xtc_mask_enter());
                return static_cast<int>(may_end.Take());
            });
            xtc_group_join(group);
        });
        EXPECT_OK(xtc_exit_pid(owner.pid, 9));
        Settle();
        EXPECT_EQ(xtc_arwlock_wrlock(lock, 0), XTC_E_AGAIN);
        EXPECT_OK(may_end.Put(0));
        EXPECT_TRUE(WasKilled(Join(owner), 9));
        EXPECT_OK(xtc_arwlock_wrlock(lock, 0));
        EXPECT_OK(xtc_arwlock_unlock(lock));
        xtc_arwlock_destroy(lock);
    });
}

TEST(Group, ADeadlineFailsASpawnOnlyIfTheGroupHasALimit) {
    InProcess([] {
        xtc_group_t *limited = NewGroup(Limited(4));
        xtc_group_t *unlimited = NewGroup();
        EXPECT_OK(xtc_deadline_push(0));
        EXPECT_EQ(SpawnChild(limited, SleepLong), XTC_E_DEADLINE);
        for (int i = 0; i < 3000; i++) {
            ASSERT_EQ(SpawnChild(unlimited, [] { return 0; }), XTC_OK);
        }
        EXPECT_EQ(xtc_group_join(limited), XTC_E_DEADLINE);
        EXPECT_EQ(xtc_group_join(unlimited), XTC_E_DEADLINE);
    });
}

} // namespace
} // namespace xtc_test
