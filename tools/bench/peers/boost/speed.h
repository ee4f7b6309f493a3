// The timed workloads.
#ifndef TOOLS_BENCH_PEERS_BOOST_SPEED_H
#define TOOLS_BENCH_PEERS_BOOST_SPEED_H

#include <chrono>
#include <cstdint>

namespace bench {

std::chrono::nanoseconds time_yield(std::uint64_t ops);
std::chrono::nanoseconds time_pingpong(std::uint64_t ops);
std::chrono::nanoseconds time_ring(std::uint64_t ops);
std::chrono::nanoseconds time_fanin(std::uint64_t ops);
std::chrono::nanoseconds time_spawn(std::uint64_t ops);
std::chrono::nanoseconds time_timeout(std::uint64_t ops);
std::chrono::nanoseconds time_mutex(std::uint64_t ops);

} // namespace bench

#endif
