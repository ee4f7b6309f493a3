
#include <atomic>
#include <set>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// A pool of the numbers from 1 up.
class Numbers {
  public:
    explicit Numbers(size_t max, int64_t idle_ns = 0) {
        xtc_pool_opts_t opts{};
        opts.name = "numbers";
        opts.max = max;
        opts.idle_ns = idle_ns;
        opts.user = this;
        opts.open = [](void *user, void **item) {
            auto *self = static_cast<Numbers *>(user);
            const int rc = self->before_open ? self->before_open() : XTC_OK;
            *item = Item(rc == XTC_OK ? ++self->n_opened : 0);
            return rc;
        };
        opts.close = [](void *user, void *) { static_cast<Numbers *>(user)->n_closed++; };
        EXPECT_OK(xtc_pool_create(&opts, &pool_));
    }
    ~Numbers() { Destroy(); }
    Numbers(const Numbers &) = delete;
    Numbers &operator=(const Numbers &) = delete;

    operator xtc_pool_t *() const { return pool_; }
    void Destroy() { xtc_pool_destroy(std::exchange(pool_, nullptr)); }

    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    static void *Item(intptr_t number) { return reinterpret_cast<void *>(number); }

    // Returns the number, or the error.
    intptr_t Get(int64_t timeout_ns = kHour) {
        void *item = nullptr;
        const int rc = xtc_pool_get(pool_, &item, timeout_ns);
        return rc == XTC_OK ? reinterpret_cast<intptr_t>(item) : rc;
    }
    int Put(intptr_t number) { return xtc_pool_put(pool_, Item(number)); }

    std::function<int()> before_open;
    std::atomic<int> n_opened{0}, n_closed{0};

  private:
    xtc_pool_t *pool_ = nullptr;
};

TEST(Pool, ReusesTheLatestItemAndServesWaitersInOrder) {
    InProcess([] {
        Numbers pool(2);
        std::vector<intptr_t> got;
        EXPECT_EQ(pool.Get(), 1);
        EXPECT_EQ(pool.Get(), 2);
        EXPECT_EQ(pool.Get(0), XTC_E_AGAIN);
        EXPECT_TRUE(Mentions(xtc_last_error(), "all 2 items of numbers are in use"));
        const Child first = SpawnParked([&] { EXPECT_OK(pool.Put(got.emplace_back(pool.Get()))); });
        const Child second =
            SpawnParked([&] { EXPECT_OK(pool.Put(got.emplace_back(pool.Get()))); });
        EXPECT_STREQ(DetailOf(first.pid).wait_text, "numbers (all 2 in use)");
        EXPECT_EQ(DetailOf(first.pid).blockers[0], xtc_self());
        EXPECT_OK(pool.Put(2));
        EXPECT_OK(xtc_pool_discard(pool, Numbers::Item(1)));
        Join(first);
        Join(second);
        EXPECT_EQ(got, (std::vector<intptr_t>{2, 3}));
        EXPECT_FAILS(xtc_pool_put(pool, Numbers::Item(2)), XTC_E_INVAL);
        EXPECT_EQ(pool.Get(), 3);
        EXPECT_OK(pool.Put(3));
        pool.Destroy();
        EXPECT_EQ(pool.n_closed, 3);
    });
}

TEST(Pool, NobodyGetsTheItemOfAKilledHolder) {
    InProcess([] {
        Numbers pool(1);
        const Child holder = SpawnParked([&] {
            EXPECT_EQ(pool.Get(), 1);
            Idle();
        });
        EXPECT_OK(xtc_exit_pid(holder.pid, 9));
        EXPECT_EQ(pool.Get(), 2);
        EXPECT_EQ(pool.n_closed, 1);
        EXPECT_OK(pool.Put(2));
    });
}

TEST(Pool, AStreamThatOpenMadeOutlivesItsFirstHolder) {
    InProcess([] {
        const Server server(EchoLines);
        Numbers pool(1);
        xtc_stream_t pooled = 0;
        xtc_stream_t own = 0;
        pool.before_open = [&] { return (pooled = Connect(server.port)) != 0 ? XTC_OK : XTC_E_IO; };
        Join(SpawnMonitored([&] {
            own = Connect(server.port);
            EXPECT_OK(pool.Put(pool.Get()));
        }));
        EXPECT_EQ(Say(own, "hi\n"), XTC_E_CLOSED);
        EXPECT_OK(Say(pooled, "hi\n"));
        EXPECT_EQ(Line(pooled), "hi\n");
        EXPECT_OK(xtc_stream_close(pooled));
    });
}

