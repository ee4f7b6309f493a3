// What a snapshot says about one process.
#include <atomic>
#include <cstddef>
#include <string>
#include <utility>

#include "inspect/test_support.h"

namespace xtc_test {
namespace {

// The layout and the codes are fixed, for programs that were written to them.
static_assert(
    offsetof(xtc_proc_info_t, run_state) == 8 && offsetof(xtc_proc_info_t, park_reason) == 12 &&
    offsetof(xtc_proc_info_t, alive) == 16 && offsetof(xtc_proc_info_t, kill_pending) == 20 &&
    offsetof(xtc_proc_info_t, mbox_len) == 24 && offsetof(xtc_proc_info_t, mbox_peak) == 32 &&
    offsetof(xtc_proc_info_t, mbox_cap) == 40 && offsetof(xtc_proc_info_t, mbox_saved) == 48 &&
    offsetof(xtc_proc_info_t, mbox_recv_total) == 56 &&
    offsetof(xtc_proc_info_t, mbox_drop_total) == 64 && sizeof(xtc_proc_info_t) == 72);
static_assert(XTC_PROC_SCHEDULED == 0 && XTC_PROC_RUNNING == 1 && XTC_PROC_PARKED == 2 &&
              XTC_PROC_DONE == 3);
static_assert(XTC_PARK_NONE == 0 && XTC_PARK_FD == 1 && XTC_PARK_TIMER == 2 &&
              XTC_PARK_MAILBOX == 3 && XTC_PARK_AIO == 4 && XTC_PARK_BLOCKING == 5 &&
              XTC_PARK_SYNC == 6 && XTC_PARK_LWLOCK == 7 && XTC_PARK_LOCKMGR == 8 &&
              XTC_PARK_FUTURE == 9);

using State = std::pair<int, int>;
constexpr State kScheduled = {XTC_PROC_SCHEDULED, XTC_PARK_NONE};
constexpr State kRunning = {XTC_PROC_RUNNING, XTC_PARK_NONE};

State Parked(xtc_proc_park reason) {
    return {XTC_PROC_PARKED, reason};
}

State StateOf(xtc_pid_t pid) {
    const xtc_proc_info_t info = Info(pid);
    return {info.run_state, info.park_reason};
}

// The state that a process settles in.
State StateIn(const Body &body) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, body);
    loop.RunReady();
    return StateOf(pid);
}

std::string MailOf(xtc_pid_t pid) {
    const xtc_proc_info_t info = Info(pid);
    return "len " + std::to_string(info.mbox_len) + " peak " + std::to_string(info.mbox_peak) +
           " saved " + std::to_string(info.mbox_saved) + " accepted " +
           std::to_string(info.mbox_recv_total) + " refused " +
           std::to_string(info.mbox_drop_total);
}

std::string NameOf(xtc_pid_t pid) {
    char name[XTC_PROC_NAME_MAX + 1] = "unset";
    EXPECT_OK(xtc_proc_name(pid, name, sizeof name));
    return name;
}

int TakeNumber(int wanted, int64_t timeout_ns) {
    void *msg = nullptr;
    const int result = xtc_recv_match(MatchNumber, &wanted, &msg, nullptr, timeout_ns);
    xtc_free(msg);
    return result;
}

TEST(ProcInfo, ANewProcessIsAliveScheduledAndEmpty) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle);
    EXPECT_EQ(Info(pid).pid, pid);
    EXPECT_NE(Info(pid).alive, 0);
    EXPECT_EQ(Info(pid).kill_pending, 0);
    EXPECT_EQ(StateOf(pid), kScheduled);
    EXPECT_EQ(MailOf(pid), "len 0 peak 0 saved 0 accepted 0 refused 0");
}

TEST(ProcInfo, TheCallerIsRunningAndOneThatYieldedIsScheduled) {
    InProcess([] {
        const xtc_pid_t parent = xtc_self();
        EXPECT_EQ(StateOf(parent), kRunning);
        const Child child = SpawnMonitored([parent] { EXPECT_EQ(StateOf(parent), kScheduled); });
        Settle();
        EXPECT_TRUE(EndedCleanly(Join(child)));
        EXPECT_OK(xtc_proc_sleep(1));
        EXPECT_EQ(StateOf(parent), kRunning);
    });
}

