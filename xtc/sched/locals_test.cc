// Fiber-local storage.
#include <array>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Key {
  public:
    explicit Key(void (*destructor)(void *) = nullptr) {
        EXPECT_OK(xtc_fls_key_create(&key_, destructor));
    }
    ~Key() { EXPECT_OK(xtc_fls_key_delete(key_)); }
    Key(const Key &) = delete;
    Key &operator=(const Key &) = delete;

    operator xtc_fls_key_t() const { return key_; }

  private:
    xtc_fls_key_t key_ = 0;
};

void Increment(void *counter) {
    ++*static_cast<int *>(counter);
}

TEST(Locals, NeedAFiberAndALiveKey) {
    int value = 0;
    const Key key;
    EXPECT_FAILS(xtc_fls_key_create(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_fls_set(key, &value), XTC_E_INVAL);
    EXPECT_EQ(xtc_fls_get(key), nullptr);
    InProcess([&] {
        EXPECT_OK(xtc_fls_set(key, &value));
        for (const xtc_fls_key_t never_made : {xtc_fls_key_t{0}, UINT64_MAX}) {
            EXPECT_FAILS(xtc_fls_set(never_made, &value), XTC_E_INVAL);
            EXPECT_EQ(xtc_fls_get(never_made), nullptr);
            EXPECT_FAILS(xtc_fls_key_delete(never_made), XTC_E_INVAL);
        }
    });
}

TEST(Locals, EachFiberHasItsOwnAndStartsWithNull) {
    const Key key;
    int checked = 0;
    const Body check = [&] {
        int mine = 0;
        EXPECT_EQ(xtc_fls_get(key), nullptr);
        EXPECT_OK(xtc_fls_set(key, &mine));
        Settle();
        EXPECT_EQ(xtc_fls_get(key), &mine);
        checked++;
    };
    Loop loop;
    for (int round = 0; round < 3; round++) {
        Async(loop, check);
        Spawn(loop, check);
        loop.Run();
    }
    EXPECT_EQ(checked, 6);
}

TEST(Locals, FollowAFiberAcrossThreads) {
    const Key key;
    int value = 0;
    const Body body = [&] {
        EXPECT_OK(xtc_fls_set(key, &value));
        for (int hop = 0; hop < 4; hop++) {
            Migrate();
            EXPECT_EQ(xtc_fls_get(key), &value);
        }
    };
    Executor exec(2);
    InProcess(exec, body, Options().Migratable());
}

TEST(Locals, AreDestroyedAfterTheExitHooksHoweverTheFiberEnds) {
    const Key key(Call);
    const Body exit_self = [] { xtc_exit_self(1); };
    for (const Body &end : {Body([] {}), exit_self, Body(Idle)}) {
        std::string log;
        Loop loop;
        Spawn(loop, [&] {
            AtExit([&] { log += xtc_fls_get(key) != nullptr ? "hook " : "hook without value "; });
            EXPECT_OK(xtc_fls_set(key, Keep([&] { log += "destructor"; })));
            end();
        });
        loop.RunReady();
        loop.Finish();
        EXPECT_EQ(log, "hook destructor");
    }
}

TEST(Locals, OnlyTheLastValueIsDestroyedAndNotIfNull) {
    const Key replaced(Increment);
    const Key cleared(Increment);
    std::array<int, 3> destroyed{};
    Loop loop;
    Async(loop, [&] {
        EXPECT_OK(xtc_fls_set(replaced, &destroyed.at(0)));
        EXPECT_OK(xtc_fls_set(replaced, &destroyed.at(1)));
        EXPECT_OK(xtc_fls_set(cleared, &destroyed.at(2)));
        EXPECT_OK(xtc_fls_set(cleared, nullptr));
    });
    loop.Run();
    EXPECT_EQ(destroyed, (std::array<int, 3>{0, 1, 0}));
}

TEST(Locals, ARetiredKeysValuesAreForgotten) {
    int destroyed = 0;
    xtc_fls_key_t successor = 0;
    InProcess([&] {
        xtc_fls_key_t retired = 0;
        ASSERT_OK(xtc_fls_key_create(&retired, Increment));
        EXPECT_OK(xtc_fls_set(retired, &destroyed));
        EXPECT_OK(xtc_fls_key_delete(retired));
        ASSERT_OK(xtc_fls_key_create(&successor, Increment));
        EXPECT_EQ(xtc_fls_get(successor), nullptr);
        EXPECT_EQ(xtc_fls_get(retired), nullptr);
        EXPECT_FAILS(xtc_fls_set(retired, &destroyed), XTC_E_INVAL);
        EXPECT_FAILS(xtc_fls_key_delete(retired), XTC_E_INVAL);
    });
    EXPECT_EQ(destroyed, 0);
    EXPECT_OK(xtc_fls_key_delete(successor));
}

TEST(Locals, EveryKeyUpToTheLimitWorks) {
    std::vector<xtc_fls_key_t> keys(XTC_FLS_KEYS_MAX);
    std::vector<int> destroyed(keys.size());
    for (xtc_fls_key_t &key : keys) {
        ASSERT_OK(xtc_fls_key_create(&key, Increment));
    }
    xtc_fls_key_t extra = 0;
    EXPECT_FAILS(xtc_fls_key_create(&extra, nullptr), XTC_E_RESOURCE);
    EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(XTC_FLS_KEYS_MAX)));
    InProcess([&] {
        for (size_t i = 0; i < keys.size(); i++) {
            EXPECT_OK(xtc_fls_set(keys[i], &destroyed[i]));
        }
    });
    EXPECT_EQ(destroyed, std::vector<int>(keys.size(), 1));
    for (const xtc_fls_key_t key : keys) {
        EXPECT_OK(xtc_fls_key_delete(key));
    }
    const Key room_again;
}

