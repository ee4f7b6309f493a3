
#include <csignal>
#include <string>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

int Main(std::function<int()> fn, int64_t grace_ns = 0) {
    xtc_main_opts_t opts{};
    opts.n_loops = 2;
    opts.grace_ns = grace_ns;
    return xtc_main([](void *arg) { return (*static_cast<std::function<int()> *>(arg))(); }, &fn,
                    &opts);
}

class MainTest : public testing::Test {
  protected:
    void SetUp() override { setenv("XTC_ADMIN", "0", 1); }
};

TEST_F(MainTest, ReturnsTheValueAndEndsWhatIsLeft) {
    const Reports reports;
    bool has_cleaned_up = false;
    EXPECT_EQ(Main([&] {
                  SpawnParked([&] {
                      AtExit([&] { has_cleaned_up = true; });
                      Idle();
                  });
                  return 7;
              }),
              7);
    EXPECT_TRUE(has_cleaned_up);
    EXPECT_EQ(reports.Lines().size(), 0U);
    EXPECT_EQ(Main([] { return xtc_exit_because(3, "no config"); }), 3);
    EXPECT_EQ(reports.Lines("(main) exited with reason 3: no config").size(), 1U);
    EXPECT_EQ(Main([] { return xtc_stream_close(0); }), XTC_E_INVAL);
    EXPECT_EQ(reports.Lines("this is not a stream").size(), 1U);
    EXPECT_FAILS(xtc_main(nullptr, nullptr, nullptr), XTC_E_INVAL);
}

TEST_F(MainTest, ASignalCancelsItAndItsStopStillWaits) {
    const Reports reports;
    for (const int signo : {SIGINT, SIGTERM}) {
        bool has_finished = false;
        const int result = Main([&] {
            const Server server([&](xtc_stream_t) {
                EXPECT_EQ(raise(signo), 0);
                EXPECT_TRUE(Eventually([] { return xtc_server_draining() == 1; }));
                has_finished = true;
            });
            Connect(server.port);
            EXPECT_EQ(xtc_proc_sleep(XTC_FOREVER), XTC_E_ABORTED);
            return xtc_server_stop(server, kPatience);
        });
        EXPECT_EQ(result, 0);
        EXPECT_TRUE(has_finished);
        EXPECT_EQ(signal(signo, SIG_DFL), SIG_DFL);
    }
    EXPECT_EQ(reports.Lines(), std::vector<std::string>{});
}

TEST_F(MainTest, ASimulatedSignalStartsTheGrace) {
    const Reports reports;
    EXPECT_FAILS(xtc_sim_signal(SIGTERM), XTC_E_INVAL);
    for (const bool ignores_it : {false, true}) {
        const Simulation simulation(1, 1);
        const Stopwatch watch;
        EXPECT_FAILS(xtc_sim_signal(SIGTERM), XTC_E_NOTFOUND);
        const int result = Main([&] {
            EXPECT_OK(ignores_it ? xtc_mask_enter() : XTC_OK);
            EXPECT_OK(xtc_sim_signal(SIGTERM));
            return xtc_proc_sleep(kHour) == XTC_E_ABORTED ? 5 : 6;
        });
        EXPECT_EQ(result, ignores_it ? 128 + SIGTERM : 5);
        EXPECT_NEAR(watch.ElapsedNs(), ignores_it ? 30 * XTC_SEC : 0, 2 * XTC_SEC);
    }
    EXPECT_EQ(reports.Lines("the grace of 30 s is over, with 1 task left: main").size(), 1U);
}

TEST_F(MainTest, ASimulatedSignalReachesASubscriber) {
    Simulate(1, [] {
        xtc_signal_msg_t message{};
        EXPECT_OK(xtc_signal_subscribe(SIGHUP));
        EXPECT_OK(xtc_sim_signal(SIGHUP));
        EXPECT_OK(xtc_recv_into(&message, sizeof message, nullptr, 0));
        EXPECT_EQ(message.signo, SIGHUP);
    });
}

} // namespace
} // namespace xtc_test
