// Trees of spawns: they run depth first, and none of their processes starves.
#include <algorithm>
#include <atomic>
#include <tuple>
#include <vector>

#include "xtc/sched/branches.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kFanout = 8;

struct Census {
    std::atomic<int> n_alive{0}, most_alive{0}, n_leaves{0};

    void Add(int count) {
        const int now = n_alive += count;
        for (int most = most_alive; now > most && !most_alive.compare_exchange_weak(most, now);) {
        }
    }
};

struct Node {
    Census *census;
    const Options *options; // or NULL, for children in a group
    int height;
    xtc_pid_t parent;
};

int RunNode(void *arg);

void RunAndReport(void *arg) {
    const xtc_pid_t parent = static_cast<Node *>(arg)->parent;
    Send(parent, RunNode(arg));
}

int RunNode(void *arg) {
    const Node node = *static_cast<Node *>(arg);
    Node child{node.census, node.options, node.height - 1, xtc_self()};
    xtc_group_t *group = nullptr;
    if (node.height == 0) {
        node.census->n_leaves++;
        return 0;
    }
    node.census->Add(kFanout);
    EXPECT_OK(node.options == nullptr ? xtc_group_create(nullptr, &group) : XTC_OK);
    for (int i = 0; i < kFanout; i++) {
        EXPECT_OK(group != nullptr ? xtc_group_spawn(group, RunNode, &child)
                                   : xtc_proc_spawn(xtc_loop_current(), RunAndReport, &child,
                                                    node.options, nullptr));
    }
    for (int i = 0; group == nullptr && i < kFanout; i++) {
        EXPECT_EQ(Receive(), 0);
    }
    EXPECT_OK(group != nullptr ? xtc_group_join(group) : XTC_OK);
    node.census->Add(-kFanout);
    return 0;
}

enum class Kind { kPinned, kMigratable, kGroup };

class Tree : public testing::TestWithParam<std::tuple<Kind, int>> {};

TEST_P(Tree, OnlyASmallPartOfItIsAliveAtOnce) {
    const auto [kind, n_loops] = GetParam();
    const Options options = Options().Migratable(kind == Kind::kMigratable);
    const int height = kSanitized ? 5 : 6;
    const int n_leaves = 1 << 3 * height;
    Census census;
    Node root{&census, kind == Kind::kGroup ? nullptr : &options, height, XTC_PID_NONE};
    Executor exec(n_loops);
    InProcess(exec, [&] { RunNode(&root); });
    EXPECT_EQ(census.n_leaves, n_leaves);
    // Breadth first, every leaf would be alive at once, and its ancestors too.
    EXPECT_LT(census.most_alive, kSanitized ? n_leaves : n_leaves / 4);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Tree,
                         testing::Combine(testing::Values(Kind::kPinned, Kind::kMigratable,
                                                          Kind::kGroup),
                                          testing::Values(1, 2)));

// Fills the caller's loop with parked processes, and has what `body` spawns be branches.
void InCrowd(const Body &body, int depth = XTC__BRANCH_DEPTH_MIN) {
    for (int i = 0; depth == XTC__BRANCH_DEPTH_MIN && i < XTC__BRANCH_CROWD; i++) {
        Spawn(Idle);
    }
    Spawn(depth == 1 ? body : Body([body, depth] { InCrowd(body, depth - 1); }));
}

size_t KeptBack() {
    const xtc_loop_t *loop = xtc_loop_current();
    return xtc__branches_count(&loop->pinned_branches) +
           xtc__branches_count(&loop->stealable_branches);
}

TEST(Branches, SiblingsStartInTheOrderOfSpawning) {
    constexpr int kCount = 10000;
    std::vector<int> order;
    InProcess([&] {
        InCrowd([&] {
            for (int i = 0; i < kCount; i++) {
                Spawn([&order, i] { order.push_back(i); });
            }
            EXPECT_EQ(KeptBack(), size_t{kCount});
        });
        EXPECT_TRUE(Eventually([&] { return order.size() == kCount; }));
    });
    EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
}

TEST(Branches, TheChildrenOfAProcessThatHasWaitedAreNotKeptBack) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        InCrowd([self] {
            EXPECT_OK(xtc_proc_sleep(XTC_MS));
            Spawn([] {});
            Send(self, static_cast<int>(KeptBack()));
        });
        EXPECT_EQ(Receive(), 0);
    });
}

TEST(Branches, AYieldLetsThemRun) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        InCrowd([self] {
            int n_run = 0;
            Spawn([&] { n_run++; });
            EXPECT_EQ(KeptBack(), 1U);
            xtc_yield();
            Send(self, n_run);
        });
        EXPECT_EQ(Receive(), 1);
    });
}

