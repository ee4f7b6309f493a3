// Monitors, and the DOWN and EXIT messages themselves.
#include <array>
#include <set>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kReason = -0x1234567;

void Quit() {
    xtc_exit_self(kReason);
}

Child Monitor(xtc_pid_t pid) {
    Child child{pid, 0};
    EXPECT_OK(xtc_monitor(pid, &child.ref));
    return child;
}

template <typename... Fields> std::string Pack(const Fields &...fields) {
    std::string bytes;
    (bytes.append(reinterpret_cast<const char *>(&fields), sizeof fields), ...);
    return bytes;
}

std::string DownBytes(const Child &child) {
    return Pack('D', child.ref, child.pid, kReason, uint8_t{XTC_DOWN_KIND_EXIT});
}

std::string ExitBytes(xtc_pid_t pid) {
    return Pack('E', kReason, pid, uint8_t{XTC_DOWN_KIND_EXIT});
}

TEST(Monitor, EachGivesOneDownWithItsOwnRef) {
    InProcess([] {
        const Child first = SpawnMonitored(Quit);
        const Child second = Monitor(first.pid);
        EXPECT_NE(first.ref, 0U);
        EXPECT_NE(first.ref, second.ref);
        for (const Child &child : {second, first}) {
            const xtc_down_info_t down = Join(child);
            EXPECT_EQ(down.pid, child.pid);
            EXPECT_TRUE(EndedAs(down, XTC_DOWN_KIND_EXIT, kReason));
        }
        Settle();
        EXPECT_EQ(Receive(0), kNoMessage);
    });
}

TEST(Monitor, OfAnEndedProcessGivesNoprocAtOnce) {
    InProcess([] {
        const Child ended = SpawnMonitored(Quit);
        EXPECT_EQ(Join(ended).reason, kReason);
        const Child late = Monitor(ended.pid);
        EXPECT_FAILS(xtc_demonitor(late.ref), XTC_E_NOTFOUND);
        const xtc_down_info_t down = Join(late, 0);
        EXPECT_EQ(down.pid, ended.pid);
        EXPECT_TRUE(EndedAs(down, XTC_DOWN_KIND_NOPROC, XTC_DOWN_NOPROC));
    });
}

TEST(Monitor, TheDownFollowsAllThatTheProcessSent) {
    Executor exec(2);
    InProcess(exec, [&] {
        for (int round = 0; round < Scaled(1000); round++) {
            const Child child = SpawnMonitored(exec.loop(1), [parent = xtc_self()] {
                AtExit([parent] { Send(parent, 2); });
                Send(parent, 1);
            });
            ASSERT_TRUE(EndedCleanly(Join(child)));
            ASSERT_EQ(Receive(0), 1);
            ASSERT_EQ(Receive(0), 2);
        }
    });
}

TEST(Monitor, EndsWithItsOwnerAndLeavesTheTargetAlone) {
    InProcess([] {
        const xtc_pid_t target = Spawn(Idle);
        const Body monitor_and_quit = [target] {
            Monitor(target);
            Monitor(xtc_self());
            xtc_exit_self(0);
        };
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(monitor_and_quit))));
        Settle();
        const int64_t before = MemoryUsed();
        for (int round = 0; round < 100; round++) {
            EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(monitor_and_quit))));
        }
        Settle();
        EXPECT_EQ(MemoryUsed(), before);
        EXPECT_TRUE(IsAlive(target));
    });
}

TEST(Demonitor, SaysWhetherTheDownWillCome) {
    InProcess([] {
        const Child cancelled = SpawnMonitored(Quit);
        const Child kept = Monitor(cancelled.pid);
        EXPECT_OK(xtc_demonitor(cancelled.ref));
        EXPECT_FAILS(xtc_demonitor(cancelled.ref), XTC_E_NOTFOUND);
        Settle();
        EXPECT_FAILS(xtc_demonitor(kept.ref), XTC_E_NOTFOUND);
        EXPECT_EQ(ReceiveSignal(0).ref, kept.ref);
        EXPECT_EQ(Receive(0), kNoMessage);
    });
}