TEST(ProcInfo, AProcessThatHogsItsLoopIsSeenRunningFromAnotherThread) {
    std::atomic<bool> started{false};
    std::atomic<bool> seen{false};
    Loop loop;
    const xtc_pid_t hog = Spawn(loop, [&] {
        started = true;
        EXPECT_TRUE(BusyUntil([&] { return seen.load(); }));
    });
    const xtc_pid_t next = Spawn(loop, [] {});
    const Thread runner([&] { loop.Run(); });
    EXPECT_TRUE(BusyUntil([&] { return started.load(); }));
    EXPECT_EQ(StateOf(hog), kRunning);
    EXPECT_EQ(StateOf(next), kScheduled);
    EXPECT_EQ(ListedPids(), (Pids{hog, next}));
    seen = true;
}

TEST(ProcInfo, AMigratedProcessIsRunningOnItsNewLoop) {
    Executor exec(2);
    InProcess(
        exec,
        [] {
            Migrate();
            EXPECT_EQ(StateOf(xtc_self()), kRunning);
        },
        Options().Migratable());
}

TEST(ProcInfo, AReceiveWithNoTimeoutWaitsForTheMailbox) {
    EXPECT_EQ(StateIn([] { Receive(XTC_FOREVER); }), Parked(XTC_PARK_MAILBOX));
    EXPECT_EQ(StateIn([] { TakeNumber(1, XTC_FOREVER); }), Parked(XTC_PARK_MAILBOX));
}

TEST(ProcInfo, HibernationWaitsForTheMailbox) {
    EXPECT_EQ(StateIn([] { xtc_proc_hibernate(DoNothing, nullptr); }), Parked(XTC_PARK_MAILBOX));
}

TEST(ProcInfo, ASleepAndATimedReceiveWaitForATimer) {
    EXPECT_EQ(StateIn([] { xtc_proc_sleep(kHour); }), Parked(XTC_PARK_TIMER));
    EXPECT_EQ(StateIn([] { Receive(kHour); }), Parked(XTC_PARK_TIMER));
    EXPECT_EQ(StateIn([] { TakeNumber(1, kHour); }), Parked(XTC_PARK_TIMER));
}

TEST(ProcInfo, ABlockedSenderWaitsForSyncEvenWithATimeout) {
    for (const int64_t timeout_ns : {XTC_FOREVER, kHour}) {
        const Body overfill = [timeout_ns] {
            const xtc_pid_t full = Spawn(Idle, Options().Capacity(1));
            Send(full, 1);
            xtc_send_wait(full, "", 1, timeout_ns);
        };
        EXPECT_EQ(StateIn(overfill), Parked(XTC_PARK_SYNC));
    }
}

TEST(ProcInfo, AnAwaitWaitsForAFuture) {
    const Body await = [] {
        xtc_await(Async(xtc_loop_current(), [] { xtc_proc_sleep(kHour); }), nullptr);
    };
    EXPECT_EQ(StateIn(await), Parked(XTC_PARK_FUTURE));
}

TEST(ProcInfo, TheReasonFollowsEachWaitAndGoesAtTheWake) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [] {
        Receive(kHour);
        Receive(XTC_FOREVER);
        xtc_proc_sleep(kHour);
    });
    for (const xtc_proc_park reason : {XTC_PARK_TIMER, XTC_PARK_MAILBOX}) {
        loop.RunReady();
        EXPECT_EQ(StateOf(pid), Parked(reason));
        Send(pid, 1);
        EXPECT_EQ(StateOf(pid), kScheduled);
        EXPECT_EQ(Info(pid).mbox_len, 1U);
    }
    loop.RunReady();
    Send(pid, 1);
    EXPECT_EQ(StateOf(pid), Parked(XTC_PARK_TIMER));
}

