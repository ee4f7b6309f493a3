// Starting processes: options, names and pids.
#include <array>
#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

std::string NameOf(xtc_pid_t pid) {
    std::array<char, XTC_PROC_NAME_MAX + 1> name{};
    EXPECT_OK(xtc_proc_name(pid, name.data(), name.size()));
    return name.data();
}

// Expects one message: its own pid.
void ExpectOwnPid(void *answered) {
    xtc_pid_t addressee = XTC_PID_NONE;
    size_t size = 0;
    EXPECT_OK(xtc_recv_into(&addressee, sizeof addressee, &size, XTC_FOREVER));
    EXPECT_EQ(addressee, xtc_self());
    ++*static_cast<std::atomic<int> *>(answered);
}

TEST(Spawn, RefusesBadArguments) {
    InProcess([] {
        xtc_loop_t *loop = xtc_loop_current();
        EXPECT_FAILS(xtc_proc_spawn(nullptr, DoNothing, nullptr, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_spawn(loop, nullptr, nullptr, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_spawn_link(loop, nullptr, nullptr, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_spawn_monitor(nullptr, DoNothing, nullptr, nullptr, nullptr, nullptr),
                     XTC_E_INVAL);
        for (const size_t size : {XTC_STACK_MIN - 1, XTC_STACK_MAX + 1, SIZE_MAX}) {
            const Options options = Options().Stack(size);
            EXPECT_FAILS(xtc_proc_spawn(loop, DoNothing, nullptr, &options, nullptr), XTC_E_RANGE);
        }
    });
}

TEST(Spawn, CallsAboutTheCallerFailOutsideAProcess) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle, Options().Daemon());
    const Body check = [&] {
        void *msg = nullptr;
        size_t size = 0;
        xtc_msg_t full{};
        EXPECT_EQ(xtc_self(), XTC_PID_NONE);
        EXPECT_EQ(xtc_proc_killed(nullptr), 0);
        EXPECT_FAILS(xtc_proc_spawn_link(loop, DoNothing, nullptr, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_spawn_monitor(loop, DoNothing, nullptr, nullptr, nullptr, nullptr),
                     XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_set_name("name"), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv(&msg, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_match(MatchNothing, nullptr, &msg, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_into(&full, sizeof full, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_ex(&full, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exit_self(0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_mask_enter(), XTC_E_INVAL);
        EXPECT_FAILS(xtc_mask_leave(), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_unwind_on_kill(1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_at_exit(DoNothing, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_link(pid), XTC_E_INVAL);
        EXPECT_FAILS(xtc_unlink(pid), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_trap_exit(1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_monitor(pid, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_demonitor(1), XTC_E_INVAL);
    };
    check();
    xtc_timer_t *timer = SetTimer(loop, 0, check);
    xtc_task_t *fiber = Async(loop, check);
    loop.Run();
    EXPECT_EQ(xtc_timer_try_cancel(timer), XTC_E_NOTFOUND);
    EXPECT_OK(xtc_await(fiber, nullptr));
}

TEST(Spawn, NullAndZeroedOptionsGiveTheDefaults) {
    Loop loop;
    const xtc_proc_opts_t zeroed{};
    for (const xtc_proc_opts_t *options : {&zeroed, static_cast<decltype(&zeroed)>(nullptr)}) {
        xtc_pid_t pid = XTC_PID_NONE;
        xtc_proc_info_t info{};
        ASSERT_OK(xtc_proc_spawn(loop, ParkForever, nullptr, options, &pid));
        ASSERT_OK(xtc_proc_info(pid, &info));
        EXPECT_EQ(info.mbox_cap, XTC_MAILBOX_DEFAULT_CAP);
        EXPECT_EQ(NameOf(pid), "");
    }
}

TEST(Spawn, GivesTheStackThatWasAskedFor) {
    constexpr size_t kNeeded = size_t{1000} << 10;
    InProcess([&] { EXPECT_EQ(UseStack(kNeeded), kNeeded); }, Options().Stack(size_t{1} << 20));
}

TEST(Spawn, NeitherASpawnNorASendLetsAnotherRun) {
    InProcess([] {
        int turns = 0;
        const Body count = [&] {
            for (;;) {
                turns++;
                Receive(XTC_FOREVER);
            }
        };
        const Child counter = SpawnMonitored(count);
        Settle();
        for (int i = 0; i < 500; i++) {
            Send(counter.pid, i);
            Spawn([] {});
        }
        EXPECT_OK(xtc_exit_pid(counter.pid, 0));
        EXPECT_EQ(turns, 1);
        EXPECT_TRUE(WasKilled(Join(counter), 0));
    });
}

TEST(Spawn, OntoARunningLoopTheChildIsCompleteBeforeItRuns) {
    std::vector<xtc_pid_t> pids(Scaled(10000));
    const xtc_proc_fn check = [](void *own_pid) {
        xtc_proc_info_t info{};
        EXPECT_EQ(*static_cast<xtc_pid_t *>(own_pid), xtc_self());
        EXPECT_OK(xtc_proc_info(xtc_self(), &info));
        EXPECT_EQ(info.mbox_cap, 7U);
        EXPECT_EQ(NameOf(xtc_self()), "newborn");
    };
    const Options options = Options().Name("newborn").Capacity(7);
    Executor exec(2);
    InProcess(exec, [&] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        for (size_t i = 0; i < pids.size(); i++) {
            xtc_pid_t *out = &pids[i];
            ASSERT_OK(i % 2 == 0 ? xtc_proc_spawn_link(exec.loop(1), check, out, &options, out)
                                 : xtc_proc_spawn_monitor(exec.loop(1), check, out, &options, out,
                                                          nullptr));
            const xtc_down_info_t signal = ReceiveSignal();
            ASSERT_EQ(signal.pid, *out);
            ASSERT_TRUE(EndedCleanly(signal));
        }
    });
}

TEST(Name, IsCopiedAndMayBeChangedOrRemoved) {
    Loop loop;
    std::string name = "first";
    const Body rename = [&] {
        EXPECT_OK(xtc_proc_set_name(name.c_str()));
        Receive();
        EXPECT_OK(xtc_proc_set_name(nullptr));
        Idle();
    };
    const xtc_pid_t pid = Spawn(loop, rename, Options().Name(name.c_str()));
    name.assign(100, 'x');
    EXPECT_EQ(NameOf(pid), "first");
    loop.RunReady();
    name.assign(100, 'y');
    EXPECT_EQ(NameOf(pid), std::string(100, 'x'));
    Send(pid, 1);
    loop.RunReady();
    EXPECT_EQ(NameOf(pid), "");
}

TEST(Name, HasEveryLengthUpToTheLimit) {
    const std::string too_long(XTC_PROC_NAME_MAX + 1, 'n');
    InProcess([&] {
        for (size_t length = 0; length <= XTC_PROC_NAME_MAX; length++) {
            const std::string name = too_long.substr(0, length);
            EXPECT_EQ(NameOf(Spawn([] {}, Options().Name(name.c_str()))), name);
            EXPECT_OK(xtc_proc_set_name(name.c_str()));
            EXPECT_EQ(NameOf(xtc_self()), name);
        }
        const Options options = Options().Name(too_long.c_str());
        EXPECT_FAILS(xtc_proc_spawn(xtc_loop_current(), DoNothing, nullptr, &options, nullptr),
                     XTC_E_RANGE);
        EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(XTC_PROC_NAME_MAX)));
        EXPECT_FAILS(xtc_proc_set_name(too_long.c_str()), XTC_E_RANGE);
        EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(XTC_PROC_NAME_MAX)));
        EXPECT_EQ(NameOf(xtc_self()), too_long.substr(1));
    });
}

TEST(Pid, CarriesTheLoopOfItsSpawn) {
    const Loop loop;
    const Executor exec(3);
    const xtc_pid_t standalone = Spawn(loop, Idle);
    EXPECT_EQ(standalone >> 48, 0U);
    for (int i = 0; i < 3; i++) {
        const xtc_pid_t pid = Spawn(exec.loop(i), Idle, Options().Migratable());
        EXPECT_EQ(pid >> 48, static_cast<uint64_t>(i + 1));
        EXPECT_FALSE(xtc_pid_eq(pid, standalone));
    }
    EXPECT_TRUE(xtc_pid_eq(standalone, standalone));
    EXPECT_FALSE(xtc_pid_is_none(standalone));
    EXPECT_TRUE(xtc_pid_is_none(XTC_PID_NONE));
}

TEST(Pid, OneThatWasNeverIssuedReachesNobody) {
    const Loop loop;
    const xtc_pid_t real = Spawn(loop, Idle);
    std::vector<xtc_pid_t> forged = {XTC_PID_NONE, UINT64_MAX};
    for (int bit = 0; bit < 64; bit++) {
        forged.push_back(real ^ (uint64_t{1} << bit));
    }
    for (const xtc_pid_t pid : forged) {
        EXPECT_FAILS(xtc_send(pid, "x", 1), XTC_E_INVAL) << std::hex << pid;
        EXPECT_FAILS(xtc_exit_pid(pid, 1), XTC_E_INVAL) << std::hex << pid;
    }
}

TEST(Pid, ReachesItsOwnProcessAmongMoreThanSixteenBitsOfThem) {
    std::vector<xtc_pid_t> pids(Scaled(70000));
    std::atomic<int> answered{0};
    Loop loop;
    for (xtc_pid_t &pid : pids) {
        ASSERT_OK(xtc_proc_spawn(loop, ExpectOwnPid, &answered, nullptr, &pid));
    }
    for (const xtc_pid_t pid : pids) {
        ASSERT_OK(xtc_send(pid, &pid, sizeof pid));
    }
    loop.Run();
    EXPECT_EQ(answered, static_cast<int>(pids.size()));
}

TEST(Pid, IsUniqueAcrossLoopsAndExecutorsPastAndPresent) {
    std::set<xtc_pid_t> past;
    std::atomic<int> answered{0};
    for (int era = 0; era < 3; era++) {
        std::array<Loop, 2> loops;
        Executor first(1);
        Executor second(1);
        std::vector<xtc_pid_t> present;
        for (xtc_loop_t *loop :
             std::array<xtc_loop_t *, 4>{loops[0], loops[1], first.loop(0), second.loop(0)}) {
            for (int i = 0; i < 20; i++) {
                ASSERT_OK(xtc_proc_spawn(loop, ExpectOwnPid, &answered, nullptr,
                                         &present.emplace_back()));
            }
        }
        for (const xtc_pid_t pid : past) {
            EXPECT_FAILS(xtc_send(pid, &pid, sizeof pid), XTC_E_INVAL);
        }
        for (const xtc_pid_t pid : present) {
            EXPECT_TRUE(past.insert(pid).second);
            EXPECT_OK(xtc_send(pid, &pid, sizeof pid));
        }
        loops[0].Run();
        loops[1].Run();
        first.Run();
        second.Run();
    }
    EXPECT_EQ(answered, 3 * 4 * 20);
}

TEST(Pid, IsNotReusedWhenItsSlotRunsOutOfGenerations) {
    xtc__task_limit_generations(3);
    std::vector<xtc_pid_t> past;
    std::atomic<int> answered{0};
    Loop loop;
    for (int round = 0; round < 300 && !HasFailure(); round++) {
        xtc_pid_t pid = XTC_PID_NONE;
        EXPECT_OK(xtc_proc_spawn(loop, ExpectOwnPid, &answered, nullptr, &pid));
        for (const xtc_pid_t stale : past) {
            EXPECT_EQ(xtc_send(stale, &stale, sizeof stale), XTC_E_INVAL);
        }
        EXPECT_OK(xtc_send(pid, &pid, sizeof pid));
        loop.Run();
        past.push_back(pid);
    }
    xtc__task_limit_generations(0);
    EXPECT_EQ(answered, 300);
}

TEST(Daemon, NeitherItsTicksNorItsYieldsKeepARunGoing) {
    Loop loop;
    Spawn(
        loop,
        [] {
            EXPECT_OK(xtc_send_after(xtc_self(), "", 0, kHour, nullptr));
            for (;;) {
                xtc_yield();
            }
        },
        Options().Daemon());
    loop.Run();
    EXPECT_EQ(xtc_loop_run_once(loop, 0), XTC_E_NOTFOUND);
}

} // namespace
} // namespace xtc_test