TEST(Demonitor, EndsNeitherAnothersMonitorNorASuccessor) {
    InProcess([] {
        const Child stale = SpawnMonitored(Idle);
        EXPECT_OK(xtc_demonitor(stale.ref));
        const Child live = Monitor(stale.pid);
        for (const uint64_t ref : {stale.ref, uint64_t{0}, UINT64_MAX}) {
            EXPECT_LT(xtc_demonitor(ref), 0);
        }
        EXPECT_TRUE(
            EndedCleanly(Join(SpawnMonitored([&] { EXPECT_LT(xtc_demonitor(live.ref), 0); }))));
        EXPECT_OK(xtc_exit_pid(live.pid, 0));
        EXPECT_TRUE(WasKilled(Join(live), 0));
    });
}

TEST(Demonitor, ThatRacesTheExitHasOneWinner) {
    Executor exec(2);
    InProcess(exec, [&] {
        Random random(1);
        for (int round = 0; round < Scaled(10000); round++) {
            const Child witness = SpawnMonitored(exec.loop(1), [] {});
            Spin(random.Below(1 << random.Below(13)));
            const Child contested = Monitor(witness.pid);
            Spin(random.Below(1 << random.Below(13)));
            const int result = xtc_demonitor(contested.ref);
            if (result != XTC_OK) {
                ASSERT_EQ(result, XTC_E_NOTFOUND);
                ASSERT_EQ(Join(contested, 0).pid, witness.pid);
            }
            ASSERT_EQ(ReceiveSignal().ref, witness.ref);
        }
    });
}

TEST(Signals, NoneIsLostWhenThousandsReachAFullMailbox) {
    constexpr size_t kChildren = Scaled(6000);
    Executor exec(3);
    const Body body = [&] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        Send(xtc_self(), 1);
        std::multiset<xtc_pid_t> owed;
        for (size_t i = 0; i < kChildren; i++) {
            const xtc_pid_t pid = SpawnMonitored(exec.loop(static_cast<int>(i % 3)), Idle).pid;
            EXPECT_OK(xtc_link(pid));
            owed.insert({pid, pid});
        }
        for (const xtc_pid_t pid : owed) {
            xtc_exit_pid(pid, 0);
        }
        xtc_proc_info_t info{};
        ASSERT_TRUE(Eventually([&] {
            return xtc_proc_info(xtc_self(), &info) == XTC_OK && info.mbox_len == 1 + owed.size();
        }));
        std::multiset<xtc_pid_t> heard;
        for (size_t i = 0; i < owed.size(); i++) {
            heard.insert(ReceiveSignal(0).pid);
        }
        EXPECT_TRUE(heard == owed);
        EXPECT_EQ(Receive(0), 1);
    };
    InProcess(exec, body, Options().Capacity(1));
}

TEST(Decode, ReadsADownOfTheDocumentedShape) {
    InProcess([] {
        const Child child = SpawnMonitored(Quit);
        xtc_msg_t msg{};
        ASSERT_OK(xtc_recv_ex(&msg, kPatience));
        EXPECT_EQ(std::string(static_cast<char *>(msg.data), msg.size), DownBytes(child));
        xtc_pid_t pid = XTC_PID_NONE;
        int reason = 0;
        EXPECT_OK(xtc_down_decode(msg.data, msg.size, nullptr, nullptr));
        EXPECT_OK(xtc_down_decode(msg.data, msg.size, &pid, &reason));
        EXPECT_EQ(pid, child.pid);
        EXPECT_EQ(reason, kReason);
        EXPECT_FAILS(xtc_down_decode(msg.data, msg.size - 1, &pid, &reason), XTC_E_INVAL);
        EXPECT_FAILS(xtc_down_decode_ex(msg.data, msg.size, nullptr), XTC_E_INVAL);
        xtc_free(msg.data);
    });
}

