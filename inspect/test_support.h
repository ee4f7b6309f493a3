// Snapshots as values, and lambdas as callbacks.
#ifndef XTC_INSPECT_TEST_SUPPORT_H
#define XTC_INSPECT_TEST_SUPPORT_H

#include <cstring>
#include <set>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {

template <typename Info, typename Callback> int Forward(const Info *info, void *callback) {
    return (*static_cast<Callback *>(callback))(*info);
}

template <typename Callback> int WalkProcs(Callback callback) {
    return xtc_inspect_procs(Forward<xtc_proc_info_t, Callback>, &callback);
}

template <typename Callback> int WalkLoops(Callback callback) {
    return xtc_inspect_loops(Forward<xtc_loop_info_t, Callback>, &callback);
}

template <typename Info>
std::vector<Info> Gather(int (*walk)(int (*)(const Info *, void *), void *)) {
    std::vector<Info> all;
    auto add = [&](const Info &info) {
        all.push_back(info);
        return 0;
    };
    const int count = walk(Forward<Info, decltype(add)>, &add);
    EXPECT_EQ(count, static_cast<int>(all.size()));
    return all;
}

inline std::vector<xtc_proc_info_t> Procs() {
    return Gather(xtc_inspect_procs);
}

inline std::vector<xtc_loop_info_t> Loops() {
    return Gather(xtc_inspect_loops);
}

using Pids = std::multiset<xtc_pid_t>;

inline Pids ListedPids() {
    Pids pids;
    for (const xtc_proc_info_t &info : Procs()) {
        pids.insert(info.pid);
    }
    return pids;
}

// Starts from garbage, so that a field that is not filled in shows.
inline xtc_proc_info_t Info(xtc_pid_t pid) {
    xtc_proc_info_t info;
    std::memset(&info, 0x5a, sizeof info);
    EXPECT_OK(xtc_proc_info(pid, &info));
    return info;
}

} // namespace xtc_test

#endif
