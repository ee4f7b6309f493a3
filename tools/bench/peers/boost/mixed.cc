#include "mixed.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "harness.h"

namespace bench {
namespace {

using boost::fibers::buffered_channel;
using boost::fibers::fiber;
using std::uint64_t;
using std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kTreeFanout = 10;
constexpr uint64_t kPairs = 64;
constexpr uint64_t kCrunchers = 50;
constexpr uint64_t kHeavyShare = 39;
constexpr uint64_t kStepsPerUnit = 100;
constexpr uint64_t kUnitsPerTurn = 100;
constexpr uint64_t kTimerSpacingUs = 10;
constexpr uint64_t kTimerShuffle = 7919;

// Each child runs at once, so that a leaf gives its stack back before the next is made.
uint64_t sum_leaves(uint64_t first, uint64_t count) {
    if (count == 1) {
        return first;
    }
    const uint64_t n_children = std::min(count, kTreeFanout);
    std::array<fiber, kTreeFanout> children;
    std::array<uint64_t, kTreeFanout> sums{};
    for (uint64_t i = 0; i < n_children; i++) {
        const uint64_t from = count * i / n_children;
        const uint64_t to = count * (i + 1) / n_children;
        children[i] = fiber(boost::fibers::launch::dispatch, std::allocator_arg, PooledStack{},
                            [=, &sums] { sums[i] = sum_leaves(first + from, to - from); });
    }
    uint64_t sum = 0;
    for (uint64_t i = 0; i < n_children; i++) {
        children[i].join();
        sum += sums[i];
    }
    return sum;
}

// Runs `n` fibers, and adds up what they return.
template <typename Work> uint64_t sum_of(uint64_t n, Work work) {
    std::atomic<uint64_t> sum{0};
    std::vector<fiber> fibers;
    fibers.reserve(n);
    for (uint64_t i = 0; i < n; i++) {
        fibers.push_back(spawn([&, i] { sum += work(i); }));
    }
    for (fiber &each : fibers) {
        each.join();
    }
    return sum;
}

// Sends make(i) for every `step`th number, and sums the answers.
template <typename Make, typename Answer>
uint64_t play(uint64_t first, uint64_t last, uint64_t step, Make make, Answer answer) {
    buffered_channel<decltype(make(first))> ping(kOneItem);
    buffered_channel<uint64_t> pong(kOneItem);
    fiber server = spawn([&] {
        for (uint64_t i = first; i <= last; i += step) {
            pong.push(answer(ping.value_pop()));
        }
    });
    uint64_t sum = 0;
    for (uint64_t i = first; i <= last; i += step) {
        ping.push(make(i));
        sum += pong.value_pop();
    }
    server.join();
    return sum;
}

template <typename Work> nanoseconds time_sum(uint64_t want, Work work) {
    const auto start = Clock::now();
    const uint64_t sum = work();
    const auto elapsed = Clock::now() - start;
    expect(sum, want);
    return elapsed;
}

uint64_t sum_up_to(uint64_t n) {
    return n / 2 * (n + 1);
}

uint64_t crunch(uint64_t units) {
    std::uint32_t state = 1;
    uint64_t done = 0;
    for (uint64_t unit = 1; unit <= units; unit++) {
        for (uint64_t step = 0; step < kStepsPerUnit; step++) {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
        }
        done += state != 0 ? 1 : 0;
        if (unit % kUnitsPerTurn == 0) {
            boost::this_fiber::yield();
        }
    }
    return done;
}

nanoseconds time_copies(uint64_t ops, std::size_t words) {
    std::vector<uint64_t> buffer(words, 1);
    const auto copy = [&](uint64_t i) {
        buffer.back() = i;
        return buffer;
    };
    const auto last_word = [](const std::vector<uint64_t> &message) { return message.back(); };
    return time_sum(sum_up_to(ops), [&] { return play(1, ops, 1, copy, last_word); });
}

} // namespace

nanoseconds time_tree(uint64_t ops) {
    return time_sum(sum_up_to(ops), [=] { return sum_leaves(1, ops); });
}

nanoseconds time_pairs(uint64_t ops) {
    const auto same = [](uint64_t word) { return word; };
    return time_sum(sum_up_to(ops), [=] {
        return sum_of(kPairs, [=](uint64_t i) { return play(i + 1, ops, kPairs, same, same); });
    });
}

nanoseconds time_uneven(uint64_t ops) {
    return time_sum(ops, [=] {
        return sum_of(kCrunchers, [=](uint64_t i) {
            return crunch(ops / kOpsUnit * (i % 2 == 0 ? kHeavyShare : 1));
        });
    });
}

nanoseconds time_4k(uint64_t ops) {
    return time_copies(ops, 512);
}

nanoseconds time_64k(uint64_t ops) {
    return time_copies(ops, 8192);
}

nanoseconds timer_lateness(uint64_t ops) {
    std::vector<nanoseconds> lateness(ops);
    const auto start = Clock::now();
    const auto sleep = [&](uint64_t i) {
        const uint64_t turn = ops + i * kTimerShuffle % ops;
        const auto deadline = start + std::chrono::microseconds(turn * kTimerSpacingUs);
        boost::this_fiber::sleep_until(deadline);
        lateness[i] = Clock::now() - deadline;
        return uint64_t{1};
    };
    expect(sum_of(ops, sleep), ops);
    std::sort(lateness.begin(), lateness.end());
    return lateness[ops / 100 * 99];
}

} // namespace bench