int n_calls_with_local;

void CountCallWithLocal(void * /*local*/) {
    n_calls_with_local++;
}

// An address in the caller's frame. ASan may keep variables elsewhere.
#define LOCAL() (static_cast<char *>(__builtin_frame_address(0)) - 8)

TEST(DeadFrames, NothingIsCalledOnThemAfterAReturnAndEachIsReported) {
    const Reports reports;
    xtc_fls_key_t key = 0;
    int n_others = 0;
    ASSERT_OK(xtc_fls_key_create(&key, CountCallWithLocal));
    n_calls_with_local = 0;
    Loop loop;
    Spawn(
        loop,
        [&] {
            AtExit([&] { n_others++; });
            EXPECT_OK(xtc_proc_at_exit(CountCallWithLocal, LOCAL()));
            EXPECT_OK(xtc_defer_push(CountCallWithLocal, LOCAL()));
            EXPECT_OK(xtc_defer_push(Call, Keep([&] { n_others++; })));
            EXPECT_OK(xtc_fls_set(key, LOCAL()));
        },
        Options().Name("careless"));
    Async(loop, [] { EXPECT_OK(xtc_defer_push(CountCallWithLocal, LOCAL())); });
    loop.Run();
    EXPECT_EQ(n_calls_with_local, 0);
    EXPECT_EQ(n_others, 2);
    EXPECT_EQ(reports.Lines("(careless) left").size(), 3U);
    EXPECT_EQ(reports.Lines("xtc_defer_pop()").size(), 2U);
    EXPECT_OK(xtc_fls_key_delete(key));
}

TEST(DeadFrames, AnExitKeepsItsFramesButAHookThatReturnsDoesNot) {
    const Reports reports;
    n_calls_with_local = 0;
    Loop loop;
    Spawn(loop, [] {
        EXPECT_OK(xtc_defer_push(CountCallWithLocal, LOCAL()));
        AtExit([] { EXPECT_OK(xtc_defer_push(CountCallWithLocal, LOCAL())); });
        xtc_exit_self(0);
    });
    loop.Run();
    EXPECT_EQ(n_calls_with_local, 1);
    EXPECT_EQ(reports.Lines("left a deferred hook").size(), 1U);
}

TEST(DeadFrames, HibernationIsRefusedWhileSomethingPointsIntoThem) {
    xtc_fls_key_t key = 0;
    ASSERT_OK(xtc_fls_key_create(&key, nullptr));
    int n_refused = 0;
    Loop loop;
    Spawn(loop, [&] {
        n_refused += xtc_proc_hibernate(DoNothing, LOCAL()) == XTC_E_INVAL ? 1 : 0;
        EXPECT_OK(xtc_fls_set(key, LOCAL()));
        n_refused += xtc_proc_hibernate(DoNothing, nullptr) == XTC_E_INVAL ? 1 : 0;
        EXPECT_OK(xtc_fls_set(key, nullptr));
        EXPECT_OK(xtc_proc_at_exit(DoNothing, LOCAL()));
        n_refused += xtc_proc_hibernate(DoNothing, nullptr) == XTC_E_INVAL ? 1 : 0;
        xtc_exit_self(0);
    });
    loop.RunReady();
    EXPECT_EQ(n_refused, 3);
    EXPECT_OK(xtc_fls_key_delete(key));
}

} // namespace
} // namespace xtc_test
