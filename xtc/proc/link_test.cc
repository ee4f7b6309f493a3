// Links, and exits that are trapped.
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void ExitWithMessage() {
    xtc_exit_self(Receive());
}

// A process that links itself to `peer` and idles.
Child SpawnTiedTo(xtc_pid_t peer) {
    const Child child = SpawnMonitored([peer] {
        EXPECT_OK(xtc_link(peer));
        Idle();
    });
    Settle();
    return child;
}

TEST(Link, AnAbnormalExitKillsThePeerWithTheSameReason) {
    InProcess([] {
        const xtc_pid_t quitter = Spawn(ExitWithMessage);
        const Child tied = SpawnTiedTo(quitter);
        Send(quitter, -1);
        EXPECT_TRUE(WasKilled(Join(tied), -1));
    });
}

TEST(Link, WorksInBothDirections) {
    InProcess([] {
        const Child passive = SpawnMonitored(Idle);
        EXPECT_OK(xtc_exit_pid(SpawnTiedTo(passive.pid).pid, 7));
        EXPECT_TRUE(WasKilled(Join(passive), 7));
    });
}

TEST(Link, ReasonZeroLeavesThePeerAlone) {
    InProcess([] {
        SpawnLinked([] {});
        SpawnLinked([] { xtc_exit_self(0); });
        EXPECT_OK(xtc_exit_pid(SpawnLinked(Idle), 0));
        Settle();
        EXPECT_EQ(xtc_proc_killed(nullptr), 0);
        EXPECT_EQ(Receive(0), kNoMessage);
    });
}

TEST(Link, SpawnLinkTiesAChildThatHasNotRun) {
    InProcess([] {
        xtc_pid_t child = XTC_PID_NONE;
        const Child parent = SpawnMonitored([&] {
            child = SpawnLinked(Idle);
            xtc_exit_self(3);
        });
        EXPECT_EQ(Join(parent).reason, 3);
        Settle();
        EXPECT_FALSE(IsAlive(child));
    });
}

TEST(Link, RefusesAProcessThatHasEnded) {
    InProcess([] {
        const Child ended = SpawnMonitored([] {});
        EXPECT_TRUE(EndedCleanly(Join(ended)));
        EXPECT_FAILS(xtc_link(ended.pid), XTC_E_INVAL);
        EXPECT_FAILS(xtc_link(XTC_PID_NONE), XTC_E_INVAL);
        EXPECT_OK(xtc_unlink(ended.pid));
    });
}

TEST(Link, ASecondOneOrOneToTheCallerDoesNothing) {
    InProcess([] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        EXPECT_OK(xtc_link(xtc_self()));
        const xtc_pid_t peer = SpawnLinked([parent = xtc_self()] {
            EXPECT_OK(xtc_link(parent));
            EXPECT_OK(xtc_link(xtc_self()));
        });
        EXPECT_OK(xtc_link(peer));
        EXPECT_EQ(ReceiveSignal().pid, peer);
        Settle();
        EXPECT_EQ(ReceiveSignal(0).pid, XTC_PID_NONE);
    });
}

TEST(Unlink, FromEitherSideRemovesTheLink) {
    InProcess([] {
        const xtc_pid_t first = SpawnLinked([] { xtc_exit_self(1); });
        EXPECT_OK(xtc_link(first));
        EXPECT_OK(xtc_unlink(first));
        EXPECT_OK(xtc_unlink(first));
        const xtc_pid_t second = SpawnLinked([parent = xtc_self()] {
            EXPECT_OK(xtc_unlink(parent));
            xtc_exit_self(1);
        });
        Settle();
        EXPECT_FALSE(IsAlive(first));
        EXPECT_FALSE(IsAlive(second));
    });
}

TEST(Unlink, DoesNotTakeBackAKillOrAnExitMessage) {
    InProcess([] {
        const Body quit = [] { xtc_exit_self(4); };
        const Child masked = SpawnMonitored([&] {
            EXPECT_OK(xtc_mask_enter());
            const xtc_pid_t peer = SpawnLinked(quit);
            Settle();
            EXPECT_OK(xtc_unlink(peer));
            xtc_mask_leave();
        });
        EXPECT_TRUE(WasKilled(Join(masked), 4));

        EXPECT_OK(xtc_proc_trap_exit(1));
        const xtc_pid_t peer = SpawnLinked(quit);
        Settle();
        EXPECT_OK(xtc_unlink(peer));
        EXPECT_EQ(ReceiveSignal(0).pid, peer);
    });
}

