// The memory cap as processes meet it, and the text of the last error.
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int64_t kStack = int64_t{256} << 10;

class MemoryCap : public testing::Test {
  protected:
    void TearDown() override { EXPECT_OK(xtc_mem_set_cap(0)); }

    static void LeaveNoRoom() { EXPECT_OK(xtc_mem_set_cap(1)); }
};

TEST_F(MemoryCap, ASpawnIsChargedItsWholeStackAndItsFirstRunCannotFail) {
    int ran = 0;
    Body count = [&] { ran++; };
    Loop loop;
    const int64_t cap = MemoryUsed() + 10 * kStack + kStack / 2;
    EXPECT_OK(xtc_mem_set_cap(cap));
    int spawned = 0;
    while (spawned < 20 && xtc_proc_spawn(loop, Call, &count, nullptr, nullptr) == XTC_OK) {
        spawned++;
    }
    EXPECT_GE(spawned, 9);
    EXPECT_LE(spawned, 10);
    EXPECT_FAILS(xtc_proc_spawn(loop, Call, &count, nullptr, nullptr), XTC_E_NOMEM);
    EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(cap)));
    EXPECT_EQ(xtc_last_errno(), 0);
    EXPECT_FAILS(xtc_async(loop, ReturnArgument, nullptr, nullptr), XTC_E_NOMEM);
    EXPECT_LE(MemoryUsed(), cap);

    LeaveNoRoom();
    loop.Run();
    EXPECT_EQ(ran, spawned);
    EXPECT_OK(xtc_mem_set_cap(cap));
    EXPECT_OK(xtc_proc_spawn(loop, Call, &count, nullptr, nullptr));
}

TEST_F(MemoryCap, MessagesAndTimersFailPastItAndSayWhy) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        LeaveNoRoom();
        EXPECT_FAILS(xtc_send(self, "x", 1), XTC_E_NOMEM);
        EXPECT_FAILS(xtc_send_wait(self, "x", 1, XTC_FOREVER), XTC_E_NOMEM);
        EXPECT_FAILS(xtc_send_after(self, "x", 1, 0, nullptr), XTC_E_NOMEM);
        EXPECT_FAILS(xtc_timer_set(xtc_loop_current(), 0, DoNothing, nullptr, nullptr),
                     XTC_E_NOMEM);
        EXPECT_EQ(Receive(XTC_MS), kNoMessage);
        EXPECT_OK(xtc_proc_sleep(XTC_US));
        EXPECT_OK(xtc_mem_set_cap(0));
        Send(self, 1);
        EXPECT_EQ(Receive(0), 1);
    });
}

TEST_F(MemoryCap, ASpawnThatFailsAtAnyStepLeavesNothingBehind) {
    const std::string name(XTC_PROC_NAME_MAX, 'n');
    const Options options = Options().Name(name.c_str());
    for (const bool monitored : {true, false}) {
        const int64_t before = MemoryUsed();
        InProcess([&] {
            EXPECT_OK(xtc_proc_trap_exit(1));
            xtc_loop_t *loop = xtc_loop_current();
            xtc_pid_t pid = XTC_PID_NONE;
            int result = XTC_E_NOMEM;
            for (int64_t room = 0; result == XTC_E_NOMEM && room < 2 * kStack; room += 16) {
                EXPECT_OK(xtc_mem_set_cap(MemoryUsed() + room));
                result = monitored ? xtc_proc_spawn_monitor(loop, DoNothing, nullptr, &options,
                                                            &pid, nullptr)
                                   : xtc_proc_spawn_link(loop, DoNothing, nullptr, &options, &pid);
            }
            EXPECT_OK(xtc_mem_set_cap(0));
            ASSERT_OK(result);
            EXPECT_EQ(ReceiveSignal().pid, pid);
            Settle();
            EXPECT_EQ(Receive(0), kNoMessage);
        });
        EXPECT_EQ(MemoryUsed(), before);
    }
}

TEST_F(MemoryCap, KillsDownsAndExitsNeedNoRoom) {
    InProcess([] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        const Child child = SpawnMonitored(Idle);
        EXPECT_OK(xtc_link(child.pid));
        Settle();
        LeaveNoRoom();
        EXPECT_OK(xtc_exit_pid(child.pid, 2));
        EXPECT_TRUE(WasKilled(ReceiveSignal(), 2));
        EXPECT_TRUE(WasKilled(ReceiveSignal(), 2));
    });
}

