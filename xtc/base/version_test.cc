#include <gtest/gtest.h>
#include <xtc_base.h>

#include <string>

namespace {

TEST(Version, TheStringAndTheComponentsAgreeWithTheHeader) {
    int major = -1;
    int minor = -1;
    int patch = -1;
    ASSERT_EQ(xtc_version_components(&major, &minor, &patch), XTC_OK);
    EXPECT_EQ(major, XTC_VERSION_MAJOR);
    EXPECT_EQ(minor, XTC_VERSION_MINOR);
    EXPECT_EQ(patch, XTC_VERSION_PATCH);
    EXPECT_EQ(xtc_version_string(),
              std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch));
}

TEST(Version, EachOutputIsRequired) {
    int part = -1;
    EXPECT_EQ(xtc_version_components(nullptr, &part, &part), XTC_E_INVAL);
    EXPECT_EQ(xtc_version_components(&part, nullptr, &part), XTC_E_INVAL);
    EXPECT_EQ(xtc_version_components(&part, &part, nullptr), XTC_E_INVAL);
    EXPECT_EQ(part, -1);
    EXPECT_STREQ(xtc_last_error(), "xtc_version_components: an output is NULL");
}

} // namespace
