// The build and the machine that a test runs on.
#ifndef XTC_TESTING_HOST_H
#define XTC_TESTING_HOST_H

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#if defined(__has_feature)
#define XTC_TEST_HAS_FEATURE(feature) __has_feature(feature)
#else
#define XTC_TEST_HAS_FEATURE(feature) 0
#endif

namespace xtc_test {

#if defined(__SANITIZE_ADDRESS__) || XTC_TEST_HAS_FEATURE(address_sanitizer)
inline constexpr bool kAsan = true;
#else
inline constexpr bool kAsan = false;
#endif

#if defined(__SANITIZE_THREAD__) || XTC_TEST_HAS_FEATURE(thread_sanitizer)
inline constexpr bool kTsan = true;
#else
inline constexpr bool kTsan = false;
#endif

#ifdef __GLIBC__
inline constexpr bool kGlibc = true;
#else
inline constexpr bool kGlibc = false;
#endif

inline constexpr bool kSanitized = kAsan || kTsan;

// A count of fibers or rounds, cut to what a sanitizer gets through in the same time.
constexpr int Scaled(int count) {
    if (kTsan) {
        return (count + 49) / 50;
    }
    return kAsan ? (count + 9) / 10 : count;
}

// The seeds 1 to `count`, or only the one that XTC_TEST_SEED names.
std::vector<uint64_t> Seeds(int count);

// Draws the same numbers from a seed with every standard library.
class Random {
  public:
    explicit Random(uint64_t seed) : engine_(seed) {}

    int Below(int bound) { return static_cast<int>(engine_() % static_cast<uint64_t>(bound)); }
    bool OneIn(int odds) { return Below(odds) == 0; }

  private:
    std::mt19937_64 engine_;
};

// Keeps the CPU busy for a moment, to shift one side of a race.
void Spin(int rounds);

// Figures for the whole program.
int64_t ResidentBytes();
int64_t CpuTimeNs();
int64_t VoluntarySwitches();
int ThreadCount();
size_t MappingCount();

// The kernel's id of the calling thread. Unlike pthread_self(), a compiler cannot reuse it.
int64_t ThreadId();

// Whether the kernel can guard a page without a mapping of its own (Linux 6.13).
bool HasGuardRegions();

// Neither TSan nor qemu-user lets the child of a program with several threads start one.
bool ChildCanStartThreads();

// Runs `body` in a forked child. Success if the child ends normally with no failed check.
testing::AssertionResult PassesInChild(const std::function<void()> &body);

struct CommandResult {
    bool started = false;
    int exit_code = -1; // -1 if a signal ended it
    std::string output; // stdout and stderr
};

// Runs a program, looked up on PATH, to its end.
CommandResult RunCommand(std::vector<std::string> arguments);

} // namespace xtc_test

#endif