TEST(Branches, ALoopWithLanesKeepsNoneBack) {
    InProcess([] {
        xtc_exec_class_t lane = nullptr;
        const xtc_pid_t self = xtc_self();
        EXPECT_OK(xtc_exec_class_create(xtc_loop_current(), 1, 0, &lane));
        InCrowd([self] {
            Spawn([] {});
            Send(self, static_cast<int>(KeptBack()));
        });
        EXPECT_EQ(Receive(), 0);
    });
}

TEST(Branches, ATreeDoesNotWaitForEachTurnOfABusyNeighbour) {
    const Options options;
    Census census;
    Node root{&census, &options, 5, XTC_PID_NONE};
    int n_turns = 0;
    InProcess([&] {
        SpawnTask(xtc_loop_current(), [&](xtc_task_t *) {
            n_turns++;
            return XTC_TASK_RESCHED;
        });
        RunNode(&root);
    });
    EXPECT_LT(n_turns, census.n_leaves / 8);
}

TEST(Branches, ANeighbourThatNeverWaitsDoesNotMakeATreeGrowBreadthFirst) {
    const Options options;
    Census census;
    Node root{&census, &options, kSanitized ? 5 : 6, XTC_PID_NONE};
    InProcess([&] {
        Spawn([] {
            for (;;) {
                Receive(0);
            }
        });
        RunNode(&root);
    });
    EXPECT_LT(census.most_alive, census.n_leaves);
}

TEST(Branches, ThoseThatAThiefHasQueuedDoNotHoldUpTheRest) {
    std::atomic<bool> is_spawned{false}, is_held{false}, has_run{false};
    Executor exec(2);
    Spawn(exec.loop(1), [&] { BusyUntil([&] { return is_spawned.load(); }); });
    InProcess(exec, [&] {
        const xtc_pid_t self = xtc_self();
        const Body hold_the_thief = [&] {
            is_held = true;
            BusyUntil([&] { return has_run.load(); });
        };
        InCrowd([&, self] {
            Spawn(hold_the_thief, Options().Migratable());
            Spawn([] {}, Options().Migratable());
            Spawn([] {}, Options().Migratable());
            xtc__branches_release_family(xtc_loop_current());
            // The thief takes the first two, and so has the second queued behind the first.
            const xtc__steal_queue &queue = xtc_loop_current()->stealable;
            xtc_loop_current()->last_released =
                queue.entries[(queue.head + 1) % XTC__STEAL_QUEUE_SLOTS]->id;
            is_spawned = true;
            EXPECT_TRUE(BusyUntil([&] { return is_held.load(); }));
            SpawnTask(xtc_loop_current(),
                      [&](xtc_task_t *) { return has_run ? XTC_TASK_DONE : XTC_TASK_RESCHED; });
            Spawn([&, self] {
                has_run = true;
                Send(self, 1);
            });
        });
        EXPECT_EQ(Receive(kPatience / 2), 1);
    });
}

void SpawnSuccessor(void * /*unused*/) {
    xtc_proc_spawn(xtc_loop_current(), SpawnSuccessor, nullptr, nullptr, nullptr);
}

TEST(Branches, OneRunsBelowARecursionThatNeverEnds) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        InCrowd([self] {
            Spawn([self] { Send(self, 1); });
            EXPECT_NE(KeptBack(), 0U);
        });
        InCrowd([] { SpawnSuccessor(nullptr); });
        EXPECT_EQ(Receive(), 1);
    });
}

TEST(Branches, APeerTakesThoseOfAHeldLoop) {
    constexpr int kCount = 100;
    std::atomic<int> n_run{0};
    Executor exec(2);
    InProcess(exec, [&] {
        const xtc_pid_t self = xtc_self();
        InCrowd([&, self] {
            for (int i = 0; i < kCount; i++) {
                Spawn([&] { n_run++; }, Options().Migratable());
            }
            Send(self, BusyUntil([&] { return n_run == kCount; }) ? 1 : 0);
        });
        EXPECT_EQ(Receive(XTC_FOREVER), 1);
    });
}

TEST(Branches, AFinishEndsThoseThatHaveNotStarted) {
    xtc_pid_t pid = XTC_PID_NONE;
    Loop loop;
    Spawn(loop, [&] {
        InCrowd([&] {
            pid = Spawn(Idle);
            EXPECT_OK(xtc_loop_stop(xtc_loop_current()));
            xtc_loop_current()->turns_left = 0; // so that the stop is seen next
        });
    });
    loop.Run();
    EXPECT_TRUE(xtc__branches_exist(loop));
    loop.Finish();
    EXPECT_FALSE(IsAlive(pid));
}

} // namespace
} // namespace xtc_test
