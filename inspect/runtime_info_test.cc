// platforms/topology/topology_test.cc checks the figures of other kinds of machine.
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "inspect/test_support.h"

namespace xtc_test {
namespace {

xtc_runtime_info_t Runtime() {
    xtc_runtime_info_t info;
    std::memset(&info, 0x5a, sizeof info);
    EXPECT_OK(xtc_runtime_info(&info));
    return info;
}

int CountNodeFolders() {
    std::error_code missing;
    int count = 0;
    for (const auto &entry :
         std::filesystem::directory_iterator("/sys/devices/system/node", missing)) {
        count += entry.path().filename().string().rfind("node", 0) == 0 ? 1 : 0;
    }
    return count;
}

TEST(RuntimeInfo, TheOutputIsRequired) {
    EXPECT_EQ(xtc_runtime_info(nullptr), XTC_E_INVAL);
    EXPECT_TRUE(Mentions(xtc_last_error(), "xtc_runtime_info"));
}

TEST(RuntimeInfo, DescribesThisMachine) {
    const xtc_runtime_info_t info = Runtime();
    EXPECT_EQ(info.n_cpus_online, sysconf(_SC_NPROCESSORS_ONLN));
    EXPECT_GE(info.n_cpus_perf, 1);
    EXPECT_GE(info.n_cpus_effic, 0);
    EXPECT_EQ(info.n_cpus_perf + info.n_cpus_effic, info.n_cpus_online);
    EXPECT_EQ(info.numa_nodes, std::max(CountNodeFolders(), 1));
    for (const uint64_t word : info.reserved) {
        EXPECT_EQ(word, 0U);
    }
}

TEST(RuntimeInfo, CountsLoopsOfBothKinds) {
    EXPECT_EQ(Runtime().n_loops, 0);
    const Loop loop;
    Executor exec(3);
    EXPECT_EQ(Runtime().n_loops, 4);
    exec.Finish();
    EXPECT_EQ(Runtime().n_loops, 1);
}

TEST(RuntimeInfo, GivesTheCap) {
    EXPECT_EQ(Runtime().mem_cap_bytes, 0);
    ASSERT_OK(xtc_mem_set_cap(123456789012));
    EXPECT_EQ(Runtime().mem_cap_bytes, 123456789012);
    ASSERT_OK(xtc_mem_set_cap(0));
    EXPECT_EQ(Runtime().mem_cap_bytes, 0);
}

TEST(RuntimeInfo, CountsStacksMessagesSlabsAndBlocksWithOrWithoutACap) {
    constexpr int kMiB = 1 << 20;
    const std::vector<char> message(kMiB);
    for (const int64_t cap : {0, 100 * kMiB}) {
        ASSERT_OK(xtc_mem_set_cap(cap));
        const int64_t start = MemoryUsed();
        const auto mib_used = [&] { return (MemoryUsed() - start) / kMiB; };
        Loop loop;
        const xtc_pid_t pid = Spawn(loop, Idle, Options().Stack(kMiB));
        EXPECT_EQ(mib_used(), 1);
        EXPECT_OK(xtc_send(pid, message.data(), message.size()));
        EXPECT_EQ(mib_used(), 2);
        void *block = nullptr;
        Thread([&] { block = xtc_malloc(kMiB); }).Join();
        EXPECT_EQ(mib_used(), 3);
        xtc_slab_opts_t opts = XTC_SLAB_OPTS_DEFAULT;
        opts.obj_size = kMiB;
        xtc_slab_t *slab = nullptr;
        EXPECT_OK(xtc_slab_create(&opts, &slab));
        EXPECT_NE(xtc_slab_alloc(slab), nullptr);
        EXPECT_EQ(mib_used(), 4);

        xtc_slab_destroy(slab);
        xtc_free(block);
        loop.Finish();
        EXPECT_EQ(MemoryUsed(), start);
    }
    ASSERT_OK(xtc_mem_set_cap(0));
}

TEST(RuntimeInfo, FitsOnTheDefaultStackAsDoesSizingAnExecutor) {
    InProcess([] {
        EXPECT_EQ(Runtime().n_loops, 1);
        xtc_exec_t *exec = nullptr;
        ASSERT_OK(xtc_exec_init(&exec, 0));
        EXPECT_EQ(Runtime().n_loops, 1 + xtc_exec_n_loops(exec));
        Thread([exec] { EXPECT_OK(xtc_exec_fini(exec)); }).Join();
    });
}

} // namespace
} // namespace xtc_test