TEST(Pool, ADestroyFailsWaitersAndClosesItemsAsTheyComeBack) {
    const int64_t before = MemoryUsed();
    InProcess([] {
        Numbers pool(1);
        xtc_pool_t *handle = pool;
        EXPECT_EQ(pool.Get(), 1);
        const Child waiter = SpawnParked([&] { EXPECT_EQ(pool.Get(), XTC_E_CLOSED); });
        pool.Destroy();
        Join(waiter);
        EXPECT_EQ(pool.n_closed, 0);
        EXPECT_OK(xtc_pool_put(handle, Numbers::Item(1)));
        EXPECT_EQ(pool.n_closed, 1);
    });
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Pool, APlaceThatWasHandedOverBeforeADestroyOpensNothing) {
    InProcess([] {
        Numbers pool(1);
        EXPECT_EQ(pool.Get(), 1);
        const Child waiter = SpawnParked([&] { EXPECT_EQ(pool.Get(), XTC_E_CLOSED); });
        EXPECT_OK(xtc_pool_discard(pool, Numbers::Item(1)));
        pool.Destroy();
        Join(waiter);
        EXPECT_EQ(pool.n_opened, 1);
    });
}

TEST(Pool, AnItemThatOpenGotOutlivesItsFirstHolder) {
    InProcess([] {
        Numbers inner(1);
        Numbers outer(1);
        outer.before_open = [&] { return inner.Get() == 1 ? XTC_OK : XTC_E_IO; };
        Join(SpawnMonitored([&] { EXPECT_OK(outer.Put(outer.Get())); }));
        EXPECT_EQ(inner.n_closed, 0);
        EXPECT_OK(inner.Put(1));
    });
}

TEST(Pool, ClosesIdleItemsWithNoFurtherCallAndTimesOutASlowOpen) {
    Simulate(1, [] {
        Numbers pool(2, 10 * XTC_SEC);
        EXPECT_EQ(pool.Get() + pool.Get(), 3);
        EXPECT_OK(pool.Put(1));
        EXPECT_OK(xtc_proc_sleep(5 * XTC_SEC));
        EXPECT_OK(pool.Put(2));
        for (const int n_closed : {0, 1, 2}) {
            EXPECT_OK(xtc_proc_sleep(4 * XTC_SEC));
            EXPECT_EQ(pool.n_closed, n_closed);
        }
        pool.before_open = [] { return xtc_proc_sleep(kHour); };
        EXPECT_EQ(pool.Get(XTC_SEC), XTC_E_AGAIN);
        EXPECT_EQ(xtc_deadline_left(), XTC_FOREVER);
    });
}

TEST(Pool, ThreadsAndFibersNeverShareAnItem) {
    Numbers pool(3);
    std::atomic<int> n_holders[4] = {};
    const auto use = [&] {
        for (int i = 0; i < 2000; i++) {
            const intptr_t number = pool.Get();
            ASSERT_TRUE(number >= 1 && number <= 3);
            EXPECT_EQ(++n_holders[number], 1);
            xtc_yield();
            n_holders[number]--;
            EXPECT_OK(pool.Put(number));
        }
    };
    Executor exec(2);
    const Thread thread(use);
    for (int i = 0; i < 6; i++) {
        Spawn(exec.loop(i % 2), use);
    }
    exec.Run();
}

int64_t Micros(uint64_t bound) {
    return static_cast<int64_t>(xtc_sim_rand(bound)) * XTC_US;
}

TEST(Pool, UnderRandomKillsAndFailuresEachItemIsClosedOnce) {
    const int64_t before = MemoryUsed();
    for (uint64_t seed = 1; seed <= 300 && !HasFailure(); seed++) {
        SCOPED_TRACE(seed);
        Simulate(seed, [] {
            Numbers pool(3, 40 * XTC_US);
            std::vector<Child> users(8);
            pool.before_open = [&] {
                const int rc = xtc_proc_sleep(Micros(30));
                EXPECT_LT(pool.n_opened - pool.n_closed, 3);
                return rc == XTC_OK && xtc_sim_rand(4) == 0 ? XTC_E_IO : rc;
            };
            for (Child &user : users) {
                user = SpawnMonitored([&] {
                    for (int i = 0; i < 10; i++) {
                        const intptr_t number = pool.Get(Micros(100));
                        xtc_proc_sleep(Micros(60));
                        if (number > 0) {
                            EXPECT_OK((i % 4 == 0 ? xtc_pool_discard
                                                  : xtc_pool_put)(pool, Numbers::Item(number)));
                        }
                    }
                });
            }
            for (const Child &user : users) {
                EXPECT_OK(xtc_proc_sleep(Micros(150)));
                (void)xtc_exit_pid(user.pid, 9);
                Join(user);
            }
            pool.before_open = nullptr;
            for (const intptr_t number : {pool.Get(0), pool.Get(0), pool.Get(0)}) {
                EXPECT_OK(pool.Put(number));
            }
            pool.Destroy();
            EXPECT_EQ(pool.n_closed, pool.n_opened);
        });
    }
    EXPECT_EQ(MemoryUsed(), before);
}

} // namespace
} // namespace xtc_test