TEST(TrapExit, TurnsEveryExitIntoAMessage) {
    InProcess([] {
        EXPECT_OK(xtc_proc_trap_exit(1));
        const auto expect_exit = [](xtc_pid_t pid, xtc_down_kind_t kind, int reason) {
            const xtc_down_info_t signal = ReceiveSignal();
            EXPECT_EQ(signal.pid, pid);
            EXPECT_EQ(signal.ref, 0U);
            EXPECT_TRUE(EndedAs(signal, kind, reason));
        };
        expect_exit(SpawnLinked([] {}), XTC_DOWN_KIND_CLEAN, 0);
        expect_exit(SpawnLinked([] { xtc_exit_self(-2); }), XTC_DOWN_KIND_EXIT, -2);
        const xtc_pid_t victim = SpawnLinked(Idle);
        EXPECT_OK(xtc_exit_pid(victim, 3));
        expect_exit(victim, XTC_DOWN_KIND_KILLED, 3);
    });
}

TEST(TrapExit, CanBeTurnedOffAgain) {
    InProcess([] {
        const Child child = SpawnMonitored([] {
            EXPECT_OK(xtc_proc_trap_exit(1));
            SpawnLinked([] { xtc_exit_self(2); });
            EXPECT_OK(xtc_proc_trap_exit(0));
            Idle();
        });
        EXPECT_TRUE(WasKilled(Join(child), 2));
    });
}

TEST(Link, ALongChainCollapsesWithoutRecursion) {
    const Reports quiet;
    std::vector<xtc_pid_t> chain(Scaled(100000));
    const xtc_proc_fn tie_to_previous = [](void *previous) {
        EXPECT_OK(xtc_link(*static_cast<xtc_pid_t *>(previous)));
        Idle();
    };
    const Options small = Options().Stack(XTC_STACK_MIN * (kSanitized ? 4 : 1));
    Loop loop;
    chain[0] = Spawn(loop, Idle);
    for (size_t i = 1; i < chain.size(); i++) {
        ASSERT_OK(xtc_proc_spawn(loop, tie_to_previous, &chain[i - 1], &small, &chain[i]));
    }
    loop.RunReady();
    EXPECT_OK(xtc_exit_pid(chain[chain.size() / 2], 13));
    loop.RunReady();
    for (const xtc_pid_t pid : chain) {
        ASSERT_FALSE(IsAlive(pid));
    }
}

TEST(LinkRace, ALinkThatRacesTheExitEitherFailsOrIsHonoured) {
    Executor exec(2);
    InProcess(exec, [&] {
        Random random(1);
        EXPECT_OK(xtc_proc_trap_exit(1));
        for (int round = 0; round < Scaled(10000); round++) {
            const Child peer = SpawnMonitored(exec.loop(1), [] {});
            Spin(random.Below(1 << random.Below(15)));
            const int linked = xtc_link(peer.pid);
            ASSERT_TRUE(linked == XTC_OK || linked == XTC_E_INVAL);
            ASSERT_TRUE(EndedCleanly(Join(peer)));
            ASSERT_EQ(ReceiveSignal(linked == XTC_OK ? kPatience : 0).pid,
                      linked == XTC_OK ? peer.pid : XTC_PID_NONE);
        }
    });
}

TEST(LinkRace, PeersThatLinkUnlinkAndDieTogetherLeaveNothingBehind) {
    const int64_t before = MemoryUsed();
    const Reports quiet;
    const Body entangle = [] {
        xtc_msg_t hello{};
        ASSERT_OK(xtc_recv_ex(&hello, kPatience));
        const xtc_pid_t peer = *static_cast<xtc_pid_t *>(hello.data);
        xtc_free(hello.data);
        for (int i = 0; i < 20; i++) {
            xtc_unlink(peer);
            xtc_link(peer);
        }
        xtc_exit_self(1);
    };
    Executor exec(2);
    InProcess(exec, [&] {
        for (int round = 0; round < Scaled(5000); round++) {
            const Child near = SpawnMonitored(exec.loop(0), entangle);
            const Child far = SpawnMonitored(exec.loop(1), entangle);
            EXPECT_OK(xtc_send(near.pid, &far.pid, sizeof far.pid));
            EXPECT_OK(xtc_send(far.pid, &near.pid, sizeof near.pid));
            ASSERT_EQ(Join(near).reason, 1);
            ASSERT_EQ(Join(far).reason, 1);
        }
    });
    EXPECT_EQ(MemoryUsed(), before);
}

} // namespace
} // namespace xtc_test
