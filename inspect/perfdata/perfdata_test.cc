// The bytes that the writer makes, and what it leaves after a failure. It links nothing else.
#include <dirent.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "inspect/perfdata/writer.h"

namespace {

constexpr xtc_perfdata_event_t kEvent = {1, 0, 99, true};
constexpr uint64_t kKernel = UINT64_C(0xffffffff81000000);

// Reads least significant byte first, whatever the host does.
uint64_t Number(const std::string &bytes, size_t at, size_t size = 8) {
    uint64_t value = 0;
    while (size-- > 0) {
        value = value << 8 | static_cast<uint8_t>(bytes.at(at + size));
    }
    return value;
}

std::string Text(const std::string &bytes, size_t at) {
    return bytes.substr(at, bytes.find('\0', at) - at);
}

std::vector<std::string> SplitRecords(const std::string &bytes) {
    std::vector<std::string> records;
    for (size_t at = 0, size = 1; at < bytes.size() && size != 0; at += size) {
        size = Number(bytes, at + 6, 2);
        EXPECT_TRUE(size >= 8 && at + size <= bytes.size()) << size << " bytes at " << at;
        records.push_back(bytes.substr(at, size));
    }
    return records;
}

class Perfdata : public testing::Test {
  protected:
    void SetUp() override {
        ASSERT_NE(mkdtemp(folder_.data()), nullptr);
        path_ = folder_ + "/perf.data";
    }

    void Open(const xtc_perfdata_meta_t *meta = nullptr) {
        ASSERT_EQ(xtc_perfdata_open(path_.c_str(), &kEvent, meta, &writer_), XTC_OK);
    }

    std::string Contents() const {
        std::stringstream bytes;
        bytes << std::ifstream(path_).rdbuf();
        return bytes.str();
    }

    std::vector<std::string> Close() {
        EXPECT_EQ(xtc_perfdata_close(writer_), XTC_OK);
        file_ = Contents();
        return SplitRecords(Section(40));
    }

    std::string Section(size_t at) const {
        EXPECT_LE(Number(file_, at) + Number(file_, at + 8), file_.size());
        return file_.substr(Number(file_, at), Number(file_, at + 8));
    }

    std::string Feature(int bit) const {
        const size_t rank = __builtin_popcountll(Number(file_, 72) & ((1U << bit) - 1));
        EXPECT_EQ(Number(file_, 72) >> bit & 1, 1U);
        return Section(Number(file_, 40) + Number(file_, 48) + 16 * rank);
    }

    int FileCount() const {
        DIR *const folder = opendir(folder_.c_str());
        int count = -2;
        while (readdir(folder) != nullptr) {
            count++;
        }
        closedir(folder);
        return count;
    }

    void AddSample(const std::vector<uint64_t> &kernel, const std::vector<uint64_t> &user) {
        const xtc_perfdata_sample_t sample = {kernel.empty() ? 0x1000 : kKernel,
                                              1,
                                              2,
                                              3,
                                              4,
                                              5,
                                              user.data(),
                                              user.size(),
                                              kernel.data(),
                                              kernel.size()};
        xtc_perfdata_add_sample(writer_, &sample);
    }

    void AddComm(const std::string &name) {
        const xtc_perfdata_comm_t comm = {1, 2, name.c_str()};
        xtc_perfdata_add_comm(writer_, &comm);
    }

