// The workloads of channels and groups.
#ifndef TOOLS_BENCH_PEERS_BOOST_CHANNELS_H
#define TOOLS_BENCH_PEERS_BOOST_CHANNELS_H

#include <chrono>
#include <cstdint>

namespace bench {

std::chrono::nanoseconds time_rendezvous(std::uint64_t ops);
std::chrono::nanoseconds time_mpmc(std::uint64_t ops);
std::chrono::nanoseconds time_group(std::uint64_t ops);
std::chrono::nanoseconds time_forkjoin(std::uint64_t ops);

} // namespace bench

#endif
