// The lock manager's contract.
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kPending = 1;
constexpr xtc_lock_mode_t kS = XTC_LOCK_S, kX = XTC_LOCK_X;

struct Request {
    xtc_pid_t pid = XTC_PID_NONE;
    int result = kPending;
};

// A manager with four lockers, oldest first, whose objects are single letters.
struct Manager {
    explicit Manager(xtc_lock_detect_t detect = XTC_LOCK_DETECT_NONE,
                     xtc_lock_victim_t victim = XTC_LOCK_VICTIM_DEFAULT) {
        xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;

        opts.detect_mode = detect;
        opts.detect_interval_ns = XTC_MS;
        opts.victim = victim;
        EXPECT_OK(xtc_lockmgr_create(&opts, &mgr));
        for (xtc_locker_t &locker : id) {
            EXPECT_OK(xtc_lockmgr_id(mgr, &locker));
        }
    }
    ~Manager() {
        xtc_lockmgr_destroy(mgr);
        Settle();
    }
    Manager(const Manager &) = delete;
    Manager &operator=(const Manager &) = delete;

    int Try(int who, char obj, int mode) const {
        return xtc_lock_get(mgr, id[who], &obj, 1, static_cast<xtc_lock_mode_t>(mode), 0);
    }

    void Put(int who, char obj) const {
        EXPECT_OK(xtc_lock_put(mgr, id[who], &obj, 1));
        Settle();
    }

    Request &Start(const std::function<int()> &call) {
        Request &request = requests.emplace_back();

        request.pid = Spawn([&request, call] { request.result = call(); });
        Settle();
        return request;
    }

    Request &Get(int who, char obj, xtc_lock_mode_t mode, int64_t timeout_ns = XTC_FOREVER) {
        return Start([=] { return xtc_lock_get(mgr, id[who], &obj, 1, mode, timeout_ns); });
    }

    Request &Upgrade(int who, char obj, xtc_lock_mode_t mode) {
        return Start([=] { return xtc_lock_upgrade(mgr, id[who], &obj, 1, mode); });
    }

    xtc_lockmgr_stat_t Stat() const {
        xtc_lockmgr_stat_t stat{};

        EXPECT_OK(xtc_lockmgr_stat(mgr, &stat));
        return stat;
    }

    xtc_lockmgr_t *mgr = nullptr;
    xtc_locker_t id[4] = {};
    std::deque<Request> requests;
};

TEST(Lockmgr, StandardModesConflictAsDocumented) {
    // A row for each held mode, a column for each request: NL S X WAIT IX IS IWR RU WW.
    static const char *const blocks[] = {".........", "..x.x.x.x", ".xxxxxxxx",
                                         ".........", ".xx....xx", "..x.....x",
                                         ".xx....xx", "..x.x.x..", ".xx.xxx.x"};

    for (int pair = 0; pair < 81; pair++) {
        Manager m;

        ASSERT_OK(m.Try(0, 'a', pair / 9));
        EXPECT_EQ(m.Try(1, 'a', pair % 9), blocks[pair / 9][pair % 9] == 'x' ? XTC_E_AGAIN : XTC_OK)
            << pair / 9 << " held, " << pair % 9 << " requested";
    }
}

TEST(Lockmgr, RefusesBadOptions) {
    static const uint8_t matrix[1] = {1};
    std::vector<xtc_lockmgr_opts_t> bad(8);
    xtc_lockmgr_t *mgr = nullptr;

    bad[0].reserved[3] = 1;
    EXPECT_FAILS(xtc_lockmgr_create(bad.data(), &mgr), XTC_E_INVAL);
    bad[0].reserved[3] = 0;
    bad[0].n_partitions = -1;
    bad[1].n_partitions = XTC_LOCKMGR_PARTITIONS_MAX + 1;
    bad[2].detect_interval_ns = -1;
    bad[3].victim = static_cast<xtc_lock_victim_t>(6);
    bad[4].detect_mode = static_cast<xtc_lock_detect_t>(3);
    bad[5].n_modes = 2;
    bad[6].conflicts = bad[7].conflicts = matrix;
    bad[7].n_modes = XTC_LOCK_MODES_MAX + 1;
    for (const xtc_lockmgr_opts_t &opts : bad) {
        EXPECT_FAILS(xtc_lockmgr_create(&opts, &mgr), XTC_E_INVAL);
    }
    EXPECT_FAILS(xtc_lockmgr_create(nullptr, nullptr), XTC_E_INVAL);
}