TEST(ProcInfo, AKillIsPendingUntilItLands) {
    const Reports quiet;
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [] {
        AtExit([] { Receive(); });
        EXPECT_OK(xtc_mask_enter());
        Receive();
        xtc_mask_leave();
    });
    loop.RunReady();
    EXPECT_EQ(Info(pid).kill_pending, 0);
    EXPECT_OK(xtc_exit_pid(pid, 0));
    EXPECT_NE(Info(pid).kill_pending, 0);
    loop.RunReady();
    EXPECT_NE(Info(pid).kill_pending, 0);

    Send(pid, 1);
    loop.RunReady(); // it now waits in its exit hook
    EXPECT_EQ(Info(pid).kill_pending, 0);
    EXPECT_NE(Info(pid).alive, 0);
    Send(pid, 2);
    loop.RunReady();
    EXPECT_FALSE(IsAlive(pid));
}

TEST(ProcInfo, GivesTheCapacity) {
    Loop loop;
    EXPECT_EQ(Info(Spawn(loop, Idle)).mbox_cap, 4096U);
    EXPECT_EQ(Info(Spawn(loop, Idle, Options().Capacity(7))).mbox_cap, 7U);
    EXPECT_EQ(Info(Spawn(loop, Idle, Options().Capacity(XTC_MAILBOX_UNBOUNDED))).mbox_cap,
              XTC_MAILBOX_UNBOUNDED);
}

TEST(ProcInfo, TheCountersFollowABurst) {
    InProcess(
        [] {
            const xtc_pid_t self = xtc_self();
            for (int i = 0; i < 7; i++) {
                EXPECT_EQ(TrySend(self, i), i < 5 ? XTC_OK : XTC_E_AGAIN);
            }
            EXPECT_EQ(MailOf(self), "len 5 peak 5 saved 0 accepted 5 refused 2");
            Receive();
            EXPECT_EQ(MailOf(self), "len 4 peak 5 saved 0 accepted 5 refused 2");
            while (Receive(0) != kNoMessage) {
            }
            Send(self, 1);
            EXPECT_EQ(MailOf(self), "len 1 peak 5 saved 0 accepted 6 refused 2");
        },
        Options().Capacity(5));
}

TEST(ProcInfo, ASendThatGivesUpWaitingIsRefusedOnce) {
    InProcess([] {
        const xtc_pid_t full = Spawn([] { xtc_proc_sleep(kHour); }, Options().Capacity(1));
        Send(full, 1);
        EXPECT_EQ(xtc_send_wait(full, "", 1, XTC_MS), XTC_E_AGAIN);
        EXPECT_EQ(MailOf(full), "len 1 peak 1 saved 0 accepted 1 refused 1");
    });
}

TEST(ProcInfo, ASendThatWaitsAndSucceedsIsNotRefused) {
    InProcess([] {
        const xtc_pid_t slow = Spawn(
            [] {
                Receive();
                xtc_proc_sleep(kHour);
            },
            Options().Capacity(1));
        Send(slow, 1);
        EXPECT_OK(xtc_send_wait(slow, "", 1, kPatience));
        EXPECT_EQ(MailOf(slow), "len 1 peak 1 saved 0 accepted 2 refused 0");
    });
}

TEST(ProcInfo, SavedMessagesAreThosePassedOverAndStillUnread) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        for (int i = 1; i <= 6; i++) {
            Send(self, i);
        }
        EXPECT_OK(TakeNumber(4, 0));
        EXPECT_EQ(MailOf(self), "len 5 peak 6 saved 3 accepted 6 refused 0");
        EXPECT_EQ(Receive(), 1);
        EXPECT_EQ(MailOf(self), "len 4 peak 6 saved 2 accepted 6 refused 0");
        EXPECT_OK(TakeNumber(2, 0));
        EXPECT_EQ(MailOf(self), "len 3 peak 6 saved 1 accepted 6 refused 0");
        EXPECT_EQ(TakeNumber(9, 0), XTC_E_AGAIN);
        Send(self, 7);
        EXPECT_EQ(MailOf(self), "len 4 peak 6 saved 3 accepted 7 refused 0");
        while (Receive(0) != kNoMessage) {
        }
        Send(self, 8);
        EXPECT_EQ(MailOf(self), "len 1 peak 6 saved 0 accepted 8 refused 0");
    });
}

