// Running a program in the simulator: time, schedules, the end of a run, and deadlocks.
#include <gmock/gmock.h>

#include <cerrno>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using testing::UnorderedElementsAre;

// Senders on three loops race to one receiver, which notes who came when.
void StartRace(xtc_exec_t *exec, std::string *order) {
    const xtc_pid_t receiver = Spawn(xtc_exec_loop(exec, 0), [order] {
        for (int i = 0; i < 24; i++) {
            order->push_back(char('a' + Receive()));
        }
    });
    for (int sender = 0; sender < 6; sender++) {
        const Body body = [receiver, sender] {
            for (int i = 0; i < 4; i++) {
                Send(receiver, sender);
                xtc_yield();
            }
        };
        Spawn(xtc_exec_loop(exec, sender % 3), body, Options().Migratable(sender >= 3));
    }
}

std::pair<std::string, uint64_t> Race(uint64_t seed) {
    std::string order;
    Simulation sim(3, seed);
    StartRace(sim, &order);
    sim.Run();
    return {order, sim.Hash()};
}

TEST(Run, OneSeedGivesOneRunWhateverRanBefore) {
    for (const uint64_t seed : Seeds(Scaled(100))) {
        const auto first = Race(seed);
        (void)Race(seed + 1000);
        std::string real_order;
        Executor real(3);
        StartRace(real, &real_order);
        real.Run();
        real.Finish();
        EXPECT_EQ(Race(seed), first) << seed;
    }
}

TEST(Run, AlmostEverySeedGivesAnotherOrder) {
    const int n_seeds = Scaled(1000);
    std::set<std::string> orders;
    for (int seed = 1; seed <= n_seeds; seed++) {
        orders.insert(Race(uint64_t(seed)).first);
    }
    EXPECT_GE(orders.size() * 100, size_t(n_seeds) * 99);
}

TEST(Run, AnOrdinaryExecutorIsAdoptedWithItsProcessesAndTimers) {
    std::string orders[2];
    Executor execs[2] = {Executor(3), Executor(3)};
    for (int i = 0; i < 2; i++) {
        StartRace(execs[i], &orders[i]);
        for (const char mark : {'1', '2', '3'}) {
            SetTimer(execs[i].loop(0), kHour, [&orders, i, mark] {
                EXPECT_NEAR(double(xtc_clock_mono()), double(XTC_SEC + kHour), double(XTC_MS));
                orders[i].push_back(mark);
            });
        }
        EXPECT_EQ(xtc_sim_state_hash(execs[i]), 0U);
        EXPECT_OK(xtc_sim_exec_run(execs[i], 7, 0));
        EXPECT_EQ(xtc_sim_active(), 0);
    }
    EXPECT_THAT(orders[0], AllOf(SizeIs(27), testing::EndsWith("123")));
    EXPECT_EQ(orders[0], orders[1]);
    EXPECT_EQ(xtc_sim_state_hash(execs[0]), xtc_sim_state_hash(execs[1]));

    int64_t fired_at = 0;
    SetTimer(execs[0].loop(1), kHour, [&] { fired_at = xtc_clock_mono(); });
    EXPECT_OK(xtc_exec_run(execs[0]));
    EXPECT_EQ(fired_at / kHour, 2);
}

TEST(Run, PidsAreNumberedAfreshAndNeverARealProcesss) {
    Loop real;
    const xtc_pid_t outsider = Spawn(real, Idle);
    std::vector<xtc_pid_t> pids[2];
    for (auto &seen : pids) {
        Simulate(1, [&] {
            for (int i = 0; i < 100; i++) {
                seen.push_back(Spawn(Idle));
                EXPECT_NE(seen.back() << 16, outsider << 16);
            }
        });
        EXPECT_EQ(TrySend(seen[0], 1), XTC_E_INVAL);
    }
    EXPECT_EQ(pids[0], pids[1]);
    EXPECT_TRUE(IsAlive(outsider));
}

