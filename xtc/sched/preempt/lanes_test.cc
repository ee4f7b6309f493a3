// Lanes, on a clock that moves only when a process says that it has worked.
#include <array>
#include <vector>

#include "xtc/sched/preempt/preempt.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

int64_t now_ns;

class Lanes : public testing::Test {
  protected:
    Lanes() {
        seam_.clock_mono = [] { return now_ns; };
        static_cast<xtc_loop_t *>(loop_)->seam = &seam_;
    }
    ~Lanes() override { static_cast<xtc_loop_t *>(loop_)->seam = &xtc__real_seam; }

    Options In(int shares, int64_t latency_ns = 0) {
        Options options;
        EXPECT_OK(xtc_exec_class_create(loop_, shares, latency_ns, &options.sched_class));
        return options;
    }

    // Works in turns of `turn_ns`, which it adds to `*total`, until the clock reads `end_ns`.
    static void Work(int64_t turn_ns, int64_t end_ns, int64_t *total) {
        while (now_ns < end_ns) {
            now_ns += turn_ns;
            *total += turn_ns;
            xtc_yield();
        }
    }

    void Worker(const Options &options, int64_t turn_ns, int64_t *total) {
        Spawn(
            loop_, [=] { Work(turn_ns, end_ns_, total); }, options);
    }

    static double Ratio(int64_t a, int64_t b) {
        return static_cast<double>(a) / static_cast<double>(b);
    }

    const int64_t end_ns_ = now_ns + XTC_SEC;
    xtc__seam seam_ = xtc__real_seam;
    Loop loop_;
};

TEST_F(Lanes, ShareTimeByWeightWhateverTheirTurnsAndProcesses) {
    std::array<int64_t, 3> ran{};
    const Options heavy = In(300);
    const Options light = In(50);
    Worker(heavy, 70 * XTC_US, &ran[0]);
    for (int i = 0; i < 9; i++) {
        Worker(light, 900 * XTC_US, &ran[1]);
    }
    Worker(Options(), 200 * XTC_US, &ran[2]);
    loop_.Run();
    EXPECT_NEAR(Ratio(ran[0], ran[2]), 3.0, 0.03);
    EXPECT_NEAR(Ratio(ran[1], ran[2]), 0.5, 0.01);
}

TEST_F(Lanes, OneThatWasIdleHasSavedNothing) {
    int64_t steady = 0;
    int64_t late = 0;
    Worker(Options(), 100 * XTC_US, &steady);
    Spawn(
        loop_,
        [&] {
            xtc_proc_sleep(XTC_SEC / 2);
            Work(100 * XTC_US, end_ns_, &late);
        },
        In(XTC_EXEC_SHARES_DEFAULT));
    loop_.Run();
    EXPECT_NEAR(Ratio(late, XTC_SEC), 0.25, 0.01);
}

TEST_F(Lanes, ALatencyGetsATurnSoonerButNoLargerShare) {
    std::array<int64_t, 2> second_turn_after{};
    std::array<int64_t, 2> ran{};
    int64_t rest = 0;
    Worker(In(1000), 100 * XTC_US, &rest);
    for (const int i : {0, 1}) {
        Spawn(
            loop_,
            [&, i] {
                const int64_t start_ns = now_ns += 100 * XTC_US;
                xtc_yield();
                second_turn_after[i] = now_ns - start_ns;
                Work(100 * XTC_US, end_ns_, &ran[i]);
            },
            In(10, i * XTC_MS));
    }
    loop_.Run();
    EXPECT_GE(second_turn_after[0], 9 * XTC_MS);
    EXPECT_LE(second_turn_after[1], XTC_MS + 200 * XTC_US);
    EXPECT_NEAR(Ratio(ran[1], ran[0]), 1.0, 0.15);
}

TEST_F(Lanes, ANewOneStartsLevelOnALoopThatHasRunForMonths) {
    int64_t old = 0;
    int64_t young = 0;
    const Options options = In(XTC_EXEC_SHARES_DEFAULT);
    xtc__lanes *lanes = static_cast<xtc_loop_t *>(loop_)->preemption->lanes;
    lanes->level = lanes->lanes[0].virtual_time = UINT64_C(3) << 62;
    Worker(Options(), 100 * XTC_US, &old);
    Worker(options, 100 * XTC_US, &young);
    loop_.Run();
    EXPECT_NEAR(Ratio(young, old), 1.0, 0.01);
}

TEST_F(Lanes, AProcessCanChangeItsClass) {
    int64_t mover = 0;
    int64_t other = 0;
    const Options heavy = In(900);
    Worker(Options(), 100 * XTC_US, &other);
    Spawn(loop_, [&] {
        EXPECT_OK(xtc_proc_set_class(heavy.sched_class));
        Work(100 * XTC_US, end_ns_ - XTC_SEC / 2, &mover);
        EXPECT_OK(xtc_proc_set_class(nullptr));
        Work(100 * XTC_US, end_ns_, &mover);
    });
    loop_.Run();
    EXPECT_NEAR(Ratio(mover, XTC_SEC), (0.9 + 0.5) / 2, 0.01);
}

TEST_F(Lanes, RefuseWhatCannotWork) {
    xtc_exec_class_t cls = nullptr;
    EXPECT_FAILS(xtc_exec_class_create(nullptr, 1, 0, &cls), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_class_create(loop_, 1, 0, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_class_create(loop_, 0, 0, &cls), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_class_create(loop_, 1001, 0, &cls), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_class_create(loop_, 1, -1, &cls), XTC_E_INVAL);
    EXPECT_FAILS(xtc_proc_set_class(nullptr), XTC_E_INVAL);

    Options options;
    for (int i = 0; i < XTC_EXEC_CLASSES_MAX; i++) {
        options = In(1);
    }
    EXPECT_FAILS(xtc_exec_class_create(loop_, 1, 0, &cls), XTC_E_RESOURCE);
    const Loop other;
    EXPECT_FAILS(xtc_proc_spawn(other, DoNothing, nullptr, &options, nullptr), XTC_E_INVAL);
    EXPECT_OK(xtc_proc_spawn(loop_, DoNothing, nullptr, &options, nullptr));
    EXPECT_FAILS(xtc_proc_spawn(loop_, DoNothing, nullptr, &options.Migratable(), nullptr),
                 XTC_E_INVAL);
    loop_.Run();
}

TEST(LanesOnAnExecutor, CarryMessagesBesideMigratableProcesses) {
    constexpr int kRounds = 2000;
    Executor exec(2);
    InProcess(exec, [&] {
        std::vector<Child> children;
        for (int i = 0; i < 8; i++) {
            xtc_loop_t *loop = exec.loop(i % 2);
            Options options = Options().Migratable(i >= 4);
            if (i < 4) {
                EXPECT_OK(
                    xtc_exec_class_create(loop, 1 + i * 300, i * XTC_US, &options.sched_class));
            }
            children.push_back(SpawnMonitored(
                loop,
                [] {
                    for (int round = 0; round < kRounds; round++) {
                        EXPECT_EQ(Receive(), round);
                        xtc_yield();
                    }
                },
                options));
        }
        for (int round = 0; round < kRounds; round++) {
            for (const Child &child : children) {
                Send(child.pid, round);
            }
            xtc_yield();
        }
        for (const Child &child : children) {
            EXPECT_TRUE(EndedCleanly(Join(child)));
        }
    });
}

} // namespace
} // namespace xtc_test
