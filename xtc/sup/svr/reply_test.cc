#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// Returns the number that came, or the error.
int Answer(xtc_reply_t reply, int64_t timeout_ns = kPatience) {
    void *msg = nullptr;
    size_t size = 0;
    const int rc = xtc_reply_wait(reply, &msg, &size, timeout_ns);
    const int number = rc == XTC_OK && size == sizeof(int) ? *static_cast<int *>(msg) : rc;
    xtc_free(msg);
    return number;
}

TEST(Reply, ArrivesPastAFullMailboxAndLeavesItAlone) {
    constexpr int kCount = 2000;
    InProcess(
        [] {
            std::vector<xtc_reply_t> replies(kCount);
            const xtc_pid_t server = Spawn([&] {
                for (int i = kCount; i-- > 0;) {
                    EXPECT_OK(xtc_reply_send(replies[i], &i, sizeof i));
                }
            });
            for (int i = 0; i < kCount; i++) {
                Send(xtc_self(), i);
                EXPECT_OK(xtc_reply_open(server, &replies[i]));
            }
            for (int i = 0; i < kCount; i++) {
                EXPECT_EQ(Answer(replies[i]), i);
            }
            EXPECT_EQ(DetailOf(xtc_self()).info.mbox_saved, 0U);
            EXPECT_EQ(Receive(0), 0);
        },
        Options().Capacity(kCount));
}

TEST(Reply, OutlastsATimeoutAndTakesOneAnswerFromAnyone) {
    InProcess([] {
        xtc_reply_t reply = 0;
        ASSERT_OK(xtc_reply_open(xtc_self(), &reply));
        EXPECT_EQ(Answer(reply, XTC_MS), XTC_E_AGAIN);
        Thread([&] {
            EXPECT_EQ(Answer(reply), XTC_E_INVAL);
            for (const int number : {1, 2}) {
                EXPECT_OK(xtc_reply_send(reply, &number, sizeof number));
            }
        }).Join();
        EXPECT_EQ(Answer(reply, 0), 1);
        EXPECT_EQ(Answer(reply, 0), XTC_E_INVAL);
        EXPECT_OK(xtc_reply_send(reply, "", 1));
        EXPECT_FAILS(xtc_reply_send(0, "", 1), XTC_E_INVAL);
    });
}

TEST(Reply, FailsWhenTheOtherSideEndsOrHasEnded) {
    InProcess([] {
        const xtc_pid_t silent = Spawn([] {});
        for (int i = 0; i < 2; i++) {
            xtc_reply_t reply = 0;
            ASSERT_OK(xtc_reply_open(silent, &reply));
            EXPECT_FAILS(xtc_reply_wait(reply, nullptr, nullptr, kPatience), XTC_E_NOTFOUND);
        }
    });
}

// Two processes on two threads each expect replies of the other, and end at about the same time.
TEST(Reply, IsFreedByADropOrByItsOwnersEnd) {
    const int64_t before = MemoryUsed();
    for (int round = 0; round < 200; round++) {
        Executor exec(2);
        xtc_pid_t pids[2] = {};
        for (const int side : {0, 1}) {
            pids[side] = Spawn(exec.loop(side), [&, side] {
                xtc_reply_t replies[4] = {};
                for (xtc_reply_t &reply : replies) {
                    EXPECT_OK(xtc_reply_open(pids[&reply == replies ? side : 1 - side], &reply));
                }
                EXPECT_OK(xtc_reply_send(replies[1], "unread", 6));
                xtc_reply_drop(replies[2]);
                xtc_reply_drop(replies[2]);
            });
        }
        exec.Run();
    }
    EXPECT_EQ(MemoryUsed(), before);
}

} // namespace
} // namespace xtc_test