TEST(Time, JumpsWhenAllIsIdleAndIsNeverEarly) {
    Simulate(1, [] {
        EXPECT_EQ(xtc_sim_active(), 1);
        EXPECT_EQ(xtc_clock_mono() / XTC_SEC, 1);
        EXPECT_EQ(xtc_clock_real() / XTC_SEC, 1577836800);
        for (int64_t ns = 1; ns < 24 * 365 * kHour; ns *= 3) {
            const Stopwatch watch;
            EXPECT_OK(xtc_proc_sleep(ns));
            EXPECT_GE(watch.ElapsedNs(), ns);
            EXPECT_LT(watch.ElapsedNs(), ns + 2 * XTC_MS);
        }
    });
}

TEST(Time, PassesForALoopThatPollsTheClockAndDuringTheSetUp) {
    const Simulation sim(1, 1);
    const Stopwatch watch;
    while (watch.ElapsedNs() < XTC_MS) {
    }
    EXPECT_OK(xtc_proc_sleep(kHour));
    EXPECT_EQ(watch.ElapsedNs() / kHour, 1);
}

// The different texts that `body` leaves over some seeds.
std::set<std::string> Outcomes(int n_loops, const std::function<void(std::string *)> &body) {
    std::set<std::string> outcomes;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        std::string text;
        Simulate(
            seed,
            [&] {
                body(&text);
                EXPECT_OK(xtc_proc_sleep(kHour));
            },
            n_loops);
        outcomes.insert(text);
    }
    return outcomes;
}

TEST(TheSeedDecides, WhichOfTwoSleepersOnOneLoopWakesFirst) {
    const auto sleepers = [](std::string *text) {
        for (const char name : {'a', 'b'}) {
            Spawn([text, name] {
                EXPECT_OK(xtc_proc_sleep(XTC_MS));
                text->push_back(name);
            });
        }
    };
    EXPECT_THAT(Outcomes(1, sleepers), ElementsAre("ab", "ba"));
}

TEST(TheSeedDecides, NothingAboutTheOrderOfSpawnsYieldsAndTimersOnOneLoop) {
    const auto ordered = [](std::string *text) {
        for (const char name : {'a', 'b', 'c'}) {
            Spawn([text, name] {
                text->push_back(name);
                xtc_yield();
                text->push_back(name);
                SetTimer(xtc_loop_current(), XTC_SEC, [text, name] { text->push_back(name); });
            });
        }
    };
    EXPECT_THAT(Outcomes(1, ordered), ElementsAre("abcabcabc"));
}

TEST(TheSeedDecides, WhatIsStolen) {
    const auto movers = [](std::string *text) {
        for (int i = 0; i < 2; i++) {
            Spawn([text] { text->push_back(char('0' + xtc_exec_loop_id())); },
                  Options().Migratable());
        }
    };
    EXPECT_THAT(Outcomes(2, movers),
                AllOf(testing::Contains("00"), testing::Contains(HasSubstr("1"))));
}

TEST(TheSeedDecides, TheOrderOfPoolJobsWhichRunOnNoRealThread) {
    const int n_threads = ThreadCount();
    const auto jobs = [&](std::string *text) {
        for (const char name : {'a', 'b'}) {
            Spawn([&, text, name] {
                const xtc_blocking_fn job = [](void *body) { return Call(body), 0; };
                const Body body = [&, text, name] {
                    EXPECT_EQ(xtc_loop_current(), nullptr);
                    EXPECT_OK(xtc_proc_sleep(XTC_SEC));
                    EXPECT_LE(ThreadCount(), n_threads);
                    text->push_back(name);
                };
                EXPECT_OK(xtc_blocking_run(job, Keep(body), nullptr));
            });
        }
    };
    EXPECT_THAT(Outcomes(1, jobs), ElementsAre("ab", "ba"));
}

