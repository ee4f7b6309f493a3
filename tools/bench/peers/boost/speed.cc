#include "speed.h"

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "harness.h"

namespace bench {
namespace {

using boost::fibers::buffered_channel;
using boost::fibers::channel_op_status;
using boost::fibers::fiber;
using std::uint64_t;
using std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;
using Words = buffered_channel<uint64_t>;

constexpr uint64_t kYielders = 2;
constexpr uint64_t kRingSize = 1000;
constexpr uint64_t kSenders = 8;
constexpr uint64_t kSpawnBatch = 1000;
constexpr uint64_t kLockers = 64;
constexpr uint64_t kHoldsPerYield = 16;

constexpr std::size_t kFaninCapacity = 4096;
constexpr std::size_t kSpawnCapacity = 1024;

// Divides the numbers from 1 to `ops` among `n` fibers.
template <typename Work> std::vector<fiber> spawn_shares(uint64_t n, uint64_t ops, Work work) {
    const uint64_t share = ops / n;
    std::vector<fiber> fibers;
    for (uint64_t i = 0; i < n; i++) {
        fibers.push_back(spawn([=] { work(i * share + 1, (i + 1) * share); }));
    }
    return fibers;
}

void join(std::vector<fiber> &fibers) {
    for (fiber &each : fibers) {
        each.join();
    }
}

template <typename Receive> nanoseconds time_round_trips(uint64_t ops, Receive receive) {
    Words ping(kOneItem);
    Words pong(kOneItem);
    fiber server = spawn([&] {
        for (uint64_t i = 0; i < ops; i++) {
            pong.push(receive(ping));
        }
    });
    uint64_t sum = 0;
    const auto start = Clock::now();
    for (uint64_t i = 1; i <= ops; i++) {
        ping.push(i);
        sum += receive(pong);
    }
    const auto elapsed = Clock::now() - start;
    server.join();
    expect_sum(sum, ops);
    return elapsed;
}

void relay(Words &from, Words &to) {
    uint64_t token = 0;
    while (from.pop(token) == channel_op_status::success) {
        to.push(token + 1);
    }
    to.close();
}

uint64_t go_round(std::deque<Words> &links, uint64_t laps) {
    uint64_t token = 0;
    for (uint64_t lap = 0; lap < laps; lap++) {
        links.front().push(token + 1);
        token = links.back().value_pop();
    }
    return token;
}

} // namespace

nanoseconds time_yield(uint64_t ops) {
    std::atomic<uint64_t> total{0};
    const auto start = Clock::now();
    auto yielders = spawn_shares(kYielders, ops, [&](uint64_t first, uint64_t last) {
        uint64_t sum = 0;
        for (uint64_t i = first; i <= last; i++) {
            sum += i;
            boost::this_fiber::yield();
        }
        total += sum;
    });
    join(yielders);
    const auto elapsed = Clock::now() - start;
    expect_sum(total, ops);
    return elapsed;
}

nanoseconds time_pingpong(uint64_t ops) {
    return time_round_trips(ops, [](Words &from) { return from.value_pop(); });
}

nanoseconds time_timeout(uint64_t ops) {
    return time_round_trips(ops, [](Words &from) {
        uint64_t word = 0;
        if (from.pop_wait_for(word, std::chrono::seconds(1)) != channel_op_status::success) {
            fail("a receive timed out");
        }
        return word;
    });
}

nanoseconds time_ring(uint64_t ops) {
    std::deque<Words> links;
    std::vector<fiber> relays;
    links.emplace_back(kOneItem);
    for (uint64_t i = 1; i < kRingSize; i++) {
        Words &from = links.back();
        Words &to = links.emplace_back(kOneItem);
        relays.push_back(spawn([&from, &to] { relay(from, to); }));
    }
    go_round(links, 1);
    const auto start = Clock::now();
    const uint64_t hops = go_round(links, ops / kRingSize);
    const auto elapsed = Clock::now() - start;
    links.front().close();
    join(relays);
    expect(hops, ops);
    return elapsed;
}

nanoseconds time_fanin(uint64_t ops) {
    using Packet = std::array<uint64_t, 8>;
    buffered_channel<Packet> packets(kFaninCapacity);
    const auto start = Clock::now();
    auto senders = spawn_shares(kSenders, ops, [&](uint64_t first, uint64_t last) {
        Packet packet{};
        for (uint64_t i = first; i <= last; i++) {
            packet.back() = i;
            packets.push(packet);
        }
    });
    uint64_t sum = 0;
    for (uint64_t i = 0; i < ops; i++) {
        sum += packets.value_pop().back();
    }
    const auto elapsed = Clock::now() - start;
    join(senders);
    expect_sum(sum, ops);
    return elapsed;
}

nanoseconds time_spawn(uint64_t ops) {
    // Static, because a detached fiber on another thread may still be leaving its push.
    static Words words(kSpawnCapacity);
    uint64_t sum = 0;
    const auto start = Clock::now();
    for (uint64_t done = 0; done < ops; done += kSpawnBatch) {
        for (uint64_t i = 1; i <= kSpawnBatch; i++) {
            spawn([word = done + i] { words.push(word); }).detach();
        }
        for (uint64_t i = 0; i < kSpawnBatch; i++) {
            sum += words.value_pop();
        }
    }
    const auto elapsed = Clock::now() - start;
    expect_sum(sum, ops);
    return elapsed;
}

nanoseconds time_mutex(uint64_t ops) {
    boost::fibers::mutex mutex;
    uint64_t guarded_sum = 0;
    std::vector<fiber> lockers;
    const auto start = Clock::now();
    for (uint64_t first = 1; first <= kLockers; first++) {
        lockers.push_back(spawn([&, first] {
            for (uint64_t i = first, holds = 1; i <= ops; i += kLockers, holds++) {
                const std::lock_guard<boost::fibers::mutex> hold(mutex);
                const uint64_t sum = guarded_sum;
                if (holds % kHoldsPerYield == 0) {
                    boost::this_fiber::yield();
                }
                guarded_sum = sum + i;
            }
        }));
    }
    join(lockers);
    const auto elapsed = Clock::now() - start;
    expect_sum(guarded_sum, ops);
    return elapsed;
}

} // namespace bench