TEST(ProcInfo, AParkedSelectiveReceiverShowsWhatItPassedOver) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle);
    for (int i = 0; i < 3; i++) {
        loop.RunReady();
        Send(pid, i);
    }
    loop.RunReady();
    EXPECT_EQ(MailOf(pid), "len 3 peak 3 saved 3 accepted 3 refused 0");
}

TEST(ProcInfo, ADownCountsAndMayPassTheCapacity) {
    InProcess(
        [] {
            Send(xtc_self(), 1);
            SpawnMonitored([] {});
            Settle();
            EXPECT_EQ(MailOf(xtc_self()), "len 2 peak 2 saved 0 accepted 2 refused 0");
        },
        Options().Capacity(1));
}

TEST(ProcInfo, AProcessInheritsNothingFromThoseBeforeIt) {
    const Reports quiet;
    InProcess([] {
        for (int round = 0; round < 200; round++) {
            const Child child = SpawnMonitored(
                Idle, Options().Capacity(1).Name(round % 2 == 0 ? "named" : nullptr));
            EXPECT_EQ(MailOf(child.pid), "len 0 peak 0 saved 0 accepted 0 refused 0");
            EXPECT_EQ(StateOf(child.pid), kScheduled);
            EXPECT_EQ(Info(child.pid).kill_pending, 0);
            EXPECT_EQ(NameOf(child.pid), round % 2 == 0 ? "named" : "");
            Send(child.pid, 1);
            EXPECT_EQ(TrySend(child.pid, 2), XTC_E_AGAIN);
            Settle();
            EXPECT_OK(xtc_exit_pid(child.pid, 1));
            ASSERT_TRUE(WasKilled(Join(child), 1));
        }
    });
}

TEST(ProcInfo, OnlyALiveProcessIsFound) {
    xtc_proc_info_t info{};
    char name[8] = "unset";
    Loop loop;
    const xtc_pid_t ended = Spawn(loop, [] {});
    loop.RunReady();
    const xtc_pid_t live = Spawn(loop, Idle);
    const auto task = reinterpret_cast<xtc_pid_t>(Async(loop, [] {}));
    for (const xtc_pid_t pid :
         {XTC_PID_NONE, ended, task, live + 1, live ^ UINT64_C(1) << 48, UINT64_MAX}) {
        SCOPED_TRACE(pid);
        EXPECT_FAILS(xtc_proc_info(pid, &info), XTC_E_NOTFOUND);
        EXPECT_FAILS(xtc_proc_name(pid, name, sizeof name), XTC_E_NOTFOUND);
    }
    loop.Finish();
    EXPECT_FAILS(xtc_proc_info(live, &info), XTC_E_NOTFOUND);
}

TEST(ProcInfo, TheOutputIsRequired) {
    char name[1];
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle);
    EXPECT_FAILS(xtc_proc_info(pid, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_proc_info(XTC_PID_NONE, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_proc_name(pid, nullptr, 8), XTC_E_INVAL);
    EXPECT_FAILS(xtc_proc_name(pid, name, 0), XTC_E_INVAL);
}

TEST(ProcName, ComesBackAsGivenAtEveryLength) {
    Loop loop;
    for (size_t length = 0; length <= XTC_PROC_NAME_MAX; length++) {
        const std::string name(length, static_cast<char>(length));
        EXPECT_EQ(NameOf(Spawn(loop, Idle, Options().Name(name.c_str()))), name);
    }
}

TEST(ProcName, IsCutToTheBuffer) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle, Options().Name("abcd"));
    char name[8] = "-------";
    EXPECT_FAILS(xtc_proc_name(pid, name, 4), XTC_E_RANGE);
    EXPECT_EQ(std::string(name, 5), std::string("abc\0-", 5));
    EXPECT_OK(xtc_proc_name(pid, name, 5));
    EXPECT_STREQ(name, "abcd");
}

TEST(ProcName, FollowsARename) {
    InProcess([] {
        for (const std::string &name : {std::string(200, 'l'), std::string("short")}) {
            EXPECT_OK(xtc_proc_set_name(name.c_str()));
            EXPECT_EQ(NameOf(xtc_self()), name);
        }
        EXPECT_OK(xtc_proc_set_name(nullptr));
        EXPECT_EQ(NameOf(xtc_self()), "");
    });
}

} // namespace
} // namespace xtc_test