TEST(TheSeedDecides, WhenATickOrTheBudgetEndsATurn) {
    for (const bool by_tick : {false, true}) {
        const auto computer = [by_tick](std::string *text) {
            const Stopwatch watch;
            int n_polls = 0;
            if (by_tick) {
                EXPECT_OK(xtc_preempt_arm(XTC_SEC));
            } else {
                xtc_yield_set_budget(xtc_loop_current(), XTC_SEC);
            }
            while (xtc_yield_if_due() == 0) {
                n_polls++;
            }
            EXPECT_EQ(xtc_preempt_ticks(), by_tick ? 1U : 0U);
            EXPECT_GT(watch.ElapsedNs(), 900 * XTC_MS);
            *text = std::to_string(n_polls);
        };
        EXPECT_GT(Outcomes(1, computer).size(), 10U);
    }
}

TEST(TheSeedDecides, ARandomLockVictim) {
    xtc_lockmgr_t *manager = nullptr;
    const auto cycle = [&](std::string *text) {
        xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;
        opts.victim = XTC_LOCK_VICTIM_RANDOM;
        ASSERT_OK(xtc_lockmgr_create(&opts, &manager));
        AtExit([&] { xtc_lockmgr_destroy(manager); });
        for (int i = 0; i < 2; i++) {
            Spawn([&, text, i] {
                xtc_locker_t locker = 0;
                EXPECT_OK(xtc_lockmgr_id(manager, &locker));
                EXPECT_OK(xtc_lock_get(manager, locker, &"ab"[i], 1, XTC_LOCK_X, 0));
                EXPECT_OK(xtc_proc_sleep((i + 1) * XTC_SEC));
                if (xtc_lock_get(manager, locker, &"ba"[i], 1, XTC_LOCK_X, -1) == XTC_E_DEADLK) {
                    text->push_back("ab"[i]);
                }
                EXPECT_OK(xtc_lock_release_all(manager, locker));
            });
        }
    };
    EXPECT_THAT(Outcomes(1, cycle), ElementsAre("a", "b"));
}

// Two loops add to one counter, with `between` after the read and before the write.
std::set<std::string> Sums(void (*between)()) {
    std::set<std::string> sums;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        int sum = 0;
        Simulation sim(2, seed);
        for (int i = 0; i < 2; i++) {
            Spawn(sim.loop(i), [&, i] {
                const int seen = sum;
                errno = i + 1;
                try {
                    throw std::runtime_error(std::to_string(i));
                } catch (const std::exception &) {
                    const std::exception_ptr own = std::current_exception();
                    between();
                    EXPECT_EQ(errno, i + 1);
                    EXPECT_TRUE(std::current_exception() == own);
                }
                sum = seen + 1;
            });
        }
        sim.Run();
        sums.insert(std::to_string(sum));
    }
    return sums;
}

TEST(ATurn, IsInterruptedOnlyWhereItSaysAndKeepsItsErrnoAndException) {
    EXPECT_THAT(Sums([] { (void)xtc_clock_mono(); }), ElementsAre("2"));
    EXPECT_THAT(Sums(xtc_sim_switch_point), ElementsAre("1", "2"));
}

TEST(Steps, RunOutAndTheRunCanGoOn) {
    int n_turns = 0;
    Simulation sim(2, 1);
    Spawn(sim.loop(1), [&] {
        for (; n_turns < 1000; n_turns++) {
            xtc_yield();
        }
    });
    EXPECT_FAILS(xtc_sim_exec_run(sim, 1, 100), XTC_E_AGAIN);
    EXPECT_THAT(n_turns, AllOf(testing::Ge(45), testing::Le(100)));
    sim.Run();
    EXPECT_EQ(n_turns, 1000);
}

TEST(Steps, EndARunOfTimersAlone) {
    Simulation sim(1, 1);
    Body again = [&] { (void)xtc_timer_set(sim.loop(0), XTC_SEC, Call, &again, nullptr); };
    again();
    EXPECT_EQ(sim.TryRun(100), XTC_E_AGAIN);
}

TEST(Steps, EndATurnThatSpinsAndAsksWhetherToYield) {
    Simulation sim(2, 1);
    Spawn(sim.loop(0), [] {
        while (xtc_yield_if_due() >= 0) {
        }
    });
    EXPECT_EQ(sim.TryRun(100), XTC_E_AGAIN);
}

