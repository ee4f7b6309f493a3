// The park routine's own rules. //xtc:timeouts_test goes over the kinds of wait that use it.
#include "xtc/sched/wait.h"

#include <atomic>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

xtc__waiter WaiterWith(const xtc__wait_ops *ops) {
    xtc__waiter waiter{};
    EXPECT_TRUE(xtc__waiter_init(&waiter));
    waiter.wait = {XTC_WAITS_SYNC, ops, 42, 0};
    return waiter;
}

void Grant(xtc__waiter *waiter, uint32_t value) {
    const xtc__wakeup wakeup = xtc__waiter_grant(waiter, value);
    xtc__wakeup_send(&wakeup);
}

TEST(Wait, AWaiterThatGivesUpIsWithdrawnOnce) {
    static int n_withdrawn;
    const xtc__wait_ops ops = {[](xtc__waiter *) { return ++n_withdrawn != 0; }, nullptr, nullptr,
                               false};
    const Body time_out = [&] {
        xtc__waiter waiter = WaiterWith(&ops);
        n_withdrawn = 0;
        EXPECT_EQ(xtc__wait(&waiter, xtc__deadline_after(XTC_US)), XTC_E_AGAIN);
        EXPECT_EQ(n_withdrawn, 1);
    };
    time_out();
    InProcess(time_out);
}

TEST(Wait, AGrantThatIsOnItsWayWinsOverATimeoutAndAKill) {
    const auto too_late = [](xtc__waiter *waiter) {
        Spawn([waiter] {
            EXPECT_OK(xtc_exit_pid(waiter->task->id, 0));
            Settle();
            Grant(waiter, 7);
        });
        return false;
    };
    const xtc__wait_ops ops = {too_late, nullptr, nullptr, false};
    uint32_t granted = 0;
    InProcess([&] {
        Join(SpawnMonitored([&] {
            xtc__waiter waiter = WaiterWith(&ops);
            EXPECT_OK(xtc__wait(&waiter, xtc__deadline_after(XTC_US)));
            granted = waiter.granted;
        }));
    });
    EXPECT_EQ(granted, 7U);
}

TEST(Wait, InspectionAsksTheWaitForItsBlockers) {
    const auto describe = [](const xtc__waiter *, xtc_proc_detail_t *out) {
        out->blockers[out->n_blockers++] = 99;
        return true;
    };
    const xtc__wait_ops ops = {nullptr, describe, nullptr, false};
    InProcess([&] {
        const xtc_pid_t pid = Spawn([&] {
            xtc__waiter waiter = WaiterWith(&ops);
            xtc__wait(&waiter, XTC_NEVER);
        });
        xtc_proc_detail_t detail{};
        Settle();
        ASSERT_OK(xtc_proc_detail(pid, &detail));
        EXPECT_EQ(detail.waits_for, XTC_WAITS_SYNC);
        EXPECT_EQ(detail.info.park_reason, XTC_PARK_SYNC);
        EXPECT_EQ(detail.wait_object, 42U);
        EXPECT_EQ(detail.n_blockers, 1);
        EXPECT_EQ(detail.blockers[0], 99U);
    });
}

TEST(Claim, ExactlyOneOfTwoSourcesAndTheTimeoutEndsAWait) {
    InProcess([] {
        for (const uint64_t seed : Seeds(Scaled(300))) {
            Random random(seed);
            xtc__waiter waiter = WaiterWith(nullptr);
            std::atomic<int> n_winners{0};
            waiter.claim = XTC__CLAIM_OPEN;
            const auto source = [&](uint32_t value, int delay) {
                return [&, value, delay] {
                    Spin(delay);
                    if (xtc__waiter_claim(&waiter)) {
                        n_winners++;
                        Grant(&waiter, value);
                    }
                };
            };
            Thread first(source(1, random.Below(2000))), second(source(2, random.Below(2000)));
            const int rc = xtc__wait(&waiter, xtc__deadline_after(random.Below(40000)));
            first.Join();
            second.Join();
            EXPECT_EQ(n_winners.load(), rc == XTC_OK ? 1 : 0) << seed;
            EXPECT_EQ(waiter.granted != 0, rc == XTC_OK) << seed;
        }
    });
}

} // namespace
} // namespace xtc_test
