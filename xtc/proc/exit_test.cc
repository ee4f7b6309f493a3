// How a process ends: reasons, reports and exit hooks.
#include <array>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void KillSelf() {
    EXPECT_OK(xtc_exit_pid(xtc_self(), 1));
    xtc_yield();
}

void ExitSelf() {
    xtc_exit_self(1);
}

TEST(Exit, AReturnOrReasonZeroIsCleanAndUnreported) {
    const Reports reports;
    InProcess([] {
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored([] {}))));
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored([] {
            xtc_exit_self(0);
            ADD_FAILURE() << "xtc_exit_self returned";
        }))));
    });
    EXPECT_EQ(reports.Lines(), std::vector<std::string>{});
}

TEST(Exit, AnAbnormalOneIsReportedOnceWithNameAndReason) {
    const Reports reports;
    InProcess([] {
        const Child quitter =
            SpawnMonitored([] { xtc_exit_self(-4711); }, Options().Name("quitter"));
        EXPECT_TRUE(EndedAs(Join(quitter), XTC_DOWN_KIND_EXIT, -4711));
    });
    ASSERT_EQ(reports.Lines().size(), 1U);
    EXPECT_TRUE(Mentions(reports.Lines("quitter").at(0), "-4711"));
}

TEST(Exit, AReportGivesTheErrorWhoseCodeIsTheReason) {
    const Reports reports;
    InProcess([] {
        Join(SpawnMonitored([] { xtc_exit_self(xtc_mem_set_cap(-1)); }, Options().Name("same")));
        Join(SpawnMonitored([] { xtc_exit_self(xtc_mem_set_cap(-1) - 1); },
                            Options().Name("other")));
    });
    EXPECT_TRUE(
        Mentions(reports.Lines("same").at(0), "reason -1: xtc_mem_set_cap: the cap is neg"));
    EXPECT_EQ(reports.Lines("xtc_mem_set_cap").size(), 1U);
}

TEST(Exit, TheLibrarysOwnReasonsHaveDescriptions) {
    EXPECT_STREQ(xtc_strerror(XTC_EXIT_SHUTDOWN), "shut down");
    EXPECT_STREQ(xtc_strerror(XTC_EXIT_GAVE_UP), "the supervisor gave up");
    EXPECT_STREQ(xtc_strerror(XTC_DOWN_NOPROC), "no such process");
}

TEST(Exit, AReportIsOnePrintableLineWhateverTheName) {
    const Reports reports;
    std::string name = "odd\n\x1b[2J%s";
    name.resize(XTC_PROC_NAME_MAX, '\xff');
    Loop loop;
    Spawn(
        loop, [] { xtc_exit_self(4711); }, Options().Name(name.c_str()));
    loop.Run();
    const std::string line = reports.Lines("odd").at(0);
    EXPECT_EQ(line.find_first_of("\n\x1b\xff"), std::string::npos) << line;
    EXPECT_TRUE(Mentions(line, "4711"));
}

TEST(Exit, DoesNotUnwindTheStack) {
    struct Alarm {
        ~Alarm() { ADD_FAILURE() << "a destructor ran"; }
    };
    InProcess([] {
        for (void (*end)() : {KillSelf, ExitSelf}) {
            const Child child = SpawnMonitored([end] {
                const Alarm alarm;
                end();
            });
            EXPECT_EQ(Join(child).reason, 1);
        }
    });
}