    std::string folder_ = testing::TempDir() + "/perfdata-XXXXXX";
    std::string path_;
    std::string file_;
    xtc_perfdata_t *writer_ = nullptr;
};

TEST_F(Perfdata, HasItsHeaderEventAndFeaturesAndIsPrivate) {
    const xtc_perfdata_meta_t meta = {"host", "6.1", 7};
    const mode_t usual = umask(0);
    Open(&meta);
    umask(usual);
    EXPECT_NE(access(path_.c_str(), F_OK), 0);
    EXPECT_EQ(Close(), std::vector<std::string>{std::string("\x44\0\0\0\0\0\x08\0", 8)});
    EXPECT_EQ(file_.substr(0, 8), "PERFILE2");
    EXPECT_EQ(Number(file_, 8), 104U);
    EXPECT_EQ(Number(file_, 16), 144U);
    const std::string attr = Section(24);
    EXPECT_EQ(Number(attr, 0), UINT64_C(128) << 32 | 1);
    EXPECT_EQ(Number(attr, 16), 99U);
    EXPECT_EQ(Number(attr, 24), 0x1a7U);
    EXPECT_EQ(Number(attr, 40) & (1 << 10 | 1 << 18), 1U << 10); // a frequency, and no trailers
    EXPECT_EQ(Feature(2), "");
    EXPECT_EQ(Text(Feature(3), 4), "host");
    EXPECT_EQ(Text(Feature(4), 4), "6.1");
    EXPECT_EQ(Number(Feature(7), 0), UINT64_C(7) << 32 | 7);
    EXPECT_EQ(Text(Feature(12), 8 + 128 + 8), "cpu-clock");
    struct stat status = {};
    ASSERT_EQ(stat(path_.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U);
    EXPECT_EQ(FileCount(), 1);
}

TEST_F(Perfdata, MapsInBothFlavoursAndBuildIdsOfEachSize) {
    Open();
    xtc_perfdata_mmap2_t map = {1, 2, 3, 4, 5, false, 8, {9, 9, 9, 9, 9, 9, 9, 9, 9}, 6, 7, "/lib"};
    xtc_perfdata_add_mmap2(writer_, &map);
    map.has_build_id = true;
    xtc_perfdata_add_mmap2(writer_, &map);
    for (const uint8_t size : {8, 16, 20, 0}) {
        xtc_perfdata_build_id_t id = {77, {}, size, size != 0 ? "/lib" : "[kernel.kallsyms]"};
        memset(id.build_id, 0xab, sizeof id.build_id);
        xtc_perfdata_add_build_id(writer_, &id);
    }
    const auto records = Close();
    ASSERT_EQ(records.size(), 2U);
    EXPECT_EQ(Number(records[0], 0, 6), UINT64_C(2) << 32 | 10);
    EXPECT_EQ(records[0].substr(40, 24), std::string(24, '\0'));
    EXPECT_EQ(Number(records[1], 4, 2), 0x4002U);
    EXPECT_EQ(records[1].substr(40, 13), std::string("\x08\0\0\0\t\t\t\t\t\t\t\t\0", 13));
    EXPECT_EQ(Number(records[1], 64), UINT64_C(7) << 32 | 6);
    EXPECT_EQ(Text(records[1], 72), "/lib");
    const auto ids = SplitRecords(Feature(2));
    ASSERT_EQ(ids.size(), 4U);
    for (size_t i = 0; i < 4; i++) {
        const size_t size = i < 2 ? 8 << i : 20;
        EXPECT_EQ(Number(ids[i], 4, 2), i < 3 ? 0x8002U : 0x8001U);
        EXPECT_EQ(Number(ids[i], 8, 4), UINT32_MAX);
        EXPECT_EQ(ids[i].substr(12, 20), std::string(size, '\xab') + std::string(20 - size, '\0'));
        EXPECT_EQ(Number(ids[i], 32, 4), size);
    }
}

TEST_F(Perfdata, TheKernelIsMappedFromItsSymbolsOrAsAWhole) {
    const std::string symbols = folder_ + "/kallsyms";
    Open();
    for (const char *text :
         {"ffffffff81000000 T _text_x\nffffffff82000000 T _text\nffffffff82000500 T _etext\n",
          "0000000000000000 T _text\n0000000000000000 T _etext\n", "junk"}) {
        std::ofstream(symbols) << text;
        EXPECT_EQ(xtc__pd_add_kernel_from(writer_, symbols.c_str()), XTC_OK);
    }
    EXPECT_EQ(xtc__pd_add_kernel_from(writer_, "/no/such/file"), XTC_OK);
    const auto records = Close();
    ASSERT_EQ(records.size(), 4U);
    EXPECT_EQ(Number(records[0], 4, 2), 1U);
    EXPECT_EQ(Number(records[0], 8), UINT32_MAX);
    EXPECT_EQ(Number(records[0], 16), 0xffffffff82000000);
    EXPECT_EQ(Number(records[0], 24), 0x500U);
    EXPECT_EQ(Number(records[0], 32), 0xffffffff82000000);
    EXPECT_EQ(Text(records[0], 72), "[kernel.kallsyms]_text");
    EXPECT_LE(Number(records[1], 16), kKernel);
    EXPECT_EQ(Number(records[1], 16) + Number(records[1], 24), UINT64_MAX);
    EXPECT_EQ(Number(records[1], 32), 0U);
    EXPECT_EQ(records[2], records[1]);
    EXPECT_EQ(records[3], records[1]);
}

TEST_F(Perfdata, RandomChainsAndNamesComeBackWholeOrCutAsDocumented) {
    std::mt19937_64 random(1);
    const auto length = [&] { return random() % (random() % 8 == 0 ? 12000 : 4); };
    std::vector<std::vector<uint64_t>> chains;
    std::vector<std::string> names;
    Open();
    for (int i = 0; i < 300; i++) {
        const std::vector<uint64_t> kernel(length(), kKernel + i);
        const std::vector<uint64_t> user(length(), i + 1);
        std::vector<uint64_t> &chain = chains.emplace_back();
        size_t room = XTC_PERFDATA_FRAMES_MAX;
        for (const auto *part : {&kernel, &user}) {
            const size_t count = std::min(room, part->size());
            chain.insert(chain.end(), count != 0 ? 1 : 0, part == &user ? -512 : -128);
            chain.insert(chain.end(), count, count != 0 ? part->front() : 0);
            room -= count;
        }
        std::string name(random() % 3, 'x');
        names.push_back(name);
        for (size_t n = length(); n > 0; n--) {
            name += "€";
            names.back() = name.size() <= XTC_PERFDATA_NAME_MAX ? name : names.back();
        }
        AddComm(name);
        AddSample(kernel, user);
    }
    const auto records = Close();
    ASSERT_EQ(records.size(), 600U);
    for (size_t i = 0; i < 300; i++) {
        const std::string &sample = records[2 * i + 1];
        EXPECT_EQ(records[2 * i].size() % 8, 0U);
        EXPECT_EQ(Text(records[2 * i], 16), names[i]);
        EXPECT_EQ(Number(sample, 4, 2), Number(sample, 8) == kKernel ? 1U : 2U);
        ASSERT_EQ(Number(sample, 48), chains[i].size());
        ASSERT_EQ(sample.size(), 56 + 8 * chains[i].size());
        for (size_t at = 0; at < chains[i].size(); at++) {
            ASSERT_EQ(Number(sample, 56 + 8 * at), chains[i][at]);
        }
    }
}

TEST_F(Perfdata, TheFirstBadRecordIsTheErrorAndTheOldFileStays) {
    const std::string too_long(XTC_PERFDATA_PATH_MAX + 1, 'x');
    const xtc_perfdata_build_id_t long_name = {-1, {}, 0, too_long.c_str()};
    const xtc_perfdata_build_id_t long_id = {-1, {}, 21, "/lib"};
    const xtc_perfdata_sample_t no_chain = {1, 1, 1, 1, 1, 1, nullptr, 3, nullptr, 0};
    std::ofstream(path_) << "good";
    for (int first = 0; first < 4; first++) {
        Open();
        for (int i = 0; i < 4; i++) {
            const int mistake = (first + i) % 4;
            if (mistake < 2) {
                xtc_perfdata_add_build_id(writer_, mistake == 0 ? &long_name : &long_id);
            } else {
                xtc_perfdata_add_sample(writer_, mistake == 2 ? &no_chain : nullptr);
            }
        }
        EXPECT_NE(xtc_perfdata_add_kernel_mmap(writer_), XTC_OK);
        EXPECT_EQ(xtc_perfdata_close(writer_), first == 0 ? XTC_E_RANGE : XTC_E_INVAL);
        EXPECT_EQ(errno, first == 0 ? ENAMETOOLONG : EINVAL);
    }
    Open();
    xtc_perfdata_discard(writer_);
    EXPECT_EQ(Contents(), "good");
    EXPECT_EQ(FileCount(), 1);
}

// The limit is lifted before the close where it can be, so only a latched error can fail that.
TEST_F(Perfdata, AWriteThatFailsAtAnyPointIsTheError) {
    const auto write = [&](int n_samples, rlim_t limit, bool lifts_first) {
        rlimit usual = {};
        getrlimit(RLIMIT_FSIZE, &usual);
        const rlimit lowered = {std::min(limit, usual.rlim_max), usual.rlim_max};
        const xtc_perfdata_build_id_t id = {-1, {}, 0, "/lib"};
        Open();
        setrlimit(RLIMIT_FSIZE, &lowered);
        xtc_perfdata_add_build_id(writer_, &id);
        for (int i = 0; i < n_samples; i++) {
            AddSample({}, {1, 2, 3});
        }
        setrlimit(RLIMIT_FSIZE, lifts_first ? &usual : &lowered);
        const int errnum = xtc_perfdata_close(writer_) == XTC_E_IO ? errno : 0;
        setrlimit(RLIMIT_FSIZE, &usual);
        return errnum;
    };
    std::signal(SIGXFSZ, SIG_IGN);
    ASSERT_EQ(write(2, RLIM_INFINITY, false), 0);
    const std::string good = Contents();
    for (rlim_t limit = 0; limit < good.size(); limit++) {
        ASSERT_EQ(write(2, limit, false), EFBIG) << limit;
    }
    for (const rlim_t limit : {0, 1000, 300000, 600000}) {
        ASSERT_EQ(write(10000, limit, true), EFBIG) << limit;
    }
    EXPECT_EQ(Contents(), good);
    EXPECT_EQ(FileCount(), 1);
    EXPECT_EQ(write(2, good.size(), false), 0);
}

TEST_F(Perfdata, AnUnfinishedDraftHasNoHeader) {
    Open();
    for (int i = 0; i < 10000; i++) {
        AddSample({}, {1, 2, 3});
    }
    path_ = folder_ + "/.perfdata-" + std::to_string(getpid()) + "-0.part";
    EXPECT_EQ(Contents().substr(0, 104), std::string(104, '\0'));
    xtc_perfdata_discard(writer_);
}

TEST_F(Perfdata, ReplacesOnlyARegularFileAndFollowsALink) {
    const std::string pipe = folder_ + "/pipe";
    const std::string link = folder_ + "/link";
    ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    for (const auto &[path, errnum] : {std::pair{pipe, EINVAL},
                                       {folder_, EISDIR},
                                       {"", ENOENT},
                                       {folder_ + "/no/file", ENOENT},
                                       {folder_ + "/no/", ENOENT}}) {
        EXPECT_NE(xtc_perfdata_open(path.c_str(), &kEvent, nullptr, &writer_), XTC_OK);
        EXPECT_EQ(errno, errnum) << path;
        EXPECT_EQ(writer_, nullptr);
    }
    EXPECT_EQ(xtc_perfdata_open(nullptr, &kEvent, nullptr, &writer_), XTC_E_INVAL);
    xtc_perfdata_add_finished_round(nullptr);
    EXPECT_EQ(xtc_perfdata_close(nullptr), XTC_E_INVAL);

    std::ofstream(path_) << "old";
    ASSERT_EQ(symlink("perf.data", link.c_str()), 0);
    ASSERT_EQ(xtc_perfdata_open(link.c_str(), &kEvent, nullptr, &writer_), XTC_OK);
    EXPECT_EQ(Close().size(), 1U);
    EXPECT_EQ(FileCount(), 3);
}

} // namespace
