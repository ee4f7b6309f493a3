#include "inspect/manual_examples.h"

#include <string>

#include "inspect/test_support.h"

namespace xtc_test {
namespace {

std::string StdoutOf(const Body &body) {
    testing::internal::CaptureStdout();
    body();
    return testing::internal::GetCapturedStdout();
}

TEST(ManualExamples, TheFirstListsProcessesWithMailAndCountsAll) {
    Loop loop;
    Spawn(loop, Idle);
    const xtc_pid_t behind = Spawn(loop, [] {
        Receive();
        Idle();
    });
    for (int i = 0; i < 4; i++) {
        Send(behind, i);
    }
    loop.RunReady();
    EXPECT_EQ(StdoutOf(example_show_processes),
              "pid=" + std::to_string(behind) + " mbox=3 peak=4 state=2\n2 live procs\n");
}

TEST(ManualExamples, TheSecondWarnsAboveHalfFull) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle, Options().Capacity(4));
    const Body check = [&] { example_check_mailbox(pid); };
    Send(pid, 1);
    Send(pid, 2);
    EXPECT_EQ(StdoutOf(check), "");
    Send(pid, 3);
    EXPECT_EQ(StdoutOf(check), "warning: proc " + std::to_string(pid) + " mailbox half full\n");
    loop.Finish();
    EXPECT_EQ(StdoutOf(check), "");
}

} // namespace
} // namespace xtc_test
