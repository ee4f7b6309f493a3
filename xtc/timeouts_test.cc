// The rule for every timeout, sleep and delay: only XTC_FOREVER is for ever.
#include <utility>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Expired : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Timeouts, Expired, testing::Values(0, -2, -5 * XTC_MS, INT64_MIN));

// Objects on which each call would wait for ever. A process makes them, and holds the locks.
struct Unavailable {
    Unavailable() {
        static const xtc_svr_callbacks_t callbacks = [] {
            xtc_svr_callbacks_t made{};
            made.handle_call = [](void *, const void *, size_t, xtc_svr_call_t *call) -> int {
                xtc_svr_call_save(call);
                return XTC_SVR_CONTINUE;
            };
            return made;
        }();
        EXPECT_OK(xtc_amutex_create(&mutex));
        EXPECT_OK(xtc_amutex_lock(mutex, 0));
        EXPECT_OK(xtc_arwlock_create(&rwlock));
        EXPECT_OK(xtc_arwlock_wrlock(rwlock, 0));
        EXPECT_OK(xtc_sem_create(0, &sem));
        EXPECT_OK(xtc_notify_create(&notify));
        EXPECT_OK(xtc_gate_create(&gate));
        EXPECT_OK(xtc_gate_enter(gate));
        EXPECT_OK(xtc_future_new_pair(&promise, &future));
        EXPECT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, nullptr, nullptr, &server));
        EXPECT_OK(xtc_sup_start(xtc_loop_current(), nullptr, nullptr, 0, &sup));
        full = Spawn(Idle, Options().Capacity(1));
        Send(full, 1);
    }

    ~Unavailable() {
        xtc_amutex_destroy(mutex);
        xtc_arwlock_destroy(rwlock);
        xtc_sem_destroy(sem);
        xtc_notify_destroy(notify);
        xtc_gate_destroy(gate);
        xtc_promise_drop(promise);
        xtc_future_drop(future);
        EXPECT_OK(xtc_svr_stop(server));
        EXPECT_OK(xtc_svr_join(server, kPatience));
        EXPECT_OK(xtc_sup_stop(sup));
        EXPECT_OK(xtc_sup_join(sup, kPatience));
    }

    Unavailable(const Unavailable &) = delete;
    Unavailable &operator=(const Unavailable &) = delete;

    void ExpectEachToTimeOut(int64_t ns) const {
        EXPECT_FAILS(xtc_send_wait(full, "", 1, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_amutex_lock(mutex, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_arwlock_rdlock(rwlock, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_arwlock_wrlock(rwlock, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_sem_acquire(sem, 1, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_notify_wait(notify, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_gate_drain(gate, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_future_wait(future, nullptr, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_svr_join(server, ns), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_sup_join(sup, ns), XTC_E_AGAIN);
        EXPECT_OK(xtc_proc_sleep(ns));
    }

    xtc_amutex_t *mutex = nullptr;
    xtc_arwlock_t *rwlock = nullptr;
    xtc_sem_t *sem = nullptr;
    xtc_notify_t *notify = nullptr;
    xtc_gate_t *gate = nullptr;
    xtc_promise_t *promise = nullptr;
    xtc_future_t *future = nullptr;
    xtc_svr_t *server = nullptr;
    xtc_supervisor_t *sup = nullptr;
    xtc_pid_t full = XTC_PID_NONE;
};

TEST_P(Expired, NoCallWaitsInAFiberATimerOrAThread) {
    InProcess([&] {
        const Unavailable objects;
        const Body each = [&] { objects.ExpectEachToTimeOut(GetParam()); };
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(each))));
        SetTimer(xtc_loop_current(), 0, each);
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        Thread(each).Join();
        EXPECT_FAILS(xtc_svr_call(xtc_svr_pid(objects.server), "", 1, nullptr, nullptr, GetParam()),
                     XTC_E_AGAIN);
    });
}

TEST_P(Expired, NoReceiveOrConditionWaits) {
    InProcess([&] {
        void *msg = nullptr;
        xtc_msg_t whole{};
        xtc_amutex_t *mutex = nullptr;
        xtc_acond_t *cond = nullptr;
        EXPECT_FAILS(xtc_recv(&msg, nullptr, GetParam()), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_recv_ex(&whole, GetParam()), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_recv_into(nullptr, 0, nullptr, GetParam()), XTC_E_AGAIN);
        Send(xtc_self(), 1);
        EXPECT_FAILS(xtc_recv_match(MatchNothing, nullptr, &msg, nullptr, GetParam()), XTC_E_AGAIN);
        EXPECT_EQ(Receive(GetParam()), 1);
        ASSERT_OK(xtc_amutex_create(&mutex));
        ASSERT_OK(xtc_acond_create(&cond));
        EXPECT_OK(xtc_amutex_lock(mutex, GetParam()));
        EXPECT_FAILS(xtc_acond_wait(cond, mutex, GetParam()), XTC_E_AGAIN);
        xtc_acond_destroy(cond);
        xtc_amutex_destroy(mutex);
    });
}

TEST_P(Expired, EachDelayIsOverAtOnce) {
    int n_fired = 0;
    Loop loop;
    SetTimer(loop, GetParam(), [&] { n_fired++; });
    SpawnTask(loop, [&, is_new = true](xtc_task_t *self) mutable {
        if (std::exchange(is_new, false)) {
            EXPECT_OK(xtc_task_park_on_timer(self, GetParam()));
            return XTC_TASK_PENDING;
        }
        n_fired++;
        return XTC_TASK_DONE;
    });
    Spawn(loop, [&] {
        const int one = 1;
        EXPECT_OK(xtc_send_after(xtc_self(), &one, sizeof one, GetParam(), nullptr));
        n_fired += Receive();
    });
    loop.Run();
    EXPECT_EQ(n_fired, 3);
    Spawn(loop, Idle);
    loop.RunReady();
    EXPECT_FAILS(xtc_loop_run_once(loop, GetParam()), XTC_E_AGAIN);
}

} // namespace
} // namespace xtc_test
