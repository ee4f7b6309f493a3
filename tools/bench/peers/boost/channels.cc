#include "channels.h"

#include <array>
#include <atomic>
#include <vector>

#include "harness.h"

namespace bench {
namespace {

using boost::fibers::channel_op_status;
using boost::fibers::fiber;
using std::uint64_t;
using std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kSides = 4;
constexpr std::size_t kMpmcCapacity = 128;
constexpr uint64_t kChildren = 4;

void work_for(nanoseconds work) {
    if (work.count() != 0) {
        for (const auto end = Clock::now() + work; Clock::now() < end;) {
        }
    }
}

// A fiber's join has no timeout, so the deadline is on futures. It cancels nothing.
nanoseconds time_groups(uint64_t ops, nanoseconds work) {
    uint64_t sum = 0;
    const auto start = Clock::now();
    for (uint64_t i = 0; i < ops; i++) {
        const auto deadline = Clock::now() + std::chrono::seconds(1);
        std::array<boost::fibers::future<uint64_t>, kChildren> numbers;
        for (uint64_t j = 0; j < kChildren; j++) {
            numbers[j] = boost::fibers::async(boost::fibers::launch::post, std::allocator_arg,
                                              PooledStack{}, [=] {
                                                  work_for(work);
                                                  return i * kChildren + j + 1;
                                              });
        }
        for (auto &number : numbers) {
            if (number.wait_until(deadline) != boost::fibers::future_status::ready) {
                fail("a group timed out");
            }
            sum += number.get();
        }
    }
    const auto elapsed = Clock::now() - start;
    expect_sum(sum, ops * kChildren);
    return elapsed;
}

} // namespace

nanoseconds time_rendezvous(uint64_t ops) {
    boost::fibers::unbuffered_channel<uint64_t> ping;
    boost::fibers::unbuffered_channel<uint64_t> pong;
    fiber server = spawn([&] {
        for (uint64_t word = 0; ping.pop(word) == channel_op_status::success;) {
            pong.push(word);
        }
    });
    uint64_t sum = 0;
    const auto start = Clock::now();
    for (uint64_t i = 1; i <= ops; i++) {
        ping.push(i);
        sum += pong.value_pop();
    }
    const auto elapsed = Clock::now() - start;
    ping.close();
    server.join();
    expect_sum(sum, ops);
    return elapsed;
}

nanoseconds time_mpmc(uint64_t ops) {
    boost::fibers::buffered_channel<uint64_t> words(kMpmcCapacity);
    const uint64_t share = ops / kSides;
    std::atomic<uint64_t> total = 0;
    std::vector<fiber> fibers;
    const auto start = Clock::now();
    for (uint64_t side = 0; side < kSides; side++) {
        fibers.push_back(spawn([&, side] {
            for (uint64_t i = side * share + 1; i <= (side + 1) * share; i++) {
                words.push(i);
            }
        }));
    }
    for (uint64_t side = 0; side < kSides; side++) {
        fibers.push_back(spawn([&] {
            uint64_t sum = 0;
            for (uint64_t i = 0; i < share; i++) {
                sum += words.value_pop();
            }
            total += sum;
        }));
    }
    for (fiber &each : fibers) {
        each.join();
    }
    const auto elapsed = Clock::now() - start;
    expect_sum(total, ops);
    return elapsed;
}

nanoseconds time_group(uint64_t ops) {
    return time_groups(ops, nanoseconds(0));
}

nanoseconds time_forkjoin(uint64_t ops) {
    return time_groups(ops, std::chrono::microseconds(15));
}

} // namespace bench
