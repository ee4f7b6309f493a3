#include <ctime>
#include <random>
#include <string>

#include "xtc/base/log_line.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Log : public testing::Test {
  protected:
    void TearDown() override {
        EXPECT_OK(xtc_log_set_level(XTC_LOG_INFO));
        EXPECT_OK(xtc_log_set_format(XTC_LOG_TEXT));
    }

    // The only line so far, from its level on.
    std::string Only() const {
        const std::vector<std::string> lines = reports_.Lines();
        EXPECT_EQ(lines.size(), 1U);
        return lines.empty() ? "" : lines[0].substr(lines[0].find('Z') + 1);
    }

    const Reports reports_;
};

TEST_F(Log, NamesTheProcessKeepsErrnoAndEscapesText) {
    xtc_pid_t pid = XTC_PID_NONE;
    InProcess(
        [&] {
            pid = xtc_self();
            errno = EDOM;
            xtc_log(XTC_LOG_DEBUG, "left out");
            xtc_log(XTC_LOG_WARN, "got %s\n", "a\nb\x1b[0m \"é\xff");
            EXPECT_EQ(errno, EDOM);
        },
        Options().Name("we\rb"));
    EXPECT_EQ(Only(), " WARN  we\\x0db(" + std::to_string(pid) + "): got a\\x0ab\\x1b[0m \"é\\xff");
}

TEST_F(Log, AsJsonItsTextStaysInsideItsString) {
    EXPECT_OK(xtc_log_set_format(XTC_LOG_JSON));
    EXPECT_OK(xtc_log_set_level(XTC_LOG_DEBUG));
    xtc_log(XTC_LOG_DEBUG, "%s", "\"\\\t\xc3 é\xe2\x80\xa8");
    EXPECT_EQ(Only(), R"(","level":"debug","message":"\"\\\u0009\ufffd é\u2028"})");
}

TEST_F(Log, InASpanALineHasItsId) {
    std::string pid;
    InProcess([&] {
        pid = std::to_string(xtc_self());
        ASSERT_OK(xtc_span_begin("request", UINT64_MAX));
        xtc_log(XTC_LOG_INFO, "text");
        EXPECT_OK(xtc_log_set_format(XTC_LOG_JSON));
        xtc_log(XTC_LOG_INFO, "json");
        ASSERT_OK(xtc_span_end());
        xtc_log(XTC_LOG_INFO, "after");
    });
    const std::vector<std::string> lines = reports_.Lines();
    ASSERT_EQ(lines.size(), 3U);
    EXPECT_TRUE(Mentions(lines[0], "(" + pid + ") span 18446744073709551615: text"));
    EXPECT_TRUE(Mentions(lines[1], pid + R"(","span":"18446744073709551615","message":"json"})"));
    EXPECT_FALSE(Mentions(lines[2], "span"));
}

TEST_F(Log, ALongMessageIsWholeUpToTheLimit) {
    const std::string longest(XTC_LOG_MESSAGE_MAX, 'x');
    xtc_log(XTC_LOG_INFO, "%s", longest.c_str());
    EXPECT_EQ(Only(), " INFO  -: " + longest);
    xtc_log(XTC_LOG_INFO, "%s!", longest.c_str());
    EXPECT_EQ(reports_.Lines(longest.substr(3) + "...").size(), 1U);
}

// Logs a message, and has the C library format it too.
#define LOG_AND_EXPECT(...)                                                                        \
    do {                                                                                           \
        char text[1024];                                                                           \
        (void)snprintf(text, sizeof text, __VA_ARGS__);                                            \
        expected.emplace_back(text);                                                               \
        xtc_log(XTC_LOG_INFO, __VA_ARGS__);                                                        \
    } while (false)

TEST_F(Log, FormatsAsTheCLibraryDoes) {
    std::mt19937_64 random(1);
    std::vector<std::string> expected;
    LOG_AND_EXPECT("%ld %lu %d %u", LONG_MIN, ULONG_MAX, INT_MIN, UINT_MAX);
    for (int i = 0; i < 500; i++) {
        const auto number = static_cast<long long>(random()) >> (random() % 64);
        const std::string word(random() % 500, 'w');
        LOG_AND_EXPECT("%d%s, %lld|%zu|%u.", static_cast<int>(number), word.c_str(), number,
                       static_cast<size_t>(number), static_cast<unsigned>(number));
        LOG_AND_EXPECT("%lld%% %5s %llx %.1f", number, "ab", number, 0.5);
    }
    const std::vector<std::string> lines = reports_.Lines();
    ASSERT_EQ(lines.size(), expected.size());
    for (size_t i = 0; i < lines.size(); i++) {
        EXPECT_EQ(lines[i].substr(lines[i].find("-: ") + 3), expected[i]);
    }
}

TEST(LogLine, HasTheCLibrarysDate) {
    std::mt19937_64 random(1);
    for (int i = 0; i < 100000; i++) {
        const auto seconds = static_cast<time_t>(random() % 9000000000);
        const xtc__log_entry entry = {seconds * XTC_SEC + 1234, XTC_LOG_INFO, 0, "", "", 0};
        char line[256];
        char expected[64];
        bool is_cut = false;
        tm parts{};
        ASSERT_NE(strftime(expected, sizeof expected,
                           "%FT%T.000001Z INFO  -: ", gmtime_r(&seconds, &parts)),
                  0U);
        xtc__log_line(line, sizeof line, &entry, &is_cut);
        ASSERT_STREQ(line, expected);
    }
}

} // namespace
} // namespace xtc_test