TEST(Deadlock, ReportsEachStuckProcessAndWhatItWaitsOn) {
    const Reports reports;
    xtc_amutex_t *mutexes[2] = {};
    Simulation sim(2, 1);
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(xtc_amutex_create(&mutexes[i]));
        const Body body = [&, i] {
            EXPECT_OK(xtc_amutex_lock(mutexes[i], 0));
            EXPECT_OK(xtc_proc_sleep(XTC_SEC));
            (void)xtc_amutex_lock(mutexes[1 - i], XTC_FOREVER);
        };
        Spawn(sim.loop(i), body, Options().Name(i == 0 ? "left" : "right"));
    }
    const Body forever = [] { Receive(XTC_FOREVER); };
    const xtc_pid_t deaf = Spawn(
        sim.loop(0), [] { (void)xtc_proc_sleep(XTC_FOREVER); }, Options().Name("deaf").Capacity(1));
    const xtc_pid_t lonely = Spawn(sim.loop(1), forever, Options().Name("lone\nly"));
    Spawn(sim.loop(1), forever, Options().Daemon());
    Spawn(sim.loop(1), [deaf] {
        while (xtc_send_wait(deaf, "x", 1, XTC_FOREVER) == XTC_OK) {
        }
    });
    SpawnTask(sim.loop(0), [](xtc_task_t *) { return XTC_TASK_PENDING; });

    EXPECT_FAILS(xtc_sim_exec_run(sim, 1, 0), XTC_E_DEADLK);
    const auto held = [](const char *waiter, const char *holder) {
        return AllOf(HasSubstr(std::string(waiter) + ") waits for mutex 0x"),
                     HasSubstr(", held by process"), testing::EndsWith(std::string(holder) + ")"));
    };
    EXPECT_THAT(reports.Lines("deadlock: "),
                UnorderedElementsAre(held("left", "right"), held("right", "left"),
                                     HasSubstr("(deaf) waits for the end of an endless sleep"),
                                     HasSubstr("(lone\\x0aly) waits for a message"),
                                     HasSubstr("waits for room in the mailbox of process " +
                                               std::to_string(deaf) + " (deaf)"),
                                     HasSubstr("waits for a wake")));
    Send(lonely, 1);
    EXPECT_EQ(sim.TryRun(), XTC_E_DEADLK);
    EXPECT_FALSE(IsAlive(lonely));
    sim.Finish();
    xtc_amutex_destroy(mutexes[0]);
    xtc_amutex_destroy(mutexes[1]);
}

TEST(Life, ASlotThatIsGivenBackBetweenRunsDoesNotKeepTheSimulationOpen) {
    for (int i = 0; i <= XTC_SIM_OPEN_MAX; i++) {
        xtc_task_t *task = nullptr;
        const Executor exec(1);
        Spawn(exec.loop(0), [&] { task = Async(exec.loop(0), [] {}); });
        ASSERT_OK(xtc_sim_exec_run(exec, 1, 0));
        EXPECT_OK(xtc_await(task, nullptr));
    }
}

TEST(Life, BothSeedsCountAndLockersFollowFromThem) {
    std::vector<std::pair<uint64_t, xtc_locker_t>> seen;
    for (const uint64_t seed : {1, 1, 2}) {
        const Simulation sim(1, seed);
        xtc_lockmgr_t *manager = nullptr;
        xtc_locker_t locker = 0;
        EXPECT_OK(xtc_sim_exec_run(sim, 0, 0));
        ASSERT_OK(xtc_lockmgr_create(nullptr, &manager));
        EXPECT_OK(xtc_lockmgr_id(manager, &locker));
        seen.emplace_back(xtc_sim_rand(0), locker);
        xtc_lockmgr_destroy(manager);
    }
    EXPECT_EQ(seen[0], seen[1]);
    EXPECT_NE(seen[0].first, seen[2].first);
}

