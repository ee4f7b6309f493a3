#include "xtc/base/text.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

namespace {

std::string Escape(const std::string &text, size_t cap = 4096) {
    constexpr char kCanary = '#';
    std::vector<char> out(cap + 1, kCanary);
    const size_t length = xtc__text_escape(out.data(), cap, text.c_str());
    EXPECT_EQ(out[cap], kCanary);
    EXPECT_EQ(out.at(length), '\0');
    return {out.data(), length};
}

// Undoes the escapes in a text that had no backslash of its own.
std::string Unescape(const std::string &text) {
    std::string raw;
    for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 4 : 1) {
        raw += text[at] == '\\' ? static_cast<char>(std::stoi(text.substr(at + 2, 2), nullptr, 16))
                                : text[at];
    }
    return raw;
}

std::string Utf8(uint32_t code) {
    const int n_more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    const uint32_t lead = n_more == 0 ? 0 : 0xff80U >> n_more;
    std::string bytes(1, static_cast<char>(lead | code >> 6 * n_more));
    for (int i = n_more - 1; i >= 0; i--) {
        bytes += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
    }
    return bytes;
}

TEST(Text, PrintableTextIsUnchanged) {
    for (const char *text : {"", "worker 7: ~{\"%s\"}\\", "naïve", "数据", "🦀"}) {
        EXPECT_EQ(Escape(text), text);
    }
}

TEST(Text, ControlsAreEscaped) {
    EXPECT_EQ(Escape("a\nb\t\x1b[2J\x7f"), R"(a\x0ab\x09\x1b[2J\x7f)");
    EXPECT_EQ(Escape(Utf8(0x9b)), R"(\xc2\x9b)");
}

TEST(Text, BrokenUtf8IsEscapedAByteAtATime) {
    EXPECT_EQ(Escape("\x80z"), R"(\x80z)");
    EXPECT_EQ(Escape("\xe6\x95"), R"(\xe6\x95)");
    EXPECT_EQ(Escape("\xe6z"), R"(\xe6z)");
    EXPECT_EQ(Escape("\xc0\xaf"), R"(\xc0\xaf)");
    EXPECT_EQ(Escape("\xe0\x9f\xbf"), R"(\xe0\x9f\xbf)");
    EXPECT_EQ(Escape("\xf0\x8f\xbf\xbf"), R"(\xf0\x8f\xbf\xbf)");
    EXPECT_EQ(Escape("\xf8\x88\x80\x80\x80\xff"), R"(\xf8\x88\x80\x80\x80\xff)");
}

TEST(Text, ExactlyTheseCodePointsAreEscaped) {
    using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;
    Ranges escaped;
    for (uint32_t code = 1; code <= 0x110010; code++) {
        char out[20];
        const std::string text = Utf8(code);
        if (xtc__text_escape(out, sizeof out, text.c_str()) == text.size()) {
            continue;
        }
        if (escaped.empty() || escaped.back().second != code - 1) {
            escaped.emplace_back(code, code);
        }
        escaped.back().second = code;
    }
    EXPECT_EQ(escaped, (Ranges{{1, 0x1f},
                               {0x7f, 0x9f},
                               {0x2028, 0x202e},
                               {0x2066, 0x2069},
                               {0xd800, 0xdfff},
                               {0x110000, 0x110010}}));
}

TEST(Text, ACutNeverSplitsACharacterOrAnEscape) {
    const std::vector<std::string> expected = {"",    "a",   "a",   "a",        "a数",
                                               "a数", "a数", "a数", "a数\\x0a", "a数\\x0az"};
    for (size_t cap = 1; cap <= expected.size(); cap++) {
        EXPECT_EQ(Escape("a数\nz", cap), expected[cap - 1]) << cap;
    }
}

TEST(Text, RandomBytesLoseNothingAndNeedNoSecondPass) {
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        std::mt19937_64 random(seed);
        std::string raw;
        for (uint64_t n = random() % 24; n > 0; n--) {
            const std::string piece = random() % 2 != 0
                                          ? std::string(1, static_cast<char>(1 + random() % 255))
                                          : Utf8(1 + random() % (1U << (7 + random() % 15)) / 2);
            raw += piece != "\\" ? piece : "";
        }
        const std::string whole = Escape(raw);
        const size_t cap = 1 + random() % (whole.size() + 2);
        const std::string cut = Escape(raw, cap);
        ASSERT_EQ(Unescape(whole), raw) << "seed " << seed;
        ASSERT_EQ(Escape(whole), whole) << "seed " << seed;
        ASSERT_EQ(cut, whole.substr(0, cut.size())) << "seed " << seed;
        ASSERT_EQ(Escape(cut), cut) << "seed " << seed;
        ASSERT_TRUE(cut == whole || cut.size() + 4 >= cap) << "seed " << seed;
    }
}

TEST(Text, AddsUntilTheLineIsFull) {
    char line[32] = "n=";
    xtc__text_add_number(line, sizeof line, 0);
    xtc__text_add(line, sizeof line, "\n");
    xtc__text_add_number(line, sizeof line, UINT64_MAX);
    EXPECT_STREQ(line, R"(n=0\x0a18446744073709551615)");
    xtc__text_add(line, sizeof line, "abcdef");
    xtc__text_add(line, sizeof line, "g");
    EXPECT_STREQ(line, R"(n=0\x0a18446744073709551615abcd)");
}

} // namespace
