#include "xtc/base/error.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <set>
#include <string>
#include <thread>

namespace {

TEST(Error, CodesHaveTheirFixedValuesAndDistinctDescriptions) {
    const int codes[] = {XTC_OK,       XTC_E_INVAL,   XTC_E_NOMEM,    XTC_E_NOSYS,
                         XTC_E_RANGE,  XTC_E_AGAIN,   XTC_E_INTERNAL, XTC_E_RESOURCE,
                         XTC_E_DEADLK, XTC_E_VERSION, XTC_E_ABORTED,  XTC_E_NOTFOUND,
                         XTC_E_IO,     XTC_E_CLOSED,  XTC_E_DEADLINE, XTC_E_POISONED};
    std::set<std::string> seen = {"", "unknown error"};
    int expected = 0;
    for (const int code : codes) {
        EXPECT_EQ(code, expected--);
        EXPECT_TRUE(seen.insert(xtc_strerror(code)).second) << code;
    }
    EXPECT_STREQ(xtc_strerror(XTC_E_NOMEM), "out of memory");
    EXPECT_STREQ(xtc_strerror(XTC_E_POISONED), "poisoned lock");
}

TEST(Error, AnyOtherCodeIsUnknown) {
    for (const int code : {1, XTC_E_POISONED - 1, INT_MIN, INT_MAX}) {
        EXPECT_STREQ(xtc_strerror(code), "unknown error");
    }
}

TEST(Error, EachThreadStartsCleanAndKeepsItsOwn) {
    EXPECT_EQ(xtc__fail_now(XTC_E_IO, EPIPE, "xtc_first", "here"), XTC_E_IO);
    const std::string mine = xtc_last_error();
    std::thread([] {
        EXPECT_STREQ(xtc_last_error(), "");
        EXPECT_EQ(xtc_last_errno(), 0);
        EXPECT_EQ(xtc__fail(XTC_E_INVAL, "xtc_second", "there"), XTC_E_INVAL);
        EXPECT_STREQ(xtc_last_error(), "xtc_second: there");
    }).join();
    EXPECT_EQ(xtc_last_error(), mine);
    EXPECT_EQ(xtc_last_errno(), EPIPE);
}

TEST(Error, NumbersAreFormattedOnceWhenAskedFor) {
    EXPECT_EQ(
        xtc__fail_with(XTC_E_RANGE, "xtc_x", "%" PRIu64 " is 100%% of %" PRIu64, UINT64_MAX, 7),
        XTC_E_RANGE);
    errno = EDOM;
    const char *text = xtc_last_error();
    EXPECT_EQ(errno, EDOM);
    EXPECT_STREQ(text, "xtc_x: 18446744073709551615 is 100% of 7");
    EXPECT_STREQ(xtc_last_error(), "xtc_x: 18446744073709551615 is 100% of 7");
}

TEST(Error, TheNextFailureReplacesTextAndErrno) {
    (void)xtc__fail(XTC_E_INVAL, "xtc_unread", "never asked for");
    (void)xtc__fail_now(XTC_E_IO, ENOENT, "xtc_open", "no %s", "file");
    EXPECT_STREQ(xtc_last_error(), "xtc_open: no file: no such file or directory");
    EXPECT_EQ(xtc_last_errno(), ENOENT);
    (void)xtc__fail(XTC_E_AGAIN, "xtc_later", "timed out");
    EXPECT_STREQ(xtc_last_error(), "xtc_later: timed out");
    EXPECT_EQ(xtc_last_errno(), 0);
}

TEST(Error, UsersTextIsEscaped) {
    (void)xtc__fail_now(XTC_E_INVAL, 0, "xtc_x", "name \"%s\"", "a\n%s");
    EXPECT_STREQ(xtc_last_error(), R"(xtc_x: name "a\x0a%s")");
}

TEST(Error, ALongCauseIsCutButTheSystemsReasonStays) {
    const std::string reason = "p: permission denied";
    (void)xtc__fail_now(XTC_E_IO, EACCES, "xtc_open", "%s", std::string(1000, 'p').c_str());
    const std::string text = xtc_last_error();
    EXPECT_EQ(text.rfind("xtc_open: ppp", 0), 0U) << text;
    EXPECT_EQ(text.substr(text.size() - reason.size()), reason);
}

TEST(Error, SuccessDoesNotClearIt) {
    int part = 0;
    (void)xtc__fail(XTC_E_INVAL, "xtc_x", "cause");
    EXPECT_EQ(xtc_version_components(&part, &part, &part), XTC_OK);
    EXPECT_STREQ(xtc_last_error(), "xtc_x: cause");
}

} // namespace
