// What a snapshot says about a loop.
#include <atomic>
#include <cstddef>
#include <utility>

#include "inspect/test_support.h"

namespace xtc_test {
namespace {

static_assert(offsetof(xtc_loop_info_t, n_procs) == 4 && offsetof(xtc_loop_info_t, n_alive) == 8 &&
              offsetof(xtc_loop_info_t, tasks_run) == 16 &&
              offsetof(xtc_loop_info_t, steals) == 24 && sizeof(xtc_loop_info_t) == 32);

xtc_loop_info_t LoopWithId(int loop_id) {
    for (const xtc_loop_info_t &info : Loops()) {
        if (info.loop_id == loop_id) {
            return info;
        }
    }
    ADD_FAILURE() << "no loop has the id " << loop_id;
    return {};
}

std::multiset<int> LoopIds() {
    std::multiset<int> ids;
    for (const xtc_loop_info_t &info : Loops()) {
        ids.insert(info.loop_id);
    }
    return ids;
}

// Processes, then tasks of all kinds.
std::pair<int, int> Population(int loop_id) {
    const xtc_loop_info_t info = LoopWithId(loop_id);
    return {info.n_procs, info.n_alive};
}

TEST(LoopInfo, ListsEachLoopFromInitToFini) {
    Loop first;
    Executor three(3);
    const Loop second;
    const Executor one(1);
    EXPECT_EQ(LoopIds(), (std::multiset<int>{0, 0, 1, 1, 2, 3}));
    three.Finish();
    first.Finish();
    EXPECT_EQ(LoopIds(), (std::multiset<int>{0, 1}));
}

TEST(LoopInfo, ANewLoopHasNoHistory) {
    for (int round = 0; round < 3; round++) {
        Loop loop;
        EXPECT_EQ(Population(0), std::pair(0, 0));
        EXPECT_EQ(LoopWithId(0).tasks_run, 0U);
        EXPECT_EQ(LoopWithId(0).steals, 0U);
        Spawn(loop, Idle);
        loop.RunReady();
    }
}

TEST(LoopInfo, CountsProcessesAndAllTasksButNotTimers) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [] { Receive(); });
    Spawn(loop, Idle, Options().Daemon());
    Async(loop, [] { xtc_proc_sleep(kHour); });
    Async(loop, [] {});
    SpawnTask(loop, [](xtc_task_t *) { return XTC_TASK_PENDING; });
    SpawnTask(loop, [](xtc_task_t *) { return XTC_TASK_DONE; });
    SetTimer(loop, kHour, [] {});
    EXPECT_EQ(Population(0), std::pair(2, 6));
    loop.RunReady(); // a finished fiber is not alive, though its result is kept
    EXPECT_EQ(Population(0), std::pair(2, 4));
    Send(pid, 1);
    loop.RunReady();
    EXPECT_EQ(Population(0), std::pair(1, 3));
}

TEST(LoopInfo, TheIdIsThatOfItsProcessesPids) {
    const Executor exec(3);
    for (int index = 0; index < 3; index++) {
        for (int i = 0; i <= index; i++) {
            EXPECT_EQ(Spawn(exec.loop(index), Idle) >> 48, index + 1U);
        }
    }
    for (int loop_id = 1; loop_id <= 3; loop_id++) {
        EXPECT_EQ(Population(loop_id), std::pair(loop_id, loop_id));
    }
}

TEST(LoopInfo, CountsEachTurnOfAStacklessTask) {
    int n_calls = 0;
    Loop loop;
    SpawnTask(loop, [&](xtc_task_t *) { return ++n_calls < 7 ? XTC_TASK_RESCHED : XTC_TASK_DONE; });
    loop.Run();
    EXPECT_EQ(LoopWithId(0).tasks_run, 7U);
}

TEST(LoopInfo, CountsEachTurnOfAProcess) {
    Loop loop;
    for (int i = 0; i < 2; i++) {
        Spawn(loop, [] {
            for (int turn = 1; turn < 10; turn++) {
                xtc_yield();
            }
        });
    }
    loop.Run();
    EXPECT_EQ(LoopWithId(0).tasks_run, 20U);
    const xtc_pid_t pid = Spawn(loop, [] { Receive(); });
    loop.RunReady();
    Send(pid, 1);
    loop.Run();
    EXPECT_EQ(LoopWithId(0).tasks_run, 22U);
    EXPECT_EQ(LoopWithId(0).steals, 0U);
}

TEST(LoopInfo, AStolenProcessCountsForTheThiefAndStaysHomedWhereItWasSpawned) {
    std::atomic<bool> checked{false};
    Executor exec(2);
    InProcess(exec, [&] {
        const Body check = [&] {
            EXPECT_EQ(xtc_exec_loop_id(), 1);
            EXPECT_EQ(Population(1), std::pair(2, 2));
            EXPECT_EQ(Population(2), std::pair(0, 0));
            EXPECT_EQ(LoopWithId(1).steals, 0U);
            EXPECT_EQ(LoopWithId(2).steals, 1U);
            EXPECT_EQ(LoopWithId(2).tasks_run, 1U);
            checked = true;
        };
        Spawn(check, Options().Migratable());
        EXPECT_TRUE(BusyUntil([&] { return checked.load(); }));
    });
}

} // namespace
} // namespace xtc_test