TEST(ExitHooks, RunLastInFirstOutBeforeAnyoneIsTold) {
    InProcess([] {
        EXPECT_FAILS(xtc_proc_at_exit(nullptr, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_proc_trap_exit(1));
        for (const Body &end : {Body(KillSelf), Body(ExitSelf), Body([] {})}) {
            std::string log;
            const Child child = SpawnMonitored([&] {
                for (char letter = 'a'; letter <= 't'; letter++) {
                    AtExit([&log, letter] {
                        EXPECT_OK(xtc_proc_sleep(XTC_US));
                        log += letter;
                    });
                }
                end();
            });
            EXPECT_OK(xtc_link(child.pid));
            for (int signals = 0; signals < 2; signals++) {
                EXPECT_EQ(ReceiveSignal().pid, child.pid);
                EXPECT_EQ(log, "tsrqponmlkjihgfedcba");
            }
        }
    });
}

TEST(ExitHooks, SeeTheFramesOfAProcessThatDidNotReturn) {
    InProcess([] {
        for (void (*end)() : {KillSelf, ExitSelf}) {
            std::array<char, 2000> expected{};
            expected.fill('f');
            bool intact = false;
            const Child child = SpawnMonitored([&] {
                const auto frame = expected;
                AtExit([&] {
                    UseStack(8192);
                    intact = frame == expected;
                });
                end();
            });
            EXPECT_EQ(Join(child).reason, 1);
            EXPECT_TRUE(intact);
        }
    });
}

TEST(ExitHooks, RunAsTheProcessAndAreMasked) {
    InProcess([] {
        const Child child = SpawnMonitored([parent = xtc_self()] {
            AtExit([parent, self = xtc_self()] {
                EXPECT_EQ(xtc_self(), self);
                Send(parent, 1);
                Send(parent, Receive() + 1);
            });
            xtc_exit_self(5);
        });
        EXPECT_EQ(Receive(), 1);
        xtc_exit_pid(child.pid, 6);
        Settle();
        Send(child.pid, 2);
        EXPECT_EQ(Receive(), 3);
        EXPECT_TRUE(EndedAs(Join(child), XTC_DOWN_KIND_EXIT, 5));
    });
}

TEST(ExitHooks, AreMaskedInUnwindModeToo) {
    InProcess([] {
        int slept = XTC_E_INTERNAL;
        const Child child = SpawnMonitored([&] {
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            AtExit([&] { slept = xtc_proc_sleep(XTC_US); });
            KillSelf();
        });
        EXPECT_TRUE(WasKilled(Join(child), 1));
        EXPECT_EQ(slept, XTC_OK);
    });
}

TEST(ExitHooks, OneThatExitsOrAddsAHookLosesNoOther) {
    InProcess([] {
        std::string log;
        const Child child = SpawnMonitored([&] {
            AtExit([&] { log += 'a'; });
            AtExit([&] {
                log += 'b';
                AtExit([&] { log += 'c'; });
                xtc_exit_self(2);
                log += '!';
            });
            xtc_exit_self(1);
        });
        EXPECT_TRUE(EndedAs(Join(child), XTC_DOWN_KIND_EXIT, 1));
        EXPECT_EQ(log, "bca");
    });
}

TEST(Exit, AValueThatAReportFunctionStoresIsNotInherited) {
    static xtc_fls_key_t key;
    static int n_destroyed;
    ASSERT_OK(xtc_fls_key_create(&key, [](void *) { n_destroyed++; }));
    xtc_set_report_fn([](const char *, void *) { xtc_fls_set(key, &key); }, nullptr);
    InProcess([] {
        Join(SpawnMonitored(ExitSelf));
        Join(SpawnMonitored([] { EXPECT_EQ(xtc_fls_get(key), nullptr); }));
    });
    xtc_set_report_fn(nullptr, nullptr);
    EXPECT_EQ(n_destroyed, 1);
    EXPECT_OK(xtc_fls_key_delete(key));
}

TEST(Exit, AFinishingLoopRunsAThousandHooksThatWait) {
    const Reports reports;
    int n_aborted = 0;
    Loop loop;
    Spawn(loop, [&] {
        for (int i = 0; i < 1000; i++) {
            AtExit([&] { n_aborted += xtc_proc_sleep(kHour) == XTC_E_ABORTED ? 1 : 0; });
        }
        Idle();
    });
    loop.RunReady();
    loop.Finish();
    EXPECT_GE(n_aborted, 990);
}

} // namespace
} // namespace xtc_test
