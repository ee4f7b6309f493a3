#include <atomic>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Registry : public testing::Test {
  protected:
    void SetUp() override { ASSERT_OK(xtc_reg_create(&reg_)); }
    void TearDown() override { xtc_reg_destroy(reg_); }

    xtc_pid_t WhereIs(const std::string &name) {
        xtc_pid_t pid = 1;
        const int rc = xtc_reg_whereis(reg_, name.c_str(), &pid);
        EXPECT_EQ(rc, pid == XTC_PID_NONE ? XTC_E_NOTFOUND : XTC_OK);
        return pid;
    }

    xtc_reg_t *reg_ = nullptr;
};

TEST_F(Registry, ANameHasOneHolderUntilItIsUnregistered) {
    Loop loop;
    const xtc_pid_t first = Spawn(loop, Idle);
    const xtc_pid_t second = Spawn(loop, Idle);
    char name[] = "db";
    ASSERT_OK(xtc_reg_register(reg_, name, first));
    name[0] = 'x';
    EXPECT_EQ(WhereIs("db"), first);
    EXPECT_FAILS(xtc_reg_register(reg_, "db", second), XTC_E_INVAL);
    EXPECT_TRUE(Mentions(xtc_last_error(), "\"db\""));
    EXPECT_EQ(xtc_reg_count(reg_), 1);
    EXPECT_OK(xtc_reg_unregister(reg_, "db"));
    EXPECT_FAILS(xtc_reg_unregister(reg_, "db"), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_reg_whereis(reg_, "db", nullptr), XTC_E_NOTFOUND);
    EXPECT_OK(xtc_reg_register(reg_, "db", second));
    EXPECT_EQ(WhereIs("db"), second);
}

TEST_F(Registry, NamesAreFreeByTheTimeOfTheDown) {
    InProcess([&] {
        const Child child = SpawnMonitored(Idle);
        for (const char *name : {"taken", "sought", "removed", "counted"}) {
            ASSERT_OK(xtc_reg_register(reg_, name, child.pid));
        }
        ASSERT_OK(xtc_exit_pid(child.pid, 0));
        EXPECT_TRUE(WasKilled(Join(child), 0));
        EXPECT_OK(xtc_reg_register(reg_, "taken", xtc_self()));
        EXPECT_EQ(WhereIs("taken"), xtc_self());
        EXPECT_EQ(WhereIs("sought"), XTC_PID_NONE);
        EXPECT_FAILS(xtc_reg_unregister(reg_, "removed"), XTC_E_NOTFOUND);
        EXPECT_EQ(xtc_reg_count(reg_), 1);
        EXPECT_FAILS(xtc_reg_register(reg_, "late", child.pid), XTC_E_INVAL);
    });
}

TEST_F(Registry, DeadNamesDoNotPileUp) {
    InProcess([&] {
        const int64_t before = MemoryUsed();
        for (int i = 0; i < 1000; i++) {
            const Child child = SpawnMonitored([] {});
            ASSERT_OK(xtc_reg_register(reg_, std::to_string(i).c_str(), child.pid));
            Join(child);
        }
        EXPECT_LT(MemoryUsed() - before, 4096);
    });
}

TEST_F(Registry, EachNameHasOneWinnerAmongThreadsAsTheTableGrows) {
    constexpr int kNames = 2000;
    std::atomic<int> wins{0};
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle);
    const auto contend = [&] {
        for (int i = 0; i < kNames; i++) {
            wins += xtc_reg_register(reg_, std::to_string(i).c_str(), pid) == XTC_OK ? 1 : 0;
            EXPECT_EQ(WhereIs(std::to_string(i / 2)), pid);
        }
    };
    Thread other(contend);
    contend();
    other.Join();
    EXPECT_EQ(wins, kNames);
    EXPECT_EQ(xtc_reg_count(reg_), kNames);
}

TEST_F(Registry, RefusesBadInput) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle);
    const std::string too_long(XTC_PROC_NAME_MAX + 1, 'n');
    EXPECT_FAILS(xtc_reg_create(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_register(nullptr, "a", pid), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_register(reg_, nullptr, pid), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_register(reg_, "", pid), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_register(reg_, "a", XTC_PID_NONE), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_register(reg_, too_long.c_str(), pid), XTC_E_RANGE);
    EXPECT_OK(xtc_reg_register(reg_, too_long.c_str() + 1, pid));
    EXPECT_FAILS(xtc_reg_whereis(reg_, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_unregister(nullptr, "a"), XTC_E_INVAL);
    EXPECT_FAILS(xtc_reg_count(nullptr), XTC_E_INVAL);
    xtc_reg_destroy(nullptr);

    ASSERT_OK(xtc_mem_set_cap(1));
    EXPECT_FAILS(xtc_reg_register(reg_, "a", pid), XTC_E_NOMEM);
    ASSERT_OK(xtc_mem_set_cap(0));
}

} // namespace
} // namespace xtc_test
