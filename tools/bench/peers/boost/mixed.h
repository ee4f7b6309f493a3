// The workloads that mix several costs.
#ifndef TOOLS_BENCH_PEERS_BOOST_MIXED_H
#define TOOLS_BENCH_PEERS_BOOST_MIXED_H

#include <chrono>
#include <cstdint>

namespace bench {

std::chrono::nanoseconds time_tree(std::uint64_t ops);
std::chrono::nanoseconds time_pairs(std::uint64_t ops);
std::chrono::nanoseconds time_uneven(std::uint64_t ops);
std::chrono::nanoseconds time_4k(std::uint64_t ops);
std::chrono::nanoseconds time_64k(std::uint64_t ops);
std::chrono::nanoseconds timer_lateness(std::uint64_t ops);

} // namespace bench

#endif
