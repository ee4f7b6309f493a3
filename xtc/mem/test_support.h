// Fixtures and checks that the tests of this package share. They need no higher layer.
#ifndef XTC_MEM_TEST_SUPPORT_H
#define XTC_MEM_TEST_SUPPORT_H

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xtc_base.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "xtc/mem/cache.h"

namespace xtc_test {

// Checks that a test gives back all that it was charged, and lifts its cap.
class AccountTest : public testing::Test {
  protected:
    void TearDown() override {
        EXPECT_EQ(xtc_mem_set_cap(0), XTC_OK);
        EXPECT_EQ(Used(), 0);
    }

    // Bytes charged since the test began. The offset keeps an undercount from being clamped to 0.
    int64_t Used() const { return xtc_mem_used() - start_bytes_; }

    static void AllowOnly(int64_t more_bytes) {
        ASSERT_EQ(xtc_mem_set_cap(xtc_mem_used() + more_bytes), XTC_OK);
    }

  private:
    static int64_t ChargeOffset() {
        EXPECT_TRUE(xtc__mem_charge_shared(1 << 20, false));
        return xtc_mem_used();
    }

    int64_t start_bytes_ = ChargeOffset();
};

inline testing::AssertionResult LastErrorHas(const std::string &part) {
    const std::string text = xtc_last_error();
    if (text.find(part) != std::string::npos) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the last error is \"" << text << '"';
}

inline bool IsAligned(const void *address, size_t align) {
    return reinterpret_cast<uintptr_t>(address) % align == 0;
}

inline bool IsFilled(const void *start, size_t bytes, unsigned char value) {
    const auto *at = static_cast<const unsigned char *>(start);
    return std::all_of(at, at + bytes, [value](unsigned char byte) { return byte == value; });
}

// Runs `body(index)` on each of `count` threads, and waits for them.
template <typename Body> void OnThreads(int count, Body body) {
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (int index = 0; index < count; index++) {
        threads.emplace_back(body, index);
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
}

// Whether `body` returns true in a forked child. An alarm ends a child that hangs.
template <typename Body> bool HoldsInChild(Body body) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(body() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

} // namespace xtc_test

#endif