TEST(Life, ATimerAndAPoolJobAreOnTheHostOfTheirProcess) {
    int n_checks = 0;
    Body check = [&] {
        int socket = -1;
        xtc_net_addr_t addr{};
        char text[XTC_NET_ADDR_TEXT_MAX] = "";
        EXPECT_OK(xtc_net_dial(XTC_NET_INET, "10.0.0.1", 80, nullptr, &socket));
        EXPECT_OK(xtc_net_local_addr(socket, &addr));
        EXPECT_OK(xtc_net_addr_format(&addr, text, sizeof text));
        EXPECT_THAT(text, testing::StartsWith("10.0.0.2:"));
        xtc_net_close(socket);
        n_checks++;
    };
    Simulate(1, [&] {
        EXPECT_OK(xtc_sim_net_set_host("10.0.0.2"));
        SetTimer(xtc_loop_current(), XTC_MS, check);
        EXPECT_OK(xtc_blocking_run([](void *body) { return Call(body), 0; }, &check, nullptr));
        EXPECT_OK(xtc_proc_sleep(XTC_SEC));
    });
    EXPECT_EQ(n_checks, 2);
}

TEST(Life, AFurtherLoopIsPartOfTheSimulationAndKeepsItOpen) {
    Simulation sim(1, 1);
    Loop other;
    Spawn(other, [] { EXPECT_OK(xtc_proc_sleep(kHour)); });
    sim.Finish();
    EXPECT_EQ(xtc_sim_active(), 1);
    other.Run();
    EXPECT_STREQ(xtc_io_backend_name(other), "sim");
    other.Finish();
    EXPECT_EQ(xtc_sim_active(), 0);
}

TEST(Life, ThreadsRunSimulationsSideBySideAndLeaveNoMemoryInUse) {
    const int64_t before = MemoryUsed();
    const auto expected = Race(3);
    {
        const Body body = [&] {
            for (int i = 0; i < Scaled(300); i++) {
                ASSERT_EQ(Race(3), expected);
            }
        };
        const Thread one(body), two(body);
    }
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Life, BadCallsAreRefused) {
    xtc_exec_t *exec = nullptr;
    EXPECT_FAILS(xtc_sim_exec_init(nullptr, 1, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_exec_init(&exec, -1, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_exec_init(&exec, XTC_EXEC_LOOPS_MAX + 1, 1), XTC_E_RANGE);
    EXPECT_FAILS(xtc_sim_exec_run(nullptr, 1, 0), XTC_E_INVAL);

    Executor used(1), fresh(1);
    Spawn(used.loop(0), [] {});
    used.Run();
    EXPECT_FAILS(xtc_sim_exec_run(used, 1, 0), XTC_E_INVAL);

    Simulation sim(0, 1);
    EXPECT_EQ(xtc_exec_n_loops(sim), 2);
    EXPECT_FAILS(xtc_sim_exec_init(&exec, 1, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_exec_run(fresh, 1, 0), XTC_E_INVAL);
    Thread([&] { EXPECT_FAILS(xtc_sim_exec_run(sim, 1, 0), XTC_E_INVAL); }).Join();
    Spawn(sim.loop(0), [&] { EXPECT_FAILS(xtc_sim_exec_run(sim, 1, 0), XTC_E_INVAL); });
    sim.Run();
}

TEST(Life, OneSimulationTooManyIsRefused) {
    std::vector<std::unique_ptr<Executor>> execs;
    for (int i = 0; i < XTC_SIM_OPEN_MAX; i++) {
        execs.push_back(std::make_unique<Executor>(1));
        EXPECT_OK(xtc_sim_exec_run(*execs.back(), 1, 0));
    }
    const Executor last(1);
    EXPECT_FAILS(xtc_sim_exec_run(last, 1, 0), XTC_E_RESOURCE);
    execs.pop_back();
    EXPECT_OK(xtc_sim_exec_run(last, 1, 0));
}

} // namespace
} // namespace xtc_test