TEST_F(MemoryCap, WakingFromHibernationMayGoPastIt) {
    int received = 0;
    Loop loop;
    void *awake = Keep([&] { received = Receive(0); });
    const xtc_pid_t pid = Spawn(loop, [&] { xtc_proc_hibernate(Call, awake); });
    loop.RunReady();
    Send(pid, 1);
    LeaveNoRoom();
    loop.Run();
    EXPECT_EQ(received, 1);
}

TEST(AddressSpace, ASpawnFailsWithTheSystemsErrorWhenThereIsNone) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer needs terabytes of address space";
    }
    const rlimit none = {0, RLIM_INFINITY};
    const auto limit_address_space = [&] {
        rlimit now{};
        return setrlimit(RLIMIT_AS, &none) == 0 && getrlimit(RLIMIT_AS, &now) == 0 &&
               now.rlim_cur == 0;
    };
    if (!PassesInChild([&] { _exit(limit_address_space() ? 0 : 1); })) {
        GTEST_SKIP() << "the address space cannot be limited here";
    }
    EXPECT_TRUE(PassesInChild([&] {
        Loop loop;
        Spawn(loop, [] {});
        loop.Run();
        const Options huge = Options().Stack(XTC_STACK_MAX);
        ASSERT_TRUE(limit_address_space());
        EXPECT_FAILS(xtc_proc_spawn(loop, DoNothing, nullptr, &huge, nullptr), XTC_E_NOMEM);
        EXPECT_EQ(xtc_last_errno(), ENOMEM);
    }));
}

TEST(LastError, IsEmptyAtFirstAndSurvivesSuccess) {
    const Body check = [] {
        EXPECT_STREQ(xtc_last_error(), "");
        EXPECT_EQ(xtc_last_errno(), 0);
        EXPECT_FAILS(xtc_loop_stop(nullptr), XTC_E_INVAL);
        const char *text = xtc_last_error();
        EXPECT_OK(xtc_proc_sleep(XTC_US));
        EXPECT_TRUE(Mentions(text, "xtc_loop_stop"));
        EXPECT_STREQ(xtc_last_error(), text);
    };
    Thread(check).Join();
    InProcess([&] {
        for (int successor = 0; successor < 3; successor++) {
            EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(check))));
        }
    });
}

TEST(LastError, BelongsToEachFiberAndOtherwiseToTheThread) {
    int checked = 0;
    const auto fail_then_check = [&checked](int (*fail)(xtc_loop_t *), const char *call) {
        return [&checked, fail, call] {
            EXPECT_EQ(fail(nullptr), XTC_E_INVAL);
            const char *text = xtc_last_error();
            Settle();
            EXPECT_TRUE(Mentions(text, call));
            EXPECT_TRUE(Mentions(xtc_last_error(), call));
            checked++;
        };
    };
    Loop loop;
    Spawn(loop, fail_then_check(xtc_loop_run, "xtc_loop_run"));
    Spawn(loop, fail_then_check(xtc_loop_stop, "xtc_loop_stop"));
    Async(loop, fail_then_check(xtc_loop_fini, "xtc_loop_fini"));
    SetTimer(loop, 0, [] { EXPECT_FAILS(xtc_exec_stop(nullptr), XTC_E_INVAL); });
    loop.Run();
    EXPECT_EQ(checked, 3);
    EXPECT_TRUE(Mentions(xtc_last_error(), "xtc_exec_stop"));
}

TEST(LastError, FollowsAProcessToAnotherThread) {
    const Body body = [] {
        EXPECT_FAILS(xtc_loop_stop(nullptr), XTC_E_INVAL);
        const char *text = xtc_last_error();
        Migrate();
        EXPECT_TRUE(Mentions(text, "xtc_loop_stop"));
        EXPECT_TRUE(Mentions(xtc_last_error(), "xtc_loop_stop"));
    };
    Executor exec(2);
    InProcess(exec, body, Options().Migratable());
}

} // namespace
} // namespace xtc_test
