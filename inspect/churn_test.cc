// Snapshots taken while other threads change what they describe.
#include <algorithm>
#include <atomic>
#include <string>

#include "inspect/test_support.h"

namespace xtc_test {
namespace {

// Calls `check` from two plain threads, again and again, for as long as `work` runs.
void CheckDuring(const Body &check, const Body &work) {
    std::atomic<bool> done{false};
    std::atomic<int> n_started{0};
    const Body checker = [&] {
        n_started++;
        do {
            check();
            Spin(500); // the locks are not fair, so leave the loops a gap
        } while (!done && !testing::Test::HasFailure());
    };
    const Thread first(checker);
    const Thread second(checker);
    EXPECT_TRUE(BusyUntil([&] { return n_started == 2; }));
    work();
    done = true;
}

// What holds of any snapshot of a process that gets no signals.
void ExpectCoherent(const xtc_proc_info_t &info) {
    EXPECT_NE(info.alive, 0);
    EXPECT_GE(info.run_state, XTC_PROC_SCHEDULED);
    EXPECT_LE(info.run_state, XTC_PROC_DONE);
    EXPECT_EQ(info.run_state == XTC_PROC_PARKED, info.park_reason != XTC_PARK_NONE);
    EXPECT_LE(info.mbox_saved, info.mbox_len);
    EXPECT_LE(info.mbox_len, info.mbox_peak);
    EXPECT_LE(info.mbox_peak, info.mbox_cap);
    EXPECT_LE(info.mbox_peak, info.mbox_recv_total);
}

// Each runner spawns the next on some loop and then exits, so one is always alive. A walk that
// took the loops one after another would miss a runner that moved to a loop it had passed.
struct Relay {
    xtc_exec_t *exec;
    Random random;
    int n_legs_left;

