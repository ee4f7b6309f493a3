// What every Boost.Fiber workload needs: threads, pooled stacks and checks.
#ifndef TOOLS_BENCH_PEERS_BOOST_HARNESS_H
#define TOOLS_BENCH_PEERS_BOOST_HARNESS_H

#include <boost/fiber/all.hpp>
#include <cstdint>
#include <memory>
#include <utility>

namespace bench {

constexpr std::uint64_t kOpsUnit = 1000;

// A channel's size is a power of two, and it holds one item fewer.
constexpr std::size_t kOneItem = 2;

// Has this thread and `threads` - 1 others steal fibers from one another. One thread keeps the
// default round-robin scheduler.
void use_threads(unsigned threads);

// Boost's stack pool, which is for one thread, under a lock when there are several.
struct PooledStack {
    static boost::context::stack_context allocate();
    static void deallocate(boost::context::stack_context &stack);
};

template <typename Fn> boost::fibers::fiber spawn(Fn &&fn) {
    return {std::allocator_arg, PooledStack{}, std::forward<Fn>(fn)};
}

[[noreturn]] void fail(const char *why);

void expect(std::uint64_t got, std::uint64_t want);

// Fails unless `sum` is 1 + 2 + ... + `n`.
void expect_sum(std::uint64_t sum, std::uint64_t n);

} // namespace bench

#endif
