#include "harness.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace bench {
namespace {

// The odd size spreads the tops of the stacks over the cache's sets.
constexpr std::size_t kStackBytes = std::size_t{64} * 1024 + 768;

bool several_threads = false;
std::mutex pool_mutex;

boost::fibers::pooled_fixedsize_stack &pool() {
    static boost::fibers::pooled_fixedsize_stack stacks(kStackBytes);
    return stacks;
}

std::unique_lock<std::mutex> lock_pool() {
    return several_threads ? std::unique_lock(pool_mutex) : std::unique_lock<std::mutex>();
}

void steal_for_ever(unsigned threads) {
    boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(threads);
    boost::fibers::promise<void> never;
    never.get_future().wait();
}

} // namespace

void use_threads(unsigned threads) {
    several_threads = threads > 1;
    if (several_threads) {
        for (unsigned i = 1; i < threads; i++) {
            std::thread(steal_for_ever, threads).detach();
        }
        boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(threads);
    }
}

boost::context::stack_context PooledStack::allocate() {
    auto lock = lock_pool();
    return pool().allocate();
}

void PooledStack::deallocate(boost::context::stack_context &stack) {
    auto lock = lock_pool();
    pool().deallocate(stack);
}

void fail(const char *why) {
    (void)std::fprintf(stderr, "%s\n", why);
    std::_Exit(EXIT_FAILURE);
}

void expect(std::uint64_t got, std::uint64_t want) {
    if (got != want) {
        fail("the checksum is wrong");
    }
}

void expect_sum(std::uint64_t sum, std::uint64_t n) {
    expect(sum, n / 2 * (n + 1));
}

} // namespace bench
