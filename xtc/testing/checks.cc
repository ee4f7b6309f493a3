#include "xtc/testing/checks.h"

#include <cctype>
#include <cstring>

namespace xtc_test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

AssertionResult Succeeded(const char *call, int result) {
    if (result == XTC_OK) {
        return AssertionSuccess();
    }
    return AssertionFailure() << call << " gave " << result << ": " << xtc_last_error();
}

AssertionResult Failed(std::string_view call, int result, int expected) {
    if (result != expected) {
        return AssertionFailure() << "it gave " << result << " (" << xtc_strerror(result)
                                  << "), not " << expected << " (" << xtc_strerror(expected) << ")";
    }
    return Mentions(xtc_last_error(), std::string(call.substr(0, call.find('('))) + ':');
}

void ReplaceLastError() {
    EXPECT_EQ(xtc_runtime_info(nullptr), XTC_E_INVAL);
}

std::string Wording(int errnum) {
    std::string text = std::strerror(errnum);
    if (std::islower(text.at(1)) != 0) {
        text[0] = static_cast<char>(std::tolower(text[0]));
    }
    return text;
}

AssertionResult Mentions(std::string_view text, std::string_view part) {
    if (text.find(part) != std::string_view::npos) {
        return AssertionSuccess();
    }
    return AssertionFailure() << '"' << text << "\" does not mention \"" << part << '"';
}

AssertionResult EndedAs(const xtc_down_info_t &info, xtc_down_kind_t kind, int reason) {
    if (info.kind == kind && info.reason == reason) {
        return AssertionSuccess();
    }
    return AssertionFailure() << "it ended with kind " << info.kind << " and reason " << info.reason
                              << ", not kind " << kind << " and reason " << reason;
}

AssertionResult EndedCleanly(const xtc_down_info_t &info) {
    return EndedAs(info, XTC_DOWN_KIND_CLEAN, 0);
}

AssertionResult WasKilled(const xtc_down_info_t &info, int reason) {
    return EndedAs(info, XTC_DOWN_KIND_KILLED, reason);
}

Reports::Reports() {
    xtc_set_report_fn(Add, this);
}

Reports::~Reports() {
    xtc_set_report_fn(nullptr, nullptr);
}

std::vector<std::string> Reports::Lines(std::string_view part) const {
    const std::lock_guard<std::mutex> hold(mutex_);
    std::vector<std::string> found;
    for (const std::string &line : lines_) {
        if (line.find(part) != std::string::npos) {
            found.push_back(line);
        }
    }
    return found;
}

void Reports::Add(const char *line, void *self) {
    auto *reports = static_cast<Reports *>(self);
    const std::lock_guard<std::mutex> hold(reports->mutex_);
    reports->lines_.emplace_back(line);
}

} // namespace xtc_test
