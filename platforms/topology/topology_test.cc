#include "platforms/topology/topology.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace {

constexpr int kAllowedCpus = 64;

// What sched_getaffinity() answers: this many CPUs, every other one; a failure for 0; or the truth.
std::optional<int> allowed_cpus;

} // namespace

extern "C" int __real_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *set);

extern "C" int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *set) {
    if (!allowed_cpus) {
        return __real_sched_getaffinity(pid, bytes, set);
    }
    const auto n_ids = static_cast<size_t>(*allowed_cpus) * 2;
    if (n_ids == 0 || bytes * CHAR_BIT < n_ids) {
        errno = EINVAL;
        return -1;
    }
    CPU_ZERO_S(bytes, set);
    for (size_t cpu = 1; cpu < n_ids; cpu += 2) {
        CPU_SET_S(cpu, bytes, set);
    }
    return 0;
}

namespace {

namespace fs = std::filesystem;

// Online, performance and efficiency CPUs, then NUMA nodes.
using Figures = std::vector<int>;

Figures Read(const std::string &root) {
    xtc__topology topology{};
    xtc__topology_read(root.c_str(), &topology);
    return {topology.n_cpus_online, topology.n_cpus_perf, topology.n_cpus_effic,
            topology.numa_nodes};
}

int Usable(const std::string &root) {
    return xtc__cpus_usable(root.c_str());
}

std::string Fixture(const std::string &name) {
    std::string root = "testdata/topology/" + name;
    EXPECT_TRUE(fs::is_directory(root)) << root;
    return root;
}

Figures Uniform(int n_cpus) {
    return {n_cpus, n_cpus, 0, 1};
}

int LibcCpus() {
    return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

// Gives each test a tree of its own to write, for variations too many to keep as fixtures.
class Topology : public testing::Test {
  protected:
    void SetUp() override {
        allowed_cpus = kAllowedCpus;
        ASSERT_NE(mkdtemp(root_.data()), nullptr);
    }
    void TearDown() override { fs::remove_all(root_); }

    void Write(const std::string &path, const std::string &text) {
        fs::create_directories(fs::path(root_ + path).parent_path());
        ASSERT_TRUE(std::ofstream(root_ + path) << text);
    }
    void SetOnline(const std::string &list) { Write("/sys/devices/system/cpu/online", list); }
    void SetCapacities(const std::vector<int> &capacities) {
        for (size_t cpu = 0; cpu < capacities.size(); cpu++) {
            Write("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpu_capacity",
                  std::to_string(capacities[cpu]) + "\n");
        }
    }
    void MountV2(const std::string &own_group, const std::string &top_group) {
        Write("/proc/self/cgroup", "0::" + own_group + "\n");
        Write("/proc/self/mountinfo", "30 24 0:26 " + top_group + " /cg rw - cgroup2 none rw\n");
    }

    std::string root_ = testing::TempDir() + "topologyXXXXXX";
};

TEST_F(Topology, IntelHybridLeavesOutOfflineCores) {
    EXPECT_EQ(Read(Fixture("intel_hybrid")), (Figures{18, 12, 6, 1}));
}

TEST_F(Topology, IntelLowPowerCoresAreEfficiencyCores) {
    SetOnline("0-15\n");
    Write("/sys/devices/cpu_core/cpus", "0-5\n");
    Write("/sys/devices/cpu_atom/cpus", "6-13\n");
    Write("/sys/devices/cpu_lowpower/cpus", "14-15\n");
    EXPECT_EQ(Read(root_), (Figures{16, 6, 10, 1}));
}

TEST_F(Topology, EfficiencyCoresAloneAreOneKind) {
    SetOnline("4-7\n");
    Write("/sys/devices/cpu_core/cpus", "0-3\n");
    Write("/sys/devices/cpu_atom/cpus", "4-7\n");
    EXPECT_EQ(Read(root_), Uniform(4));
}

TEST_F(Topology, OnlyTheWeakestOfThreeArmKindsAreEfficiencyCores) {
    EXPECT_EQ(Read(Fixture("arm_three_kinds")), (Figures{5, 3, 2, 1}));
}

TEST_F(Topology, NearlyEqualCapacitiesAreOneKind) {
    SetOnline("0-3\n");
    SetCapacities({1024, 984, 905, 1024});
    EXPECT_EQ(Read(root_), Uniform(4));
}

TEST_F(Topology, OneMissingCapacityMeansOneKind) {
    SetOnline("0-3\n");
    SetCapacities({400, 400, 1024});
    EXPECT_EQ(Read(root_), Uniform(4));
}

TEST_F(Topology, CountsThousandsOfCpusAndSparseNodes) {
    EXPECT_EQ(Read(Fixture("numa_server")), (Figures{2049, 2049, 0, 4}));
}

TEST_F(Topology, ReadsAListOfManyKilobytesWithNoNewline) {
    std::string list = "0";
    for (int cpu = 2; cpu < 8192; cpu += 2) {
        list += "," + std::to_string(cpu);
    }
    SetOnline(list);
    EXPECT_EQ(Read(root_), Uniform(4096));
}

TEST_F(Topology, WithNoFilesLibcAndTheMaskAnswer) {
    EXPECT_EQ(Read(root_), Uniform(LibcCpus()));
    EXPECT_EQ(Usable(root_), kAllowedCpus);
    EXPECT_EQ(Read(std::string(2 * PATH_MAX, 'x')), Uniform(LibcCpus()));
}

TEST_F(Topology, AMalformedListCountsAsMissing) {
    for (const char *list : {"", "\n", "x", "-5", "0-", "900-3", "0-900,", "0-900,,902", "0-900x",
                             "0-900 902", "0-16384", "0-99999999999999999999"}) {
        SetOnline(list);
        Write("/sys/devices/system/node/online", list);
        EXPECT_EQ(Read(root_), Uniform(LibcCpus())) << list;
    }
}

TEST_F(Topology, AnUnreadableFileCountsAsMissing) {
    fs::create_directories(root_ + "/sys/devices/system/cpu/online");
    EXPECT_EQ(Read(root_), Uniform(LibcCpus()));
}

TEST_F(Topology, MalformedFilesDoNotSpoilTheGoodOnes) {
    EXPECT_EQ(Read(Fixture("malformed")), Uniform(4));
    EXPECT_EQ(Usable(Fixture("malformed")), 7);
}

TEST_F(Topology, TheTightestAncestorWinsRoundedUp) {
    EXPECT_EQ(Usable(Fixture("cgroup_v2_host")), 3);
}

TEST_F(Topology, ANamespaceHasItsQuotaAtTheMountPoint) {
    EXPECT_EQ(Usable(Fixture("cgroup_v2_namespace")), 4);
}

TEST_F(Topology, AVersion1ContainerIsFoundBelowItsMountRoot) {
    EXPECT_EQ(Usable(Fixture("cgroup_v1_container")), 5);
}

TEST_F(Topology, AMaskTighterThanTheQuotaWins) {
    allowed_cpus = 2;
    EXPECT_EQ(Usable(Fixture("cgroup_v2_host")), 2);
}

TEST_F(Topology, TheMaskMayHoldThousandsOfCpus) {
    allowed_cpus = 4096;
    EXPECT_EQ(Usable(root_), 4096);
}

TEST_F(Topology, WithNoMaskTheOnlineCpusCount) {
    allowed_cpus = 0;
    EXPECT_EQ(Usable(Fixture("intel_hybrid")), 18);
}

TEST_F(Topology, ReadsEachFormOfQuota) {
    const std::vector<std::pair<std::string, int>> cases = {
        {"1000 100000\n", 1},
        {"200000 100000\n", 2},
        {"200001 100000", 3},
        {"max 100000\n", kAllowedCpus},
        {"9223372036854775807 1\n", kAllowedCpus},
        {"18446744073709651616 100000\n", kAllowedCpus},
        {"0 100000\n", kAllowedCpus},
        {"100000 0\n", kAllowedCpus},
        {"-100000 100000\n", kAllowedCpus},
        {"100000 100000x\n", kAllowedCpus},
        {"", kAllowedCpus},
    };
    MountV2("/", "/");
    for (const auto &[text, expected] : cases) {
        Write("/cg/cpu.max", text);
        EXPECT_EQ(Usable(root_), expected) << text;
    }
}

// The quota in thousandths of a CPU, and the time throttled in nanoseconds.
using Throttling = std::pair<int64_t, int64_t>;

Throttling ThrottlingOf(const std::string &root) {
    const xtc__throttling read = xtc__throttling_read(root.c_str());
    return {read.quota_millicpus, read.throttled_ns};
}

TEST_F(Topology, ThrottlingIsThatOfTheGroupThatWasStoppedLongest) {
    EXPECT_EQ(ThrottlingOf(Fixture("cgroup_v2_host")), Throttling(2500, 7000000000));
    EXPECT_EQ(ThrottlingOf(Fixture("cgroup_v1_container")), Throttling(4500, 123456789));
}

TEST_F(Topology, ThrottlingNeedsAQuotaAndIgnoresMalformedFigures) {
    EXPECT_EQ(ThrottlingOf(root_), Throttling(0, 0));
    MountV2("/", "/");
    Write("/cg/cpu.stat", "throttled_usec 5\n");
    Write("/cg/cpu.max", "max 100000\n");
    EXPECT_EQ(ThrottlingOf(root_), Throttling(0, 0));
    Write("/cg/cpu.max", "50000 100000\n");
    EXPECT_EQ(ThrottlingOf(root_), Throttling(500, 5000));
    for (const char *text : {"", "throttled_usec", "throttled_usec -5\n", "throttled_usec x\n",
                             "core_sched.throttled_usec 5\n"}) {
        Write("/cg/cpu.stat", text);
        EXPECT_EQ(ThrottlingOf(root_), Throttling(500, 0)) << text;
    }
}

TEST_F(Topology, AMountOfAnotherGroupDoesNotCount) {
    Write("/cg/cpu.max", "200000 100000\n");
    MountV2("/pod/job", "/pod");
    EXPECT_EQ(Usable(root_), 2);
    MountV2("/pod2/job", "/pod");
    EXPECT_EQ(Usable(root_), kAllowedCpus);
    MountV2("/", "/pod");
    EXPECT_EQ(Usable(root_), kAllowedCpus);
    MountV2("/../sibling", "/");
    EXPECT_EQ(Usable(root_), kAllowedCpus);
}

TEST_F(Topology, NothingAboveTheMountPointIsRead) {
    MountV2("/job", "/");
    Write("/cg/job/cpu.max", "600000 100000\n");
    Write("/cpu.max", "100000 100000\n");
    EXPECT_EQ(Usable(root_), 6);
}

TEST_F(Topology, PathsMayHoldSpacesAndColonsAndFollowAHugeLine) {
    const std::string huge(20000, 'x');
    Write("/proc/self/cgroup", "3:memory:/" + huge + "\n0::/my pod/a:b\n");
    Write("/proc/self/mountinfo", "1 0 0:1 /" + huge + " /" + huge + " rw - overlay none " + huge +
                                      "\n30 24 0:26 /my\\040pod /c\\040g rw - cgroup2 none rw\n");
    Write("/c g/a:b/cpu.max", "900000 100000\n");
    EXPECT_EQ(Usable(root_), 9);
}

TEST_F(Topology, LeavesNoDescriptorOpen) {
    const auto open_descriptors = [] {
        return std::distance(fs::directory_iterator("/proc/self/fd"), fs::directory_iterator());
    };
    const auto before = open_descriptors();
    for (const char *name : {"arm_three_kinds", "malformed", "cgroup_v1_container"}) {
        Read(Fixture(name));
        Usable(Fixture(name));
    }
    EXPECT_EQ(open_descriptors(), before);
}

TEST_F(Topology, ThisMachineAgreesWithLibc) {
    const Figures figures = Read("");
    EXPECT_EQ(figures[0], LibcCpus());
    EXPECT_EQ(figures[1] + figures[2], figures[0]);
    EXPECT_GE(figures[1], 1);
}

TEST_F(Topology, FollowsTheRealAffinityMask) {
    allowed_cpus.reset();
    cpu_set_t original;
    cpu_set_t only_one;
    ASSERT_EQ(sched_getaffinity(0, sizeof original, &original), 0);
    EXPECT_EQ(Usable(root_), CPU_COUNT(&original));
    CPU_ZERO(&only_one);
    CPU_SET(sched_getcpu(), &only_one);
    ASSERT_EQ(sched_setaffinity(0, sizeof only_one, &only_one), 0);
    EXPECT_EQ(Usable(""), 1);
    ASSERT_EQ(sched_setaffinity(0, sizeof original, &original), 0);
}

} // namespace
