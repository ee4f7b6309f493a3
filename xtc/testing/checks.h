// Assertions on the library's results, error texts and reports.
#ifndef XTC_TESTING_CHECKS_H
#define XTC_TESTING_CHECKS_H

#include <gtest/gtest.h>
#include <xtc.h>

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#define EXPECT_OK(call) EXPECT_PRED_FORMAT1(::xtc_test::Succeeded, call)
#define ASSERT_OK(call) ASSERT_PRED_FORMAT1(::xtc_test::Succeeded, call)

// `call`, written as xtc_name(...), returns `code`, and xtc_last_error() names the function.
#define EXPECT_FAILS(call, code)                                                                   \
    EXPECT_TRUE(::xtc_test::Failed(#call, (::xtc_test::ReplaceLastError(), (call)), (code)))

namespace xtc_test {

testing::AssertionResult Succeeded(const char *call, int result);
testing::AssertionResult Failed(std::string_view call, int result, int expected);

// Causes an unrelated failure, so that the text of an earlier one cannot satisfy a check.
void ReplaceLastError();

testing::AssertionResult Mentions(std::string_view text, std::string_view part);

// How the last error words an errno, which depends on the libc.
std::string Wording(int errnum);

// A DOWN or an EXIT has this kind and reason.
testing::AssertionResult EndedAs(const xtc_down_info_t &info, xtc_down_kind_t kind, int reason);
testing::AssertionResult EndedCleanly(const xtc_down_info_t &info);
testing::AssertionResult WasKilled(const xtc_down_info_t &info, int reason);

// Collects the library's reports for as long as it lives.
class Reports {
  public:
    Reports();
    ~Reports();
    Reports(const Reports &) = delete;
    Reports &operator=(const Reports &) = delete;

    // The lines so far that contain `part`.
    std::vector<std::string> Lines(std::string_view part = "") const;

  private:
    static void Add(const char *line, void *self);

    mutable std::mutex mutex_;
    std::vector<std::string> lines_;
};

} // namespace xtc_test

#endif
