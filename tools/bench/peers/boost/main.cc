// The Boost.Fiber side of the benchmark: `workloads NAME OPS [THREADS]`. The method is in bench.py.
#include <cstdlib>
#include <iostream>
#include <map>
#include <string_view>

#include "channels.h"
#include "harness.h"
#include "mixed.h"
#include "speed.h"

namespace {

using Workload = std::chrono::nanoseconds (*)(std::uint64_t ops);

using bench::kOpsUnit;

[[noreturn]] void usage() {
    bench::fail("usage: workloads NAME OPS [THREADS], with OPS a multiple of 1000");
}

Workload find_workload(std::string_view name) {
    const std::map<std::string_view, Workload> workloads = {
        {"yield", bench::time_yield},
        {"pingpong", bench::time_pingpong},
        {"ring", bench::time_ring},
        {"fanin", bench::time_fanin},
        {"spawn", bench::time_spawn},
        {"timeout", bench::time_timeout},
        {"mutex", bench::time_mutex},
        {"tree", bench::time_tree},
        {"pairs", bench::time_pairs},
        {"uneven", bench::time_uneven},
        {"4k", bench::time_4k},
        {"64k", bench::time_64k},
        {"timers", bench::timer_lateness},
        {"rendezvous", bench::time_rendezvous},
        {"mpmc", bench::time_mpmc},
        {"group", bench::time_group},
        {"forkjoin", bench::time_forkjoin},
    };
    const auto found = workloads.find(name);
    if (found == workloads.end()) {
        usage();
    }
    return found->second;
}

std::uint64_t parse_count(const char *text, std::uint64_t unit) {
    char *end = nullptr;
    const std::uint64_t count = std::strtoull(text, &end, 10);
    if (*end != '\0' || count == 0 || count % unit != 0) {
        usage();
    }
    return count;
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        usage();
    }
    const Workload workload = find_workload(argv[1]);
    const std::uint64_t ops = parse_count(argv[2], kOpsUnit);
    bench::use_threads(argc == 4 ? static_cast<unsigned>(parse_count(argv[3], 1)) : 1);
    bench::spawn([=] {
        workload((ops / kOpsUnit / 10 + 1) * kOpsUnit);
        const auto elapsed = workload(ops);
        std::cout << "ops=" << ops << " elapsed_ns=" << elapsed.count() << std::endl;
    }).join();
    // The other threads are still stealing, so no destructor may run.
    std::_Exit(EXIT_SUCCESS);
}
