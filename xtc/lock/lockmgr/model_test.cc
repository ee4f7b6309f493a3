// The lock manager against a model that lists every edge, and under a storm of real transactions.
#include <algorithm>
#include <array>
#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kLockers = 9;
constexpr int kObjects = 4;
constexpr int kPending = 1;

// For each mode, the set of requests that it blocks.
using Matrix = std::vector<unsigned>;

const Matrix kStandard = {0, 0x154, 0x1fe, 0, 0x186, 0x104, 0x186, 0x054, 0x176};

class Model {
  public:
    explicit Model(Matrix blocks) : blocks_(std::move(blocks)) {}

    bool Holds(int locker, int object) const { return holds_[object][locker].held; }
    bool Waits(int locker) const { return wanted_[locker].object >= 0; }
    unsigned Blocked(int locker, int object) const { return holds_[object][locker].blocks; }

    void Get(int locker, int object, int mode) {
        std::vector<int> &queue = queues_[object];
        unsigned own = Blocked(locker, object);

        if (Holds(locker, object) && (blocks_[mode] & ~own) == 0 &&
            Blockers(locker, object, mode).empty()) {
            return;
        }
        wanted_[locker] = {object, mode};
        queue.insert(std::find_if(queue.begin(), queue.end(),
                                  [&](int other) { return Has(own, wanted_[other].mode); }),
                     locker);
    }

    void Put(int locker, int object) { holds_[object][locker] = {}; }

    int Downgrade(int locker, int object, int mode) {
        if (!Holds(locker, object) || (blocks_[mode] & ~Blocked(locker, object)) != 0) {
            return XTC_E_INVAL;
        }
        if (!Blockers(locker, object, mode).empty()) {
            return XTC_E_AGAIN;
        }
        holds_[object][locker].blocks = blocks_[mode];
        return XTC_OK;
    }

    void Withdraw(int locker) {
        if (Waits(locker)) {
            std::vector<int> &queue = queues_[wanted_[locker].object];

            queue.erase(std::find(queue.begin(), queue.end(), locker));
            wanted_[locker] = {};
        }
    }

    // Grants what waits for nobody, and so never what conflicts.
    void Grant() {
        for (int pass = 0; pass < kLockers; pass++) {
            for (int locker = 0; locker < kLockers; locker++) {
                if (Waits(locker) && Edges(locker).empty()) {
                    Hold &hold = holds_[wanted_[locker].object][locker];

                    hold = {true, hold.blocks | blocks_[wanted_[locker].mode]};
                    Withdraw(locker);
                }
            }
        }
    }

    bool IsInCycle(int locker) const {
        std::set<int> reached;

        for (std::vector<int> open = Edges(locker); !open.empty();) {
            int next = open.back();

            open.pop_back();
            if (reached.insert(next).second) {
                std::vector<int> more = Edges(next);
                open.insert(open.end(), more.begin(), more.end());
            }
        }
        return reached.count(locker) != 0;
    }

  private:
    struct Hold {
        bool held = false;
        unsigned blocks = 0;
    };
    struct Wanted {
        int object = -1;
        int mode = 0;
    };

    static bool Has(unsigned modes, int mode) { return (modes >> mode & 1) != 0; }

    std::vector<int> Blockers(int locker, int object, int mode) const {
        std::vector<int> blockers;

        for (int other = 0; other < kLockers; other++) {
            if (other != locker && Has(Blocked(other, object), mode)) {
                blockers.push_back(other);
            }
        }
        return blockers;
    }

    std::vector<int> Edges(int locker) const {
        if (!Waits(locker)) {
            return {};
        }
        auto [object, mode] = wanted_[locker];
        std::vector<int> edges = Blockers(locker, object, mode);

        for (auto ahead = queues_[object].begin(); *ahead != locker; ++ahead) {
            int theirs = wanted_[*ahead].mode;

            if (Has(blocks_[theirs], mode) || Has(blocks_[mode], theirs)) {
                edges.push_back(*ahead);
            }
        }
        return edges;
    }

    Matrix blocks_;
    std::array<std::array<Hold, kLockers>, kObjects> holds_{};
    std::array<std::vector<int>, kObjects> queues_;
    std::array<Wanted, kLockers> wanted_{};
};

