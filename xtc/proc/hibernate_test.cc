// Hibernation: a process without a stack.
#include <array>
#include <atomic>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void HibernateInto(void *kept) {
    const int result = xtc_proc_hibernate(Call, kept);
    ADD_FAILURE() << "xtc_proc_hibernate gave " << result << ": " << xtc_last_error();
}

// Counts messages, which must be numbered from 0, and hibernates after each.
void CountAndHibernate(void *counter) {
    auto &count = *static_cast<std::atomic<int> *>(counter);
    EXPECT_EQ(Receive(0), count.load()) << "it woke without mail, or with the wrong mail";
    count++;
    xtc_proc_hibernate(CountAndHibernate, counter);
}

void StartCounting(void *counter) {
    xtc_proc_hibernate(CountAndHibernate, counter);
}

TEST(Hibernate, ContinuesAsTheSameProcessWhenMailComes) {
    xtc_fls_key_t key = 0;
    ASSERT_OK(xtc_fls_key_create(&key, nullptr));
    InProcess([&] {
        std::string log;
        Child child;
        void *awake = Keep([&] {
            std::array<char, 16> name{};
            EXPECT_EQ(xtc_self(), child.pid);
            EXPECT_OK(xtc_proc_name(child.pid, name.data(), name.size()));
            EXPECT_STREQ(name.data(), "bear");
            EXPECT_EQ(xtc_fls_get(key), &log);
            EXPECT_EQ(Receive(0), 1);
            log += "awake ";
        });
        const Body body = [&] {
            AtExit([&] { log += "hook"; });
            EXPECT_OK(xtc_fls_set(key, &log));
            HibernateInto(awake);
        };
        child = SpawnMonitored(body, Options().Name("bear"));
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_EQ(log, "");
        Send(child.pid, 1);
        EXPECT_TRUE(EndedCleanly(Join(child)));
        EXPECT_EQ(log, "awake hook");
    });
    EXPECT_OK(xtc_fls_key_delete(key));
}

TEST(Hibernate, GivesUpTheStackAndGetsOneOfTheSameSize) {
    constexpr size_t kStack = size_t{1} << 20;
    size_t used = 0;
    Loop loop;
    const int64_t before = MemoryUsed();
    void *awake = Keep([&] { used = UseStack(kStack / 2); });
    const xtc_pid_t pid = Spawn(
        loop, [&] { HibernateInto(awake); }, Options().Stack(kStack));
    EXPECT_GE(MemoryUsed() - before, static_cast<int64_t>(kStack));
    loop.RunReady();
    EXPECT_LT(MemoryUsed() - before, 2048);
    EXPECT_EQ(xtc_loop_run_once(loop, 0), XTC_E_AGAIN) << "it should keep the run going";
    Send(pid, 1);
    loop.Run();
    EXPECT_EQ(used, kStack / 2);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Hibernate, WithMailQueuedContinuesWithoutGrowingTheStackOrHoggingTheLoop) {
    constexpr int kCount = Scaled(20000);
    std::atomic<int> count{0};
    InProcess([&] {
        const Options options = Options().Capacity(XTC_MAILBOX_UNBOUNDED);
        xtc_pid_t pid = XTC_PID_NONE;
        ASSERT_OK(xtc_proc_spawn(xtc_loop_current(), StartCounting, &count, &options, &pid));
        for (int i = 0; i < kCount; i++) {
            Send(pid, i);
        }
        xtc_yield();
        EXPECT_LT(count, kCount);
        EXPECT_TRUE(Eventually([&] { return count == kCount; }));
    });
}

TEST(Hibernate, MailThatASelectiveReceiveSkippedCounts) {
    InProcess([] {
        const Child child = SpawnMonitored([] {
            void *msg = nullptr;
            Send(xtc_self(), 3);
            EXPECT_EQ(xtc_recv_match(MatchNothing, nullptr, &msg, nullptr, 0), XTC_E_AGAIN);
            HibernateInto(Keep([] { xtc_exit_self(Receive(0)); }));
        });
        EXPECT_TRUE(EndedAs(Join(child), XTC_DOWN_KIND_EXIT, 3));
    });
}

TEST(Hibernate, KeepsLinksAndIsWokenByASignal) {
    InProcess([] {
        for (const int trap : {0, 1}) {
            const Child child = SpawnMonitored([trap] {
                EXPECT_OK(xtc_proc_trap_exit(trap));
                SpawnLinked([] { xtc_exit_self(6); });
                HibernateInto(Keep([] { xtc_exit_self(ReceiveSignal(0).reason + 1); }));
            });
            EXPECT_EQ(Join(child).reason, 6 + trap);
        }
    });
}

TEST(Hibernate, AKillRunsTheHooksButNotTheContinuation) {
    const int64_t before = MemoryUsed();
    int hooks = 0;
    const Body body = [&] {
        AtExit([&] { hooks += xtc_proc_sleep(XTC_US) == XTC_OK ? 1 : 0; });
        HibernateInto(Keep([] { ADD_FAILURE() << "the process continued"; }));
    };
    InProcess([&] {
        const Child asleep = SpawnMonitored(body);
        Spawn(body);
        Settle();
        const Child not_yet_asleep = SpawnMonitored(body);
        for (const Child &child : {asleep, not_yet_asleep}) {
            EXPECT_OK(xtc_exit_pid(child.pid, -1));
            EXPECT_TRUE(WasKilled(Join(child), -1));
        }
    });
    EXPECT_EQ(hooks, 3);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Hibernate, IsRefusedWhereTheStackIsStillNeeded) {
    int in_hook = XTC_OK;
    InProcess([&] {
        EXPECT_FAILS(xtc_proc_hibernate(nullptr, nullptr), XTC_E_INVAL);
        Send(xtc_self(), 1);

        EXPECT_OK(xtc_mask_enter());
        EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_mask_leave());

        EXPECT_OK(xtc_defer_push(DoNothing, nullptr));
        AtExit([&] { in_hook = xtc_proc_hibernate(DoNothing, nullptr); });
        EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_defer_pop(0));

        EXPECT_OK(xtc_proc_unwind_on_kill(1));
        EXPECT_OK(xtc_exit_pid(xtc_self(), 0));
        EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_ABORTED);
    });
    EXPECT_EQ(in_hook, XTC_E_INVAL);
}

TEST(Hibernate, ASendThatRacesItLosesNoWake) {
    constexpr int kRounds = Scaled(10000);
    for (const bool migratable : {false, true}) {
        std::atomic<int> count{0};
        Executor exec(migratable ? 3 : 2);
        InProcess(exec, [&] {
            Random random(1);
            const Options options = Options().Migratable(migratable);
            xtc_pid_t pid = XTC_PID_NONE;
            ASSERT_OK(xtc_proc_spawn(exec.loop(1), StartCounting, &count, &options, &pid));
            for (int round = 0; round < kRounds; round++) {
                Spin(random.Below(1 << random.Below(12)));
                Send(pid, round);
                ASSERT_TRUE(BusyUntil([&] { return count > round; }));
            }
        });
    }
}

} // namespace
} // namespace xtc_test