TEST(Decode, ReadsAnExitOnlyInTheExtendedForm) {
    InProcess([] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        const xtc_pid_t pid = SpawnLinked(Quit);
        xtc_msg_t msg{};
        xtc_down_info_t info{};
        ASSERT_OK(xtc_recv_ex(&msg, kPatience));
        EXPECT_EQ(std::string(static_cast<char *>(msg.data), msg.size), ExitBytes(pid));
        EXPECT_EQ(msg.from, pid);
        EXPECT_TRUE(msg.is_signal);
        EXPECT_FAILS(xtc_down_decode(msg.data, msg.size, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_down_decode_ex(msg.data, msg.size, &info));
        EXPECT_EQ(info.pid, pid);
        xtc_free(msg.data);
    });
}

TEST(Decode, RefusesAUsersMessageWithTheSameBytes) {
    InProcess([] {
        xtc_down_info_t info{};
        EXPECT_FAILS(xtc_down_decode(nullptr, 0, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_down_decode_ex(nullptr, XTC_SIGNAL_SIZE_MAX, &info), XTC_E_INVAL);
        // The forgery is likely to be given the memory that this signal had.
        const Child child = SpawnMonitored(Quit);
        EXPECT_EQ(Join(child).reason, kReason);
        for (const std::string &bytes : {DownBytes(child), ExitBytes(child.pid)}) {
            EXPECT_OK(xtc_send(xtc_self(), bytes.data(), bytes.size()));
            EXPECT_OK(xtc_send(xtc_self(), bytes.data(), bytes.size()));
            xtc_msg_t msg{};
            ASSERT_OK(xtc_recv_ex(&msg, 0));
            EXPECT_FALSE(msg.is_signal);
            EXPECT_FAILS(xtc_down_decode(msg.data, msg.size, nullptr, nullptr), XTC_E_INVAL);
            EXPECT_FAILS(xtc_down_decode_ex(msg.data, msg.size, &info), XTC_E_INVAL);
            EXPECT_EQ(xtc_recv_into(msg.data, msg.size, &msg.size, 0), XTC_OK);
            xtc_free(msg.data);
        }
    });
}

TEST(Unpack, ReadsWhatReceiveIntoCopied) {
    InProcess([] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        for (const bool monitored : {true, false}) {
            const Child child = monitored ? SpawnMonitored(Quit) : Child{SpawnLinked(Quit), 0};
            std::array<char, XTC_SIGNAL_SIZE_MAX> buffer{};
            size_t size = 0;
            EXPECT_FAILS(xtc_recv_into(buffer.data(), 4, &size, kPatience), XTC_E_RANGE);
            ASSERT_EQ(xtc_recv_into(buffer.data(), buffer.size(), &size, 0), XTC_RECV_SIGNAL);
            EXPECT_EQ(std::string(buffer.data(), size),
                      monitored ? DownBytes(child) : ExitBytes(child.pid));
            xtc_down_info_t info{};
            EXPECT_OK(xtc_down_unpack(buffer.data(), size, &info));
            EXPECT_EQ(info.pid, child.pid);
            EXPECT_EQ(info.ref, child.ref);
            EXPECT_TRUE(EndedAs(info, XTC_DOWN_KIND_EXIT, kReason));
        }
    });
}

TEST(Unpack, RefusesAnyOtherShape) {
    xtc_down_info_t info{};
    const std::string down = DownBytes({1, 2});
    EXPECT_FAILS(xtc_down_unpack(nullptr, down.size(), &info), XTC_E_INVAL);
    EXPECT_FAILS(xtc_down_unpack(down.data(), down.size(), nullptr), XTC_E_INVAL);
    for (const std::string &bytes : {std::string(), down.substr(0, down.size() - 1), down + "x",
                                     "E" + down.substr(1), "X" + down.substr(1)}) {
        EXPECT_FAILS(xtc_down_unpack(bytes.data(), bytes.size(), &info), XTC_E_INVAL);
    }
}

} // namespace
} // namespace xtc_test