// Odd seeds use the standard modes; even ones draw a matrix, which need not be symmetric.
Matrix MatrixOf(uint64_t seed) {
    Random random(seed);
    Matrix blocks(2 + random.Below(XTC_LOCK_MODES_MAX - 1));

    for (unsigned &row : blocks) {
        row = random.Below(1 << blocks.size());
    }
    return seed % 2 == 1 ? kStandard : blocks;
}

class Trial {
  public:
    explicit Trial(uint64_t seed) : random_(seed), blocks_(MatrixOf(seed)), model_(blocks_) {
        xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;
        std::vector<uint8_t> conflicts;

        for (unsigned row : blocks_) {
            for (size_t mode = 0; mode < blocks_.size(); mode++) {
                conflicts.push_back(row >> mode & 1);
            }
        }
        opts.conflicts = seed % 2 == 1 ? nullptr : conflicts.data();
        opts.n_modes = static_cast<int>(blocks_.size());
        opts.n_partitions = 1 + random_.Below(5);
        opts.victim = static_cast<xtc_lock_victim_t>(random_.Below(6));
        on_block_ = random_.OneIn(2);
        opts.detect_mode = on_block_ ? XTC_LOCK_DETECT_ON_BLOCK : XTC_LOCK_DETECT_NONE;
        EXPECT_OK(xtc_lockmgr_create(&opts, &mgr_));
        for (xtc_locker_t &locker : lockers_) {
            EXPECT_OK(xtc_lockmgr_id(mgr_, &locker));
        }
    }

    // Returns the number of victims.
    int Run(int n_steps) {
        for (int step = 0; step < n_steps && !testing::Test::HasFailure(); step++) {
            bool checked = Step();

            Settle();
            Compare(checked || on_block_);
        }
        xtc_lockmgr_destroy(mgr_);
        Settle();
        return n_victims_;
    }

  private:
    // True if it ran the deadlock check.
    bool Step() {
        int who = random_.Below(kLockers), object = random_.Below(kObjects);
        int mode = random_.Below(static_cast<int>(blocks_.size())), action = random_.Below(20);
        auto as_mode = static_cast<xtc_lock_mode_t>(mode);

        if (action < 13 && !model_.Waits(who)) {
            model_.Get(who, object, mode);
            results_[who] = kPending;
            Spawn([this, who, object, as_mode] {
                results_[who] =
                    xtc_lock_get(mgr_, lockers_[who], &object, sizeof object, as_mode, XTC_FOREVER);
            });
        } else if (action == 13 || action == 14) {
            EXPECT_EQ(xtc_lock_put(mgr_, lockers_[who], &object, sizeof object),
                      model_.Holds(who, object) ? XTC_OK : XTC_E_INVAL);
            model_.Put(who, object);
        } else if (action == 15 || action == 16) {
            EXPECT_EQ(xtc_lock_downgrade(mgr_, lockers_[who], &object, sizeof object, as_mode),
                      model_.Downgrade(who, object, mode));
        } else if (action == 17) {
            EXPECT_OK(xtc_lockmgr_failchk(mgr_, lockers_[who]));
            model_.Withdraw(who);
            for (int each = 0; each < kObjects; each++) {
                model_.Put(who, each);
            }
        } else if (action == 18) {
            EXPECT_OK(xtc_lockmgr_check_deadlocks(mgr_, nullptr));
        }
        return action == 18;
    }

    void Compare(bool checked) {
        const Model before = model_;

        for (int who = 0; who < kLockers; who++) {
            if (results_[who] == XTC_E_DEADLK) {
                EXPECT_TRUE(checked && before.IsInCycle(who)) << "a victim without a cycle";
                model_.Withdraw(who);
                results_[who] = XTC_OK;
                n_victims_++;
            }
        }
        model_.Grant();
        for (int who = 0; who < kLockers; who++) {
            EXPECT_EQ(results_[who] == kPending, model_.Waits(who)) << "locker " << who;
            EXPECT_FALSE(checked && model_.IsInCycle(who)) << "a cycle is left";
        }
        for (int object = 0; object < kObjects; object++) {
            CompareHolders(object);
        }
    }