    static void Run(void *arg) {
        auto *relay = static_cast<Relay *>(arg);
        if (relay->n_legs_left-- == 0) {
            EXPECT_OK(xtc_exec_stop(relay->exec));
            Idle();
        }
        xtc_loop_t *next = xtc_exec_loop(relay->exec, relay->random.Below(2));
        EXPECT_OK(xtc_proc_spawn(next, Run, relay, nullptr, nullptr));
    }
};

// The bystanders, which are as many on each loop, stretch the walk.
void WatchRelay(size_t n_bystanders) {
    for (const uint64_t seed : Seeds(3)) {
        SCOPED_TRACE(seed);
        Executor exec(2);
        Relay relay = {exec, Random(seed), Scaled(20000)};
        for (size_t i = 0; i < 2 * n_bystanders; i++) {
            ASSERT_OK(xtc_proc_spawn(exec.loop(i % 2), ParkForever, nullptr, nullptr, nullptr));
        }
        ASSERT_OK(xtc_proc_spawn(exec.loop(0), Relay::Run, &relay, nullptr, nullptr));
        const Body check = [&] {
            const Pids pids = ListedPids();
            EXPECT_GT(pids.size(), 2 * n_bystanders);
            EXPECT_EQ(std::adjacent_find(pids.begin(), pids.end()), pids.end());
        };
        CheckDuring(check, [&] { exec.Run(); });
        EXPECT_EQ(relay.n_legs_left, -1);
    }
}

TEST(Churn, ARelayAcrossLoopsIsNeverSeenEmpty) {
    WatchRelay(100);
}

TEST(Churn, NorIsItWhenTheLoopsAreCopiedInSlices) {
    WatchRelay(600);
}

// Each process spawns its successor just before it ends, so the list of a loop turns over during a
// walk. A snapshot of one moment has each of them once, but for the one that is being replaced.
TEST(Churn, AProcessThatEndsDuringASlicedWalkIsLeftOut) {
    constexpr size_t kAlive = 700;
    static int n_left;
    static const xtc_proc_fn replace_self = [](void *) {
        if (n_left-- <= 0) {
            EXPECT_OK(xtc_loop_stop(xtc_loop_current()));
            Idle();
        }
        EXPECT_OK(xtc_proc_spawn(xtc_loop_current(), replace_self, nullptr, nullptr, nullptr));
    };
    n_left = Scaled(300000);
    Loop loop;
    for (size_t i = 0; i < kAlive; i++) {
        ASSERT_OK(xtc_proc_spawn(loop, replace_self, nullptr, nullptr, nullptr));
    }
    const Body check = [&] {
        const Pids pids = ListedPids();
        EXPECT_GE(pids.size(), kAlive);
        EXPECT_LE(pids.size(), kAlive + 1);
        EXPECT_EQ(std::adjacent_find(pids.begin(), pids.end()), pids.end());
    };
    CheckDuring(check, [&] { loop.Run(); });
}

TEST(Churn, AMigratingProcessIsListedExactlyOnce) {
    std::atomic<int> n_busy{8};
    Executor exec(2);
    Pids pids;
    for (int i = 0; i < 8; i++) {
        const Body wander = [&] {
            for (int turn = 0; turn < Scaled(2000); turn++) {
                EXPECT_OK(xtc_proc_sleep(turn % 64 == 0 ? 1 : 0));
            }
            if (--n_busy == 0) {
                EXPECT_OK(xtc_exec_stop(exec));
            }
            Idle();
        };
        pids.insert(Spawn(exec.loop(0), wander, Options().Migratable()));
    }
    CheckDuring([&] { EXPECT_EQ(ListedPids(), pids); }, [&] { exec.Run(); });
}

// Takes the numbers from 0 up, each odd one before the even one that precedes it.
void ReceiveOutOfOrder(int count) {
    for (int i = 0; i < count; i++) {
        int wanted = i ^ 1;
        void *msg = nullptr;
        ASSERT_OK(xtc_recv_match(MatchNumber, &wanted, &msg, nullptr, i % 3 ? kPatience : -1));
        xtc_free(msg);
    }
}

TEST(Churn, MailboxCountersStayCoherentUnderTraffic) {
    const int count = 2 * Scaled(10000);
    Executor exec(2);
    const Body receive = [&] {
        ReceiveOutOfOrder(count);
        EXPECT_OK(xtc_exec_stop(exec));
        Idle();
    };
    const xtc_pid_t receiver = Spawn(exec.loop(0), receive, Options().Capacity(64));
    Spawn(exec.loop(1), [&] {
        for (int i = 0; i < count; i++) {
            ASSERT_OK(xtc_send_wait(receiver, &i, sizeof i, kPatience));
        }
    });
    const Body check = [&] {
        const xtc_proc_info_t earlier = Info(receiver);
        for (const xtc_proc_info_t &info : Procs()) {
            ExpectCoherent(info);
        }
        const xtc_proc_info_t later = Info(receiver);
        EXPECT_GE(later.mbox_peak, earlier.mbox_peak);
        EXPECT_GE(later.mbox_recv_total - later.mbox_len,
                  earlier.mbox_recv_total - earlier.mbox_len);
    };
    CheckDuring(check, [&] { exec.Run(); });
    EXPECT_EQ(Info(receiver).mbox_recv_total, static_cast<uint64_t>(count));
    EXPECT_EQ(Info(receiver).mbox_len, 0U);
}

// A process of capacity n is named by n copies of one letter, so a snapshot that mixed it up with
// the slot's next holder would show.
void SpawnAndEndNamed(uint64_t seed) {
    Random random(seed);
    for (int round = 0; round < Scaled(5000); round++) {
        const std::string name(1 + random.Below(80), 'a');
        const Options options = Options().Name(name.c_str()).Capacity(name.size());
        const xtc_proc_fn rename = [](void *) {
            EXPECT_OK(xtc_proc_set_name(std::string(Info(xtc_self()).mbox_cap, 'b').c_str()));
            Receive();
        };
        Child child;
        ASSERT_OK(xtc_proc_spawn_monitor(xtc_loop_current(), rename, nullptr, &options, &child.pid,
                                         &child.ref));
        xtc_yield();
        EXPECT_OK(random.OneIn(2) ? xtc_exit_pid(child.pid, 0) : TrySend(child.pid, 1));
        ASSERT_EQ(Join(child).pid, child.pid);
    }
}

int CheckAgainstItsName(const xtc_proc_info_t &listed) {
    char name[XTC_PROC_NAME_MAX + 1];
    xtc_proc_info_t info{};
    ExpectCoherent(listed);
    const int named = xtc_proc_name(listed.pid, name, sizeof name);
    const int found = xtc_proc_info(listed.pid, &info);
    if (named == XTC_OK && listed.mbox_cap != XTC_MAILBOX_DEFAULT_CAP) {
        EXPECT_EQ(name, std::string(listed.mbox_cap, name[0]));
    }
    if (found == XTC_OK) {
        EXPECT_EQ(named, XTC_OK);
        EXPECT_EQ(info.pid, listed.pid);
        EXPECT_EQ(info.mbox_cap, listed.mbox_cap);
    } else {
        EXPECT_EQ(found, XTC_E_NOTFOUND);
    }
    return 0;
}

TEST(Churn, APidGivesItsOwnProcessOrNothing) {
    for (const uint64_t seed : Seeds(2)) {
        SCOPED_TRACE(seed);
        Executor exec(2);
        for (int index = 0; index < 2; index++) {
            Spawn(exec.loop(index), [=] { SpawnAndEndNamed(2 * seed + index); });
        }
        CheckDuring([] { EXPECT_GE(WalkProcs(CheckAgainstItsName), 0); }, [&] { exec.Run(); });
    }
}

TEST(Churn, LoopsComeAndGoWhole) {
    const Loop lasting;
    const Body check = [] {
        const std::vector<xtc_loop_info_t> loops = Loops();
        EXPECT_TRUE(loops.size() == 1 || loops.size() == 4) << loops.size();
        for (const xtc_loop_info_t &info : loops) {
            EXPECT_TRUE(info.n_procs == 0 || info.n_procs == 1) << info.n_procs;
            EXPECT_EQ(info.n_alive, info.n_procs);
        }
        EXPECT_LE(Procs().size(), 3U);
        xtc_runtime_info_t runtime{};
        EXPECT_OK(xtc_runtime_info(&runtime));
        EXPECT_TRUE(runtime.n_loops == 1 || runtime.n_loops == 4) << runtime.n_loops;
    };
    CheckDuring(check, [] {
        for (int round = 0; round < Scaled(1000); round++) {
            Executor exec(3);
            for (int index = 0; index < 3; index++) {
                EXPECT_OK(xtc_proc_spawn(exec.loop(index), DoNothing, nullptr, nullptr, nullptr));
            }
            if (round % 10 == 0) {
                exec.Run();
            }
        }
    });
}

} // namespace
} // namespace xtc_test
