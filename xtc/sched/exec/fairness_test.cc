// Work that never ends does not starve the rest of its loop.
#include <string>
#include <tuple>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

struct Hog {
    const char *name;
    void (*start)(const Options &options);
};

void StartPingPong(const Options &options) {
    const Body echo = [] {
        for (xtc_msg_t msg{}; xtc_recv_ex(&msg, XTC_FOREVER) == XTC_OK;) {
            xtc_free(msg.data);
            TrySend(msg.from, 1);
        }
    };
    const xtc_pid_t peer = Spawn(echo, options);
    const Body serve = [peer, echo] {
        Send(peer, 1);
        echo();
    };
    Spawn(serve, options);
}

void StartYielder(const Options &options) {
    const Body body = [] {
        for (;;) {
            xtc_yield();
        }
    };
    Spawn(body, options);
}

// Its receives always succeed at once.
void StartSelfSender(const Options &options) {
    const Body body = [] {
        for (;;) {
            Send(xtc_self(), 1);
            Receive(XTC_FOREVER);
        }
    };
    Spawn(body, options);
}

void StartPoller(const Options &options) {
    const Body body = [] {
        for (;;) {
            Receive(0);
        }
    };
    Spawn(body, options);
}

void SpawnSuccessor(void *options) {
    xtc_proc_spawn(xtc_loop_current(), SpawnSuccessor, options, static_cast<Options *>(options),
                   nullptr);
}

void StartSpawnChain(const Options &options) {
    static Options kept;
    kept = options;
    SpawnSuccessor(&kept);
}

void StartRescheduler(const Options & /*options*/) {
    SpawnTask(xtc_loop_current(), [](xtc_task_t *) { return XTC_TASK_RESCHED; });
}

void RearmTimer(void * /*unused*/) {
    EXPECT_OK(xtc_timer_set(xtc_loop_current(), 0, RearmTimer, nullptr, nullptr));
}

void StartTimerChain(const Options & /*options*/) {
    RearmTimer(nullptr);
}

// The hog, whether it is migratable, and whether its victim is.
using Case = std::tuple<Hog, bool, bool>;

class Fairness : public testing::TestWithParam<Case> {};

TEST_P(Fairness, TimersProcessesAndMailFromThreadsStillGetThrough) {
    const Body victim = [] {
        std::get<0>(GetParam()).start(Options().Migratable(std::get<1>(GetParam())));
        Settle();
        const xtc_pid_t self = xtc_self();
        SetTimer(xtc_loop_current(), XTC_MS, [self] { Send(self, 1); });
        EXPECT_EQ(Receive(XTC_FOREVER), 1);
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(Settle))));
        const Thread sender([self] {
            EXPECT_TRUE(Eventually([self] { return IsParked(self); }));
            Send(self, 2);
        });
        EXPECT_EQ(Receive(XTC_FOREVER), 2);
    };
    Executor exec(1);
    InProcess(exec, victim, Options().Migratable(std::get<2>(GetParam())));
}

std::string CaseName(const testing::TestParamInfo<Case> &info) {
    const auto &[hog, hog_migratable, victim_migratable] = info.param;
    return std::string(hog_migratable ? "Migratable" : "Pinned") + hog.name + "Beside" +
           (victim_migratable ? "Migratable" : "Pinned");
}

INSTANTIATE_TEST_SUITE_P(
    Hogs, Fairness,
    testing::Combine(testing::Values(Hog{"PingPong", StartPingPong}, Hog{"Yielder", StartYielder},
                                     Hog{"SelfSender", StartSelfSender}, Hog{"Poller", StartPoller},
                                     Hog{"SpawnChain", StartSpawnChain},
                                     Hog{"Rescheduler", StartRescheduler},
                                     Hog{"TimerChain", StartTimerChain}),
                     testing::Bool(), testing::Bool()),
    CaseName);

// Far more loops than cores, each of which spins when it is idle.
TEST(ManyLoops, EveryStageOfEveryPipelineGetsThrough) {
    constexpr int kLoops = 64;
    constexpr int kItems = Scaled(2000);
    Executor exec(kLoops);
    InProcess(exec, [&] {
        for (const bool migratable : {false, true}) {
            xtc_pid_t next = xtc_self();
            for (int i = 0; i < kLoops; i++) {
                const Body stage = [next, is_source = i == kLoops - 1] {
                    for (int item = 0; item < kItems; item++) {
                        const int number = is_source ? item : Receive();
                        ASSERT_EQ(xtc_send_wait(next, &number, sizeof number, kPatience), XTC_OK);
                    }
                };
                next = Spawn(exec.loop(i), stage, Options().Capacity(32).Migratable(migratable));
            }
            for (int item = 0; item < kItems; item++) {
                ASSERT_EQ(Receive(), item);
            }
        }
    });
}

} // namespace
} // namespace xtc_test