TEST(Lockmgr, RefusesBadRequestsAndStaleLockers) {
    Manager m, other;
    xtc_locker_t fresh = 0;

    EXPECT_FAILS(xtc_lock_get(nullptr, m.id[0], "a", 1, kS, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lock_get(m.mgr, m.id[0], nullptr, 1, kS, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lock_get(m.mgr, m.id[0], "a", 0, kS, 0), XTC_E_INVAL);
    EXPECT_EQ(m.Try(0, 'a', 9), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lock_put(m.mgr, m.id[0], "a", 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lock_upgrade(m.mgr, m.id[0], "a", 1, kX), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lock_vec(m.mgr, m.id[0], nullptr, 1, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lockmgr_holders(m.mgr, "a", 1, nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lockmgr_id(m.mgr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lockmgr_adopt(nullptr, m.id[0]), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lockmgr_stat(m.mgr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lockmgr_check_deadlocks(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lockmgr_n_held(nullptr), XTC_E_INVAL);
    ASSERT_OK(xtc_lockmgr_id_free(m.mgr, m.id[0]));
    ASSERT_OK(xtc_lockmgr_id(m.mgr, &fresh));
    for (xtc_locker_t stale : {m.id[0], other.id[1], xtc_locker_t{0}, ~xtc_locker_t{0}}) {
        EXPECT_FAILS(xtc_lock_get(m.mgr, stale, "a", 1, kS, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_lock_release_all(m.mgr, stale), XTC_E_INVAL);
        EXPECT_FAILS(xtc_lockmgr_adopt(m.mgr, stale), XTC_E_INVAL);
        EXPECT_FAILS(xtc_lockmgr_failchk(m.mgr, stale), XTC_E_INVAL);
        EXPECT_FAILS(xtc_lockmgr_id_free(m.mgr, stale), XTC_E_INVAL);
    }
}

TEST(Lockmgr, TellsNamesApartByEveryByteAndGivesItsMemoryBack) {
    int64_t before = MemoryUsed();
    {
        Manager m;
        std::set<std::string> names;

        for (size_t size : {1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 300}) {
            for (size_t at = 0; at < size; at++) {
                names.insert(std::string(size, '\0').replace(at, 1, "x"));
            }
            names.emplace(size, '\0');
        }
        for (int who : {0, 1}) {
            for (const std::string &name : names) {
                EXPECT_EQ(xtc_lock_get(m.mgr, m.id[who], name.data(), name.size(), kX, 0),
                          who == 0 ? XTC_OK : XTC_E_AGAIN);
            }
        }
        EXPECT_EQ(m.Stat().n_objects, static_cast<int>(names.size()));
        EXPECT_OK(xtc_lock_release_all(m.mgr, m.id[0]));
        EXPECT_EQ(m.Stat().n_releases, names.size());
        EXPECT_OK(m.Try(1, 'a', kX));
    }
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Lockmgr, FailsCleanlyAtTheMemoryCap) {
    Manager m;
    xtc_locker_t locker = 0;

    ASSERT_OK(xtc_mem_set_cap(1));
    EXPECT_FAILS(xtc_lock_get(m.mgr, m.id[0], "a", 1, kX, 0), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_lockmgr_id(m.mgr, &locker), XTC_E_NOMEM);
    ASSERT_OK(xtc_mem_set_cap(0));
    EXPECT_OK(m.Try(1, 'a', kX));
}

TEST(Lockmgr, ReadersQueueBehindAWriterAndGoOnWhenItLeaves) {
    Reports reports;

    InProcess([] {
        Manager m;
        xtc_proc_info_t info;

        ASSERT_OK(m.Try(0, 'a', kS));
        Request &writer = m.Get(1, 'a', kX), &reader = m.Get(2, 'a', kS);
        EXPECT_EQ(reader.result, kPending);
        EXPECT_EQ(xtc_lockmgr_n_waiting(m.mgr), 2);
        EXPECT_FAILS(xtc_lock_get(m.mgr, m.id[1], "b", 1, kS, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_lockmgr_adopt(m.mgr, m.id[1]), XTC_E_INVAL);
        ASSERT_OK(xtc_proc_info(writer.pid, &info));
        EXPECT_EQ(info.park_reason, XTC_PARK_LOCKMGR);
        ASSERT_OK(xtc_exit_pid(writer.pid, 9));
        Settle();
        EXPECT_EQ(reader.result, XTC_OK);

        Stopwatch watch;
        Request &timed = m.Get(1, 'a', kX, 5 * XTC_MS);
        Request &behind = m.Get(3, 'a', kS);
        EXPECT_TRUE(Eventually([&] { return behind.result == XTC_OK; }));
        EXPECT_EQ(timed.result, XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 5 * XTC_MS);
        EXPECT_EQ(m.Stat().n_timeouts, 1U);
        EXPECT_EQ(m.Stat().n_acquires, 3U);
    });
}

TEST(Lockmgr, TheMatrixDecidesUpgradesAndDowngrades) {
    InProcess([] {
        Manager m;
        xtc_lockmgr_holder_t holder;

        ASSERT_OK(m.Try(0, 'a', XTC_LOCK_IS));
        ASSERT_OK(m.Try(1, 'a', XTC_LOCK_IX));
        Request &writer = m.Get(2, 'a', kX), &upgrade = m.Upgrade(0, 'a', kS);
        EXPECT_EQ(upgrade.result, kPending);
        m.Put(1, 'a');
        EXPECT_EQ(upgrade.result, XTC_OK);
        EXPECT_FAILS(xtc_lock_upgrade(m.mgr, m.id[0], "a", 1, XTC_LOCK_IS), XTC_E_INVAL);
        EXPECT_FAILS(xtc_lock_downgrade(m.mgr, m.id[0], "a", 1, XTC_LOCK_IX), XTC_E_INVAL);
        EXPECT_EQ(writer.result, kPending);
        EXPECT_OK(xtc_lock_downgrade(m.mgr, m.id[0], "a", 1, XTC_LOCK_NL));
        Settle();
        EXPECT_EQ(writer.result, XTC_OK);
        m.Put(0, 'a');
        ASSERT_EQ(xtc_lockmgr_holders(m.mgr, "a", 1, &holder, 1), 1);
        EXPECT_EQ(holder.who.pid, writer.pid);
        EXPECT_EQ(holder.who.exclusive, 1);
        EXPECT_EQ(holder.locker, m.id[2]);
        EXPECT_EQ(holder.mode, kX);
    });
}

TEST(Lockmgr, AVectorStopsAtItsFirstFailure) {
    Manager m;
    xtc_lock_req_t reqs[] = {
        {XTC_LOCK_OP_GET, kS, "a", 1, 0, {}},       {XTC_LOCK_OP_UPGRADE, kX, "a", 1, 0, {}},
        {XTC_LOCK_OP_DOWNGRADE, kS, "a", 1, 0, {}}, {XTC_LOCK_OP_GET, kX, "b", 1, XTC_US, {}},
        {XTC_LOCK_OP_PUT, kX, "b", 1, 0, {}},       {XTC_LOCK_OP_PUT_ALL, kX, nullptr, 0, 0, {}}};
    int done = -1;

    ASSERT_OK(m.Try(1, 'b', kS));
    EXPECT_FAILS(xtc_lock_vec(m.mgr, m.id[0], reqs, 6, &done), XTC_E_AGAIN);
    EXPECT_EQ(done, 3);
    EXPECT_EQ(m.Try(1, 'a', kX), XTC_E_AGAIN);
    EXPECT_OK(m.Try(1, 'a', kS));
    EXPECT_OK(xtc_lock_release_all(m.mgr, m.id[1]));
    EXPECT_OK(xtc_lock_vec(m.mgr, m.id[0], reqs, 6, &done));
    EXPECT_EQ(done, 6);
    EXPECT_EQ(xtc_lockmgr_n_held(m.mgr), 0);
}

// The victim of a cycle of four lockers, of which 1 holds the fewest locks and 2 the most.
int VictimOfCycle(xtc_lock_detect_t detect, xtc_lock_victim_t policy) {
    Manager m(detect, policy);
    int n_victims = -1, victim = -1;
    char extra = 'k';

    for (int who : {0, 2, 2, 3}) {
        EXPECT_OK(m.Try(who, extra++, kS));
    }
    for (int who = 0; who < 4; who++) {
        EXPECT_OK(m.Try(who, "abcd"[who], kX));
    }
    for (int who = 0; who < 4; who++) {
        m.Get(who, "bcda"[who], kX);
    }
    if (detect == XTC_LOCK_DETECT_NONE) {
        EXPECT_EQ(xtc_lockmgr_n_waiting(m.mgr), 4);
        EXPECT_OK(xtc_lockmgr_check_deadlocks(m.mgr, &n_victims));
        EXPECT_EQ(n_victims, 1);
    } else if (detect == XTC_LOCK_DETECT_PERIODIC) {
        EXPECT_TRUE(Eventually([&] { return xtc_lockmgr_n_waiting(m.mgr) == 3; }));
    }
    Settle();
    EXPECT_EQ(m.Stat().n_deadlocks_found, 1U);
    EXPECT_EQ(m.Stat().n_held, 8);
    for (int who = 0; who < 4; who++) {
        victim = m.requests[who].result == XTC_E_DEADLK ? who : victim;
    }
    return victim;
}

TEST(Lockmgr, EachPolicyChoosesItsVictimInEachDetectMode) {
    InProcess([] {
        std::set<int> drawn;

        for (xtc_lock_detect_t detect :
             {XTC_LOCK_DETECT_NONE, XTC_LOCK_DETECT_ON_BLOCK, XTC_LOCK_DETECT_PERIODIC}) {
            EXPECT_EQ(VictimOfCycle(detect, XTC_LOCK_VICTIM_DEFAULT), 3);
            EXPECT_EQ(VictimOfCycle(detect, XTC_LOCK_VICTIM_YOUNGEST), 3);
            EXPECT_EQ(VictimOfCycle(detect, XTC_LOCK_VICTIM_OLDEST), 0);
            EXPECT_EQ(VictimOfCycle(detect, XTC_LOCK_VICTIM_MIN_LOCKS), 1);
            EXPECT_EQ(VictimOfCycle(detect, XTC_LOCK_VICTIM_MAX_LOCKS), 2);
        }
        for (int round = 0; round < 200 && drawn.size() < 4; round++) {
            drawn.insert(VictimOfCycle(XTC_LOCK_DETECT_NONE, XTC_LOCK_VICTIM_RANDOM));
        }
        EXPECT_EQ(drawn, (std::set<int>{0, 1, 2, 3}));
    });
}

TEST(Lockmgr, FailchkFreeAndDestroyEndWaits) {
    InProcess([] {
        Manager m;

        ASSERT_OK(m.Try(0, 'a', kX));
        ASSERT_OK(m.Try(1, 'b', kX));
        Request &failed = m.Get(1, 'a', kX), &freed = m.Get(2, 'a', kX), &heir = m.Get(3, 'b', kX);
        EXPECT_OK(xtc_lockmgr_failchk(m.mgr, m.id[1]));
        EXPECT_OK(xtc_lockmgr_id_free(m.mgr, m.id[2]));
        Request &last = m.Get(1, 'a', kS);
        EXPECT_EQ(failed.result, XTC_E_ABORTED);
        EXPECT_EQ(freed.result, XTC_E_ABORTED);
        EXPECT_EQ(heir.result, XTC_OK);
        EXPECT_EQ(last.result, kPending);
        xtc_lockmgr_destroy(m.mgr);
        m.mgr = nullptr;
        Settle();
        EXPECT_EQ(last.result, XTC_E_INVAL);
    });
}

TEST(Lockmgr, OnlyAnAbnormalEndFailsAProcessesLockers) {
    enum End { kReturns, kExits, kKilled, kKilledJustAfterGrant };

    for (End end : {kReturns, kExits, kKilled, kKilledJustAfterGrant}) {
        Reports reports;

        InProcess([&] {
            Manager m;
            xtc_locker_t locker = 0;

            ASSERT_OK(m.Try(0, 'a', kX));
            xtc_pid_t pid = Spawn([&] {
                EXPECT_OK(xtc_lockmgr_id(m.mgr, &locker));
                EXPECT_OK(xtc_lock_get(m.mgr, locker, "a", 1, kX, XTC_FOREVER));
                if (end != kReturns) {
                    end == kExits ? (void)xtc_exit_self(3) : Idle();
                }
            });
            Settle();
            Request &next = m.Get(1, 'a', kX);
            EXPECT_OK(xtc_lock_put(m.mgr, m.id[0], "a", 1));
            if (end != kKilledJustAfterGrant) {
                Settle();
            }
            if (end >= kKilled) {
                EXPECT_OK(xtc_exit_pid(pid, end == kKilled ? 0 : 9));
            }
            Settle();
            EXPECT_FALSE(IsAlive(pid));
            EXPECT_EQ(next.result, end == kReturns ? kPending : XTC_OK);
            EXPECT_EQ(xtc_lockmgr_id_free(m.mgr, locker), end == kReturns ? XTC_OK : XTC_E_INVAL);
        });
        EXPECT_EQ(reports.Lines("released 1 lock ").size(), end == kReturns ? 0U : 1U);
    }
}

// An owner makes a locker and locks "a". A user is handed it, and locks "b" or adopts it.
struct Handover : Manager {
    explicit Handover(bool adopts = false) {
        owner = SpawnMonitored([this] {
            EXPECT_OK(xtc_lockmgr_id(mgr, &locker));
            EXPECT_OK(xtc_lock_get(mgr, locker, "a", 1, kX, 0));
            (void)Receive();
        });
        Settle();
        user = SpawnMonitored([this, adopts] {
            EXPECT_OK(adopts ? xtc_lockmgr_adopt(mgr, locker)
                             : xtc_lock_get(mgr, locker, "b", 1, kX, 0));
            (void)Receive();
        });
        Settle();
    }

    // The locks that are left after a kill, or -1 if the locker is freed as well.
    int AfterKilling(const Child &child) const {
        EXPECT_OK(xtc_exit_pid(child.pid, 9));
        EXPECT_TRUE(WasKilled(Join(child), 9));
        return Stat().n_held - (Stat().n_lockers == 5 ? 0 : 1);
    }

    xtc_locker_t locker = 0;
    Child owner, user;
};

TEST(Lockmgr, ALockerThatIsHandedOnFailsWithItsUser) {
    Reports reports;

    InProcess([] {
        Handover user_first;
        EXPECT_EQ(user_first.AfterKilling(user_first.user), 0);
        EXPECT_FAILS(xtc_lock_get(user_first.mgr, user_first.locker, "c", 1, kX, 0), XTC_E_ABORTED);
        EXPECT_OK(xtc_lock_release_all(user_first.mgr, user_first.locker));
        Thread([&] {
            EXPECT_OK(xtc_lock_get(user_first.mgr, user_first.locker, "c", 1, kX, 0));
        }).Join();
        EXPECT_EQ(user_first.AfterKilling(user_first.owner), -1);

        Handover given;
        Send(given.owner.pid, 0);
        EXPECT_TRUE(EndedCleanly(Join(given.owner)));
        EXPECT_EQ(given.AfterKilling(given.user), -1);

        Handover owner_first;
        EXPECT_EQ(owner_first.AfterKilling(owner_first.owner), 2);
        EXPECT_EQ(owner_first.AfterKilling(owner_first.user), -1);

        Handover adopted(true);
        EXPECT_EQ(adopted.AfterKilling(adopted.user), -1);
        EXPECT_EQ(adopted.AfterKilling(adopted.owner), -1);

        Handover lent;
        Send(lent.user.pid, 0);
        EXPECT_TRUE(EndedCleanly(Join(lent.user)));
        EXPECT_EQ(lent.Stat().n_held, 2);
        EXPECT_EQ(lent.AfterKilling(lent.owner), -1);

        Handover to_thread;
        Thread([&] {
            EXPECT_OK(xtc_lock_upgrade(to_thread.mgr, to_thread.locker, "b", 1, kX));
        }).Join();
        EXPECT_EQ(to_thread.AfterKilling(to_thread.user), 2);
        EXPECT_EQ(to_thread.AfterKilling(to_thread.owner), -1);
    });
}

TEST(Lockmgr, ALockThatIsGrantedWhileTheLastUserFailsIsKept) {
    Reports reports;
    Executor exec(2);
    Random random(1);

    InProcess(exec, [&] {
        Manager m;

        for (int round = 0; round < 200; round++) {
            const xtc_pid_t self = xtc_self();
            const Child user = SpawnMonitored(exec.loop(1), [&] {
                EXPECT_OK(m.Try(0, 'a', kX));
                EXPECT_OK(m.Try(0, 'b', kX));
                Send(self, 0);
                Idle();
            });
            (void)Receive();
            EXPECT_OK(xtc_exit_pid(user.pid, 9));
            Spin(random.Below(20000));
            EXPECT_OK(m.Try(0, 'c', kX));
            EXPECT_TRUE(WasKilled(Join(user), 9));
            EXPECT_NE(xtc_lockmgr_n_held(m.mgr), 2);
            EXPECT_OK(xtc_lock_put(m.mgr, m.id[0], "c", 1));
            EXPECT_OK(xtc_lock_release_all(m.mgr, m.id[0]));
        }
    });
}

// The caller never waits, so the destroyer gets its turn when the budget runs out in a get.
TEST(Lockmgr, ADestroyFailsACallThatYields) {
    const int64_t before = MemoryUsed();

    for (bool killed : {false, true}) {
        Manager m;

        InProcess([&] {
            const Child caller = SpawnMonitored([&] {
                for (int i = 0; i < 100000 && m.Try(0, 'a', kX) == XTC_OK; i++) {
                }
                EXPECT_TRUE(Mentions(xtc_last_error(), "destroyed"));
            });
            xtc_yield();
            xtc_lockmgr_destroy(m.mgr);
            if (killed) {
                EXPECT_OK(xtc_exit_pid(caller.pid, 0));
            }
            EXPECT_EQ(EndedCleanly(Join(caller)), !killed);
        });
        m.mgr = nullptr;
    }
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Lockmgr, ADestroyFailsTheRestOfAVector) {
    Manager m;
    xtc_lock_req_t reqs[] = {{XTC_LOCK_OP_GET, kX, "a", 1, XTC_FOREVER, {}},
                             {XTC_LOCK_OP_GET, kX, "b", 1, XTC_FOREVER, {}}};
    int done = -1;

    ASSERT_OK(m.Try(0, 'a', kX));
    InProcess([&] {
        Request &vec = m.Start([&] { return xtc_lock_vec(m.mgr, m.id[1], reqs, 2, &done); });
        EXPECT_OK(xtc_lock_put(m.mgr, m.id[0], "a", 1));
        xtc_lockmgr_destroy(m.mgr);
        Settle();
        EXPECT_EQ(vec.result, XTC_E_INVAL);
    });
    m.mgr = nullptr;
    EXPECT_EQ(done, 1);
}

TEST(Lockmgr, ATimerCallbackCannotWait) {
    Manager m;
    Loop loop;
    int result = kPending;

    ASSERT_OK(m.Try(0, 'a', kX));
    SetTimer(loop, 0, [&] { result = xtc_lock_get(m.mgr, m.id[1], "a", 1, kX, XTC_FOREVER); });
    loop.Run();
    EXPECT_EQ(result, XTC_E_INVAL);
    EXPECT_EQ(xtc_lockmgr_n_waiting(m.mgr), 0);
}

TEST(Lockmgr, TheWokenSideMayDestroyTheManagerAtOnce) {
    for (int round = 0; round < 50; round++) {
        Manager m;
        xtc_lockmgr_t *mgr = m.mgr;

        for (char obj = 'a'; obj <= 'z'; obj++) {
            ASSERT_OK(m.Try(0, obj, kX));
        }
        m.mgr = nullptr;
        Thread waiter([&] {
            EXPECT_OK(xtc_lock_get(mgr, m.id[1], "m", 1, kX, kPatience));
            xtc_lockmgr_destroy(mgr);
        });
        ASSERT_TRUE(Eventually([&] { return xtc_lockmgr_n_waiting(mgr) == 1; }));
        EXPECT_OK(round % 2 == 0 ? xtc_lock_release_all(mgr, m.id[0])
                                 : xtc_lockmgr_id_free(mgr, m.id[0]));
    }
}

// A loop that nobody runs is as good as one that is held.
TEST(HeldLoop, ItsRequestsArePassedOverAndAskAgain) {
    for (int64_t timeout_ns : {kPatience, int64_t{0}}) {
        Manager m;
        int results[2] = {kPending, kPending};
        Loop held;
        EXPECT_OK(m.Try(0, 'a', kX));
        for (int i = 0; i < 2; i++) {
            Spawn(held,
                  [&, i] { results[i] = xtc_lock_get(m.mgr, m.id[1 + i], "a", 1, kX, kHour); });
        }
        held.RunReady();
        m.Put(0, 'a');
        EXPECT_TRUE(Eventually(
            [&] { return xtc_lock_get(m.mgr, m.id[3], "a", 1, kX, timeout_ns) == XTC_OK; }));
        EXPECT_OK(xtc_lockmgr_failchk(m.mgr, m.id[1]));
        held.RunReady();
        EXPECT_EQ(results[0], XTC_E_ABORTED);
        EXPECT_EQ(results[1], kPending);
        m.Put(3, 'a');
        held.Run();
        EXPECT_OK(results[1]);
        EXPECT_EQ(xtc_lockmgr_n_held(m.mgr), 1);
    }
}

} // namespace
} // namespace xtc_test
