// The oneTBB side of the benchmark: `workloads NAME OPS THREADS`. The method is in bench.py.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <string_view>

namespace {

using Clock = std::chrono::steady_clock;
using std::uint64_t;

constexpr uint64_t kOpsUnit = 1000;
constexpr uint64_t kTreeFanout = 10;
constexpr uint64_t kChildren = 4;
constexpr std::chrono::microseconds kChildWork{15};

[[noreturn]] void fail(const char *why) {
    std::cerr << "workloads: " << why << std::endl;
    std::_Exit(EXIT_FAILURE);
}

uint64_t sum_leaves(uint64_t first, uint64_t count) {
    if (count == 1) {
        return first;
    }
    const uint64_t children = std::min(count, kTreeFanout);
    std::array<uint64_t, kTreeFanout> sums{};
    tbb::task_group group;
    for (uint64_t i = 0; i < children; i++) {
        const uint64_t from = count * i / children;
        const uint64_t to = count * (i + 1) / children;
        group.run([=, &sums] { sums[i] = sum_leaves(first + from, to - from); });
    }
    group.wait();
    return std::accumulate(sums.begin(), sums.end(), uint64_t{0});
}

bool tree(uint64_t ops) {
    return sum_leaves(1, ops) == ops / 2 * (ops + 1);
}

bool fork_and_join(uint64_t ops) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < ops; i++) {
        std::array<uint64_t, kChildren> numbers{};
        tbb::task_group group;
        for (uint64_t j = 0; j < kChildren; j++) {
            group.run([=, &numbers] {
                for (const auto end = Clock::now() + kChildWork; Clock::now() < end;) {
                }
                numbers[j] = i * kChildren + j + 1;
            });
        }
        group.wait();
        sum = std::accumulate(numbers.begin(), numbers.end(), sum);
    }
    return sum == ops * kChildren / 2 * (ops * kChildren + 1);
}

} // namespace

int main(int argc, char **argv) {
    const std::string_view name = argc == 4 ? argv[1] : "";
    const auto workload = name == "tree" ? tree : name == "forkjoin" ? fork_and_join : nullptr;
    const uint64_t ops = workload != nullptr ? std::strtoull(argv[2], nullptr, 10) : 0;
    const uint64_t threads = workload != nullptr ? std::strtoull(argv[3], nullptr, 10) : 0;
    if (ops == 0 || ops % kOpsUnit != 0 || threads == 0) {
        fail("usage: workloads tree|forkjoin OPS THREADS, with OPS a multiple of 1000");
    }
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
    const bool is_warm = workload((ops / kOpsUnit / 10 + 1) * kOpsUnit);
    const auto start = Clock::now();
    if (!is_warm || !workload(ops)) {
        fail("the checksum is wrong");
    }
    const std::chrono::nanoseconds elapsed = Clock::now() - start;
    std::cout << "ops=" << ops << " elapsed_ns=" << elapsed.count() << std::endl;
}
