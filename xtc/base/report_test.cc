#include "xtc/base/report.h"

#include <gtest/gtest.h>
#include <xtc_base.h>

#include <atomic>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

namespace {

// The only clock that the library sees in this program.
std::atomic<int64_t> now_ns{XTC_SEC};

} // namespace

extern "C" int __wrap_clock_gettime(clockid_t, timespec *out) {
    *out = {now_ns / XTC_SEC, now_ns % XTC_SEC};
    return 0;
}

namespace {

using Lines = std::vector<std::string>;

void Collect(const char *line, void *lines) {
    static_cast<Lines *>(lines)->emplace_back(line);
}

template <typename Body> std::string StderrOf(Body body) {
    testing::internal::CaptureStderr();
    body();
    return testing::internal::GetCapturedStderr();
}

void ReportMany(int count) {
    for (int i = 0; i < count; i++) {
        xtc__report("line");
    }
}

std::string Many(int count) {
    std::string text;
    for (int i = 0; i < count; i++) {
        text += "xtc: line\n";
    }
    return text;
}

class Report : public testing::Test {
  protected:
    void SetUp() override { now_ns += 10 * XTC_SEC; }
    void TearDown() override {
        xtc_set_report_fn(nullptr, nullptr);
        StderrOf(xtc__report_flush);
    }
};

TEST_F(Report, GoesToStderrAsOneEscapedLine) {
    EXPECT_EQ(StderrOf([] { xtc__report("%s ended with %d", "a\nb", 7); }),
              "xtc: a\\x0ab ended with 7\n");
}

TEST_F(Report, StderrGetsTwentyLinesASecondAndThenACount) {
    EXPECT_EQ(StderrOf([] { ReportMany(50); }), Many(20));
    now_ns += XTC_SEC - 1;
    EXPECT_EQ(StderrOf([] { ReportMany(1); }), "");
    now_ns += 1;
    EXPECT_EQ(StderrOf([] { ReportMany(21); }), "xtc: 31 more reports were left out\n" + Many(20));
}

TEST_F(Report, AFlushGivesTheCountOnce) {
    StderrOf([] { ReportMany(23); });
    EXPECT_EQ(StderrOf(xtc__report_flush), "xtc: 3 more reports were left out\n");
    EXPECT_EQ(StderrOf(xtc__report_flush), "");
}

TEST_F(Report, TheLimitIsExactAcrossThreads) {
    const std::string text = StderrOf([] {
        std::thread other(ReportMany, 500);
        ReportMany(500);
        other.join();
        xtc__report_flush();
    });
    int n_lines = 0;
    int n_left_out = 0;
    for (size_t at = 0; at < text.size(); at = text.find('\n', at) + 1) {
        if (text.compare(at, 10, "xtc: line\n") == 0) {
            n_lines++;
        } else {
            n_left_out += std::stoi(text.substr(at + 5));
        }
    }
    EXPECT_EQ(n_lines, 20);
    EXPECT_EQ(n_left_out, 980);
}

TEST_F(Report, AFunctionGetsEveryLineUntilItIsRemoved) {
    Lines lines;
    xtc_set_report_fn(Collect, &lines);
    EXPECT_EQ(StderrOf([] { ReportMany(100); }), "");
    xtc_set_report_fn(nullptr, nullptr);
    EXPECT_EQ(StderrOf([] { ReportMany(1); }), Many(1));
    EXPECT_EQ(lines, Lines(100, "xtc: line"));
}

TEST_F(Report, TheFunctionMayReplaceItself) {
    xtc_set_report_fn([](const char *, void *) { xtc_set_report_fn(nullptr, nullptr); }, nullptr);
    EXPECT_EQ(StderrOf([] { ReportMany(2); }), Many(1));
}

TEST_F(Report, ALongLineIsCutAndStillEnds) {
    const std::string text = StderrOf([] { xtc__report("%s", std::string(5000, 'x').c_str()); });
    EXPECT_EQ(text, "xtc: " + std::string(1023, 'x') + "\n");
}

} // namespace