    void CompareHolders(int object) {
        xtc_lockmgr_holder_t holders[kLockers];
        int n = xtc_lockmgr_holders(mgr_, &object, sizeof object, holders, kLockers);

        for (int who = 0; who < kLockers; who++) {
            const auto *found = std::find_if(holders, holders + n, [&](const auto &holder) {
                return holder.locker == lockers_[who];
            });
            unsigned modes = found != holders + n ? found->modes : 0, blocked = 0;

            for (size_t mode = 0; mode < blocks_.size(); mode++) {
                blocked |= (modes >> mode & 1) != 0 ? blocks_[mode] : 0;
            }
            EXPECT_EQ(modes != 0, model_.Holds(who, object));
            EXPECT_EQ(blocked, model_.Blocked(who, object));
        }
    }

    Random random_;
    Matrix blocks_;
    Model model_;
    bool on_block_ = false;
    xtc_lockmgr_t *mgr_ = nullptr;
    std::array<xtc_locker_t, kLockers> lockers_{};
    std::array<int, kLockers> results_{};
    int n_victims_ = 0;
};

TEST(LockmgrModel, GrantsAndVictimsAreTheModels) {
    int n_victims = 0;

    for (uint64_t seed : Seeds(Scaled(50) + 4)) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        InProcess([&] { n_victims += Trial(seed).Run(300); });
        ASSERT_FALSE(HasFailure());
    }
    EXPECT_GT(n_victims, 0);
}

// Moves a unit between accounts, read under S and written under X. Only the locks protect them.
void Transfer(xtc_lockmgr_t *mgr, int *accounts, uint64_t seed, int *n_done) {
    Random random(seed);

    for (int round = 0; round < Scaled(300) + 40; round++) {
        int from = random.Below(kObjects), to = (from + 1 + random.Below(kObjects - 1)) % kObjects;
        int64_t timeout_ns = random.OneIn(4) ? 20 * XTC_US : kPatience;
        xtc_locker_t locker = 0;

        ASSERT_OK(xtc_lockmgr_id(mgr, &locker));
        int rc = xtc_lock_get(mgr, locker, &from, sizeof from, XTC_LOCK_S, timeout_ns);
        int balance = rc == XTC_OK ? accounts[from] : 0;

        xtc_yield();
        rc = rc == XTC_OK ? xtc_lock_get(mgr, locker, &to, sizeof to, XTC_LOCK_X, timeout_ns) : rc;
        rc = rc == XTC_OK ? xtc_lock_upgrade(mgr, locker, &from, sizeof from, XTC_LOCK_X) : rc;
        if (rc == XTC_OK) {
            accounts[from] = balance - 1;
            accounts[to]++;
            ++*n_done;
        }
        EXPECT_TRUE(rc == XTC_OK || rc == XTC_E_DEADLK ||
                    (rc == XTC_E_AGAIN && timeout_ns != kPatience));
        ASSERT_OK(xtc_lockmgr_id_free(mgr, locker));
    }
}

TEST(LockmgrModel, FibersAndThreadsKeepABalance) {
    for (xtc_lock_detect_t mode : {XTC_LOCK_DETECT_ON_BLOCK, XTC_LOCK_DETECT_PERIODIC}) {
        xtc_lockmgr_opts_t opts = XTC_LOCKMGR_OPTS_DEFAULT;
        xtc_lockmgr_t *mgr = nullptr;
        xtc_lockmgr_stat_t stat;
        int accounts[kObjects] = {}, n_done[8] = {};

        opts.detect_mode = mode;
        opts.detect_interval_ns = 30 * XTC_US;
        ASSERT_OK(xtc_lockmgr_create(&opts, &mgr));
        {
            Executor exec(2);
            Thread first([&] { Transfer(mgr, accounts, 6, &n_done[6]); });
            Thread second([&] { Transfer(mgr, accounts, 7, &n_done[7]); });

            for (int i = 0; i < 6; i++) {
                Spawn(
                    exec.loop(i % 2), [&, i] { Transfer(mgr, accounts, i, &n_done[i]); },
                    Options().Migratable(i < 3));
            }
            exec.Run();
        }
        ASSERT_OK(xtc_lockmgr_stat(mgr, &stat));
        EXPECT_EQ(accounts[0] + accounts[1] + accounts[2] + accounts[3], 0);
        EXPECT_GT(*std::max_element(n_done, n_done + 8), 0);
        EXPECT_GT(stat.n_deadlocks_found, 0U);
        EXPECT_EQ(stat.n_held + stat.n_waiting + stat.n_objects + stat.n_lockers, 0);
        xtc_lockmgr_destroy(mgr);
    }
}

} // namespace
} // namespace xtc_test
