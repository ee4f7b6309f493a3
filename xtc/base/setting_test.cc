#include "xtc/base/setting.h"

#include <gtest/gtest.h>
#include <unistd.h>
#include <xtc_base.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

class Setting : public testing::Test {
  protected:
    Setting() {
        xtc_set_report_fn(
            [](const char *line, void *to) { *static_cast<std::string *>(to) += line; }, &said_);
    }
    ~Setting() override { xtc_set_report_fn(nullptr, nullptr); }

    static const char *Set(const std::string &value) {
        setenv("XTC_TRIAL", value.c_str(), 1);
        return "XTC_TRIAL";
    }

    static std::string Path(const std::string &value, const char *usual = "/usual") {
        char path[PATH_MAX];
        return xtc__setting_path(Set(value), usual, path) ? path : "off";
    }

    std::string said_;
};

TEST_F(Setting, ASwitchTakesTheUsualWordsInAnyCaseAndAmongBlanks) {
    for (const char *word : {"1", "true", "YES", "On", " 1", "true\r", "\ton \r\n"}) {
        EXPECT_TRUE(xtc__setting_switch(Set(word))) << word;
    }
    for (const char *word : {"0", "False", "no", "OFF\r", "", " \r"}) {
        EXPECT_FALSE(xtc__setting_switch(Set(word))) << word;
    }
    EXPECT_FALSE(xtc__setting_switch("XTC_NEVER_SET"));
    EXPECT_EQ(said_, "");
}

TEST_F(Setting, AnyOtherWordIsNamedInAReport) {
    for (const std::string word : {"o", "onn", "1|true", "2"}) {
        said_.clear();
        EXPECT_FALSE(xtc__setting_switch(Set(word)));
        EXPECT_EQ(said_, "xtc: XTC_TRIAL is \"" + word + "\", and is ignored; use 1 or 0");
    }
}

TEST_F(Setting, ANumberIsTheWholeValue) {
    uint64_t first = 0, last = 0;
    EXPECT_TRUE(xtc__setting_number(xtc__setting_read(Set(" 0XfF\r")), &first));
    EXPECT_EQ(first, 255U);
    EXPECT_TRUE(xtc__setting_range(xtc__setting_read(Set("010 - 20\r")), &first, &last));
    EXPECT_EQ(std::make_pair(first, last), std::make_pair(uint64_t{10}, uint64_t{20}));
    for (const char *bad : {"", "-1", "1 2", "0x", "18446744073709551616"}) {
        EXPECT_FALSE(xtc__setting_number(xtc__setting_read(Set(bad)), &first)) << bad;
    }
}

TEST_F(Setting, APathMayBeOnOrOffAndKeepsItsCase) {
    EXPECT_EQ(Path(" /A b\r"), "/A b");
    EXPECT_EQ(Path("Yes"), "/usual");
    EXPECT_EQ(Path("1", nullptr), "off");
    EXPECT_EQ(Path("0"), "off");
    EXPECT_EQ(said_, "");
    EXPECT_EQ(Path(std::string(PATH_MAX, '/')), "off");
    EXPECT_EQ(said_, "xtc: XTC_TRIAL is ignored: it is longer than a path may be");
}

TEST_F(Setting, ARelativePathStaysWhereTheDirectoryWasFixed) {
    const std::string here = std::filesystem::current_path();
    xtc__setting_fix_directory();
    EXPECT_EQ(Path("./0"), "./0");
    ASSERT_EQ(chdir("/"), 0);
    xtc__setting_fix_directory();
    EXPECT_EQ(Path("file"), here + "/file");
    ASSERT_EQ(chdir(here.c_str()), 0);
}

} // namespace
