// The simulated disk, through the public calls.
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <set>
#include <utility>

#include "xtc/testing/sim.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using std::string;
using Outcomes = std::set<string>;

constexpr int kSector = 512;
constexpr int64_t kTiB = INT64_C(1) << 40;

int ErrnoOf(int rc) {
    return rc == XTC_OK ? 0 : xtc_last_errno();
}

// The simulation closes what a test leaves open.
int Open(const string &path, int flags = O_RDWR | O_CREAT) {
    int fd;
    EXPECT_OK(xtc_aio_open(path.c_str(), flags, 0666, &fd));
    return fd;
}

int OpenError(const string &path, int flags = O_RDONLY) {
    int fd;
    return ErrnoOf(xtc_aio_open(path.c_str(), flags, 0666, &fd));
}

int Write(int fd, const string &bytes, int64_t offset = 0) {
    return xtc_aio_pwrite(fd, bytes.data(), bytes.size(), offset);
}

struct stat Status(int fd) {
    struct stat status = {};
    EXPECT_OK(xtc_aio_fstat(fd, &status));
    return status;
}

// "-" if there is no such file.
string Contents(const string &path) {
    int fd;
    if (xtc_aio_open(path.c_str(), O_RDONLY, 0, &fd) != XTC_OK) {
        EXPECT_EQ(xtc_last_errno(), ENOENT);
        return "-";
    }
    string bytes(Status(fd).st_size, '?');
    EXPECT_EQ(xtc_aio_pread(fd, bytes.data(), bytes.size(), 0), static_cast<int>(bytes.size()));
    EXPECT_OK(xtc_aio_close(fd));
    return bytes;
}

// A file in the root whose name and bytes are durable.
int Durable(const string &path, const string &bytes, int flags = 0) {
    const int fd = Open(path, O_RDWR | O_CREAT | flags);
    EXPECT_EQ(Write(fd, bytes), static_cast<int>(bytes.size()));
    EXPECT_EQ(xtc_aio_fsync(fd), 0);
    EXPECT_OK(xtc_aio_sync_dir("/"));
    return fd;
}

void PowerCycle() {
    EXPECT_OK(xtc_sim_disk_crash(nullptr));
    EXPECT_OK(xtc_sim_disk_restart(nullptr));
}

// From now on each operation meets one of these faults, or none for 0.
void Inflict(unsigned faults) {
    xtc_sim_io_faults_select(faults);
    xtc_sim_io_faults_enable(1, 1000, faults != 0 ? 1000 : 0);
}

// A sector for each letter, and back again, with '0' for zeros and '?' for a mixture.
string Sectors(const string &letters) {
    string bytes;
    for (const char letter : letters) {
        bytes.append(kSector, letter);
    }
    return bytes;
}

string Letters(const string &bytes) {
    string letters;
    for (size_t at = 0; at < bytes.size(); at += kSector) {
        const bool is_whole = bytes.compare(at, kSector, string(kSector, bytes[at])) == 0;
        letters += !is_whole ? '?' : bytes[at] == 0 ? '0' : bytes[at];
    }
    return letters;
}

// All that `look` sees, over many seeds, after `act` and a crash.
Outcomes AfterCrashes(int n_seeds, const Body &act, const std::function<string()> &look) {
    Outcomes outcomes;
    for (int seed = 1; seed <= n_seeds; seed++) {
        Simulate(seed, [&] {
            act();
            PowerCycle();
            const string seen = look();
            PowerCycle();
            EXPECT_EQ(look(), seen) << "what survived one crash must survive the next";
            outcomes.insert(seen);
        });
    }
    return outcomes;
}

string LettersOfF() {
    return Letters(Contents("f"));
}

// ---- Against the real thing ----

// Random calls under one directory. Each says what came of it.
class Calls {
  public:
    Calls(uint64_t seed, string root) : random_(seed), root_(std::move(root)) {}
    ~Calls() {
        for (const int fd : fds_) {
            (void)xtc_aio_close(fd);
        }
    }

    // `expected` is what the real disk said, or empty on that disk.
    string Next(const string &expected) {
        return random_.OneIn(2) ? OnName(expected) : OnDescriptor(fds_[random_.Below(4)]);
    }

  private:
    static string Said(const string &call, int64_t result) {
        return call + " = " + std::to_string(result);
    }

    string Path() {
        static const char *const kJoints[] = {"/", "/", "/", "//", "/./", "/a/../"};
        static const char *const kEnds[] = {"/", "/.", "/.."};
        string path;
        for (int depth = 1 + random_.Below(5) / 2; depth > 0; depth--) {
            path += kJoints[random_.Below(6)];
            path +=
                random_.OneIn(60) ? string(NAME_MAX + 1, 'n') : string(1, "abc"[random_.Below(3)]);
        }
        return random_.OneIn(8) ? path + kEnds[random_.Below(3)] : path;
    }

    int Flags() {
        int flags = random_.OneIn(2) ? O_RDWR : random_.Below(3);
        for (const int flag : {O_EXCL, O_TRUNC, O_APPEND, O_DIRECTORY}) {
            flags |= random_.OneIn(7) ? flag : 0;
        }
        // Kernels differ on O_CREAT with O_DIRECTORY.
        return random_.OneIn(2) && (flags & O_DIRECTORY) == 0 ? flags | O_CREAT : flags;
    }

    string OnName(const string &expected) {
        const string path = Path(), other = Path(), full = root_ + path;
        const int kind = random_.Below(8), flags = Flags(), slot = random_.Below(4);
        if (kind == 0) {
            return Said("unlink " + path, ErrnoOf(xtc_aio_unlink(full.c_str())));
        }
        if (kind <= 2) {
            return Said("rename " + path + " " + other,
                        ErrnoOf(xtc_aio_rename(full.c_str(), (root_ + other).c_str())));
        }
        const string call =
            kind == 3 ? "mkdir " + path : "open " + path + " " + std::to_string(flags);
        if ((kind == 3 || (flags & O_CREAT) != 0) && expected == Said(call, ENOENT)) {
            return expected; // the simulator would make the parent
        }
        if (kind == 3) {
            return Said(call, ErrnoOf(xtc_aio_mkdir(full.c_str(), 0700)));
        }
        int fd;
        const int error = ErrnoOf(xtc_aio_open(full.c_str(), flags, 0600, &fd));
        if (error == 0) {
            (void)xtc_aio_close(std::exchange(fds_[slot], fd));
        }
        return Said(call, error);
    }

    string OnDescriptor(int fd) {
        const int offset = random_.Below(20000), len = random_.OneIn(10) ? 0 : random_.Below(9000);
        const size_t cut = random_.Below(len + 1);
        string bytes(len, '\0');
        std::generate(bytes.begin(), bytes.end(),
                      [&] { return static_cast<char>(++n_bytes_ % 251); });
        const iovec parts[] = {{bytes.data() + cut, len - cut}, {nullptr, 0}, {bytes.data(), cut}};
        const auto read = [&](int n) {
            return Said("read", n) + Said(", hash", std::hash<string>()(bytes));
        };
        struct stat status = {};
        switch (fd < 0 ? -1 : random_.Below(7)) {
        case 0:
            return Said("pwrite", xtc_aio_pwrite(fd, bytes.data(), len, offset));
        case 1:
            return Said("pwritev", xtc_aio_pwritev(fd, parts, 3, offset));
        case 2:
            return read(xtc_aio_pread(fd, bytes.data(), len, offset / 2));
        case 3:
            return read(xtc_aio_preadv(fd, parts, 3, offset / 2));
        case 4:
            return Said("truncate", ErrnoOf(xtc_aio_truncate(fd, offset)));
        case 5: // a sync changes nothing that can be seen, and the real one is slow
            return Said("sync", xtc_sim_active() != 0 ? xtc_aio_fsync(fd) : 0);
        default:
            return Said("fstat", ErrnoOf(xtc_aio_fstat(fd, &status))) +
                   (S_ISREG(status.st_mode)
                        ? Said(", size", status.st_size) + Said(", links", status.st_nlink)
                        : Said(", type", status.st_mode & S_IFMT));
        }
    }

    Random random_;
    const string root_;
    int fds_[4] = {-1, -1, -1, -1};
    unsigned n_bytes_ = 0;
};

TEST(Disk, RandomCallsAnswerAsOnARealDisk) {
    for (const uint64_t seed : Seeds(kSanitized ? 8 : 25)) {
        const ScratchDir dir;
        std::vector<string> answers(400);
        Calls real(seed, dir / ".");
        std::generate(answers.begin(), answers.end(), [&] { return real.Next(""); });
        Simulate(seed, [&] {
            Calls simulated(seed, "/scratch");
            ASSERT_OK(xtc_aio_mkdir("/scratch", 0700));
            for (const string &answer : answers) {
                ASSERT_EQ(simulated.Next(answer), answer) << "seed " << seed;
            }
        });
    }
}

// ---- Files and names ----

TEST(Disk, AHoleTakesNoRoom) {
    Simulate(1, [] {
        const int fd = Open("f");
        char bytes[3] = {1, 1, 1};
        EXPECT_OK(xtc_sim_disk_set_capacity(4096));
        EXPECT_EQ(Write(fd, "x", kTiB), 1);
        EXPECT_EQ(xtc_aio_pread(fd, bytes, 3, kTiB - 1), 2);
        EXPECT_EQ(string(bytes, 2), string("\0x", 2));
        EXPECT_EQ(Status(fd).st_size, kTiB + 1);
        EXPECT_EQ(Status(fd).st_blocks, 8);
        EXPECT_EQ(Write(fd, "y", INT64_MAX - 1), 1);
        EXPECT_EQ(Write(fd, "yz", INT64_MAX - 1), -EINVAL);
        EXPECT_EQ(Write(Open("f", O_WRONLY | O_APPEND), "z"), -EFBIG);
    });
}

TEST(Disk, StatusHasTheModeTheInodeAndVirtualTime) {
    Simulate(1, [] {
        const int fd = Open("d/f");
        EXPECT_OK(xtc_proc_sleep(kHour));
        const int64_t before_ns = xtc_clock_real();
        EXPECT_EQ(Write(fd, "x"), 1);
        const struct stat status = Status(fd);
        EXPECT_GE(status.st_mtim.tv_sec * XTC_SEC + status.st_mtim.tv_nsec, before_ns);
        EXPECT_LE(status.st_mtim.tv_sec * XTC_SEC + status.st_mtim.tv_nsec, xtc_clock_real());
        EXPECT_EQ(status.st_mode, S_IFREG | 0644u);
        EXPECT_EQ(Status(Open("/../d//f")).st_ino, status.st_ino);
        EXPECT_NE(Status(Open("d/g")).st_ino, status.st_ino);
        EXPECT_EQ(Status(Open(".", O_RDONLY)).st_nlink, 3u);
    });
}

TEST(Disk, DirectAndVectoredCallsCheckTheirArguments) {
    Simulate(1, [] {
        alignas(kSector) static char block[3 * kSector];
        const std::vector<iovec> parts(IOV_MAX + 1, {block, kSector});
        const int fd = Open("f", O_RDWR | O_CREAT | O_DIRECT);
        EXPECT_EQ(xtc_aio_pwrite(fd, block, 2 * kSector, kSector), 2 * kSector);
        EXPECT_EQ(xtc_aio_pwrite(fd, block + 1, kSector, 0), -EINVAL);
        EXPECT_EQ(xtc_aio_pwrite(fd, block, kSector - 1, 0), -EINVAL);
        EXPECT_EQ(xtc_aio_pread(fd, block, kSector, 1), -EINVAL);
        EXPECT_EQ(xtc_aio_pread(fd, nullptr, kSector, 0), -EFAULT);
        EXPECT_EQ(xtc_aio_preadv(fd, parts.data(), IOV_MAX + 1, 0), -EINVAL);
        Inflict(XTC_SIM_FAULT_DISK_SHORT);
        EXPECT_EQ(xtc_aio_pwrite(fd, block, 2 * kSector, 0), kSector);
    });
}

TEST(Disk, AParentThatWasNeverSeenIsMadeAndIsDurable) {
    const auto act = [] {
        EXPECT_EQ(OpenError("/var/lib/f"), ENOENT);
        EXPECT_EQ(OpenError("/var"), ENOENT);
        EXPECT_EQ(Write(Open("/var/lib/f", O_RDWR | O_CREAT | O_SYNC), "x"), 1);
        EXPECT_OK(xtc_aio_sync_dir("/var/lib"));
        EXPECT_OK(xtc_aio_mkdir("/srv/old", 0700));
        EXPECT_OK(xtc_aio_rename("/srv/old", "/srv/new"));
        EXPECT_EQ(OpenError("/srv/old/f", O_RDWR | O_CREAT), ENOENT);
    };
    EXPECT_EQ(AfterCrashes(20, act, [] { return Contents("/var/lib/f"); }), Outcomes{"x"});
}

TEST(Disk, TheMachinesOwnFilesTripTheDeterminismCheck) {
    const Reports reports;
    Simulate(1, [] {
        xtc_sim_strict(0);
        for (const char *path : {"/dev/random", "/dev/./urandom", "/proc/self/stat", "//sys/x"}) {
            EXPECT_EQ(OpenError(path, O_RDWR | O_CREAT), ENOENT);
        }
        EXPECT_EQ(OpenError("/process/f", O_RDWR | O_CREAT), 0);
        EXPECT_EQ(xtc_sim_nondeterminism_count(), 4);
    });
    EXPECT_FALSE(reports.Lines("unseeded randomness").empty());
    EXPECT_FALSE(reports.Lines("the environment").empty());
}

TEST(Disk, TheHashCoversTheBytes) {
    const auto hash_of = [](const char *bytes) {
        Simulation sim(1, 1);
        Spawn(sim.loop(0), [bytes] { EXPECT_EQ(Write(Open("f"), bytes), 1); });
        sim.Run();
        return sim.Hash();
    };
    EXPECT_EQ(hash_of("a"), hash_of("a"));
    EXPECT_NE(hash_of("a"), hash_of("b"));
}

// ---- Faults ----

TEST(Disk, RoomComesBackAfterATruncateOrTheLastCloseOfARemovedFile) {
    Simulate(1, [] {
        EXPECT_FAILS(xtc_sim_disk_set_capacity(-1), XTC_E_INVAL);
        EXPECT_OK(xtc_sim_disk_set_capacity(10000));
        const int first = Durable("first", string(10000, 'a')), second = Open("second");
        EXPECT_EQ(Write(second, "b"), -ENOSPC);
        EXPECT_EQ(Write(first, "again"), 5);
        EXPECT_OK(xtc_aio_truncate(first, 5000));
        EXPECT_EQ(Write(second, string(5001, 'b')), -ENOSPC);
        EXPECT_EQ(Write(second, string(5000, 'b')), 5000);
        EXPECT_OK(xtc_aio_unlink("first"));
        EXPECT_EQ(Write(second, "b", 5000), -ENOSPC);
        EXPECT_OK(xtc_aio_close(first));
        EXPECT_EQ(Write(second, string(10000, 'b')), 10000);
    });
}

TEST(Disk, AWriteThatMeetsAFaultLeavesAPrefix) {
    Outcomes outcomes;
    for (int seed = 1; seed <= 60; seed++) {
        Simulate(seed, [&] {
            const int fd = Open("f");
            Inflict(XTC_SIM_FAULT_ALL);
            const int result = Write(fd, "ab");
            Inflict(0);
            outcomes.insert((result == -EIO      ? "EIO"
                             : result == -ENOSPC ? "ENOSPC"
                                                 : std::to_string(result)) +
                            (" " + Contents("f")));
        });
    }
    EXPECT_EQ(outcomes, (Outcomes{"1 a", "EIO ", "EIO a", "ENOSPC ", "ENOSPC a"}));
}

TEST(Disk, AfterAFailedSyncOnlyWhatIsWrittenAgainIsMadeDurable) {
    const auto act = [] {
        const int fd = Durable("f", Sectors("aa"));
        Write(fd, Sectors("bb"));
        Inflict(XTC_SIM_FAULT_DISK_EIO);
        EXPECT_EQ(xtc_aio_fsync(fd), -EIO);
        Inflict(0);
        Write(fd, Sectors("c"));
        EXPECT_EQ(xtc_aio_fsync(fd), 0);
        EXPECT_EQ(LettersOfF(), "cb");
    };
    EXPECT_EQ(AfterCrashes(30, act, LettersOfF), (Outcomes{"ca", "cb"}));
}

// ---- Crashes ----

TEST(DiskCrash, EachSectorIsAnyVersionSinceTheSync) {
    const auto act = [] {
        const int fd = Durable("f", Sectors("aaa"));
        Write(fd, Sectors("bb"), kSector);
        Write(fd, Sectors("c"), kSector);
    };
    EXPECT_EQ(AfterCrashes(100, act, LettersOfF),
              (Outcomes{"aaa", "aab", "aba", "abb", "aca", "acb"}));
}

TEST(DiskCrash, TheSizeIsAnySinceTheSyncAndAnExtensionMayBeZeros) {
    const auto act = [] {
        const int fd = Durable("f", Sectors("a"), O_APPEND);
        Write(fd, Sectors("b"));
        Write(fd, Sectors("c"));
    };
    EXPECT_EQ(AfterCrashes(100, act, LettersOfF),
              (Outcomes{"a", "a0", "ab", "a00", "a0c", "ab0", "abc"}));
}

TEST(DiskCrash, ATruncationIsUndoneWithItsBytesOrNotAtAll) {
    const auto act = [] {
        const int fd = Durable("f", Sectors("abc"));
        EXPECT_OK(xtc_aio_truncate(fd, kSector));
        EXPECT_OK(xtc_aio_truncate(fd, 2 * kSector));
    };
    EXPECT_EQ(AfterCrashes(40, act, LettersOfF), (Outcomes{"abc", "a", "a0"}));
}

TEST(DiskCrash, ASynchronousWriteSavesItsOwnBytesAlone) {
    for (const int flag : {O_SYNC, O_DSYNC}) {
        const auto act = [flag] {
            Write(Durable("f", Sectors("a")), Sectors("b"));
            Write(Open("f", O_WRONLY | flag), Sectors("c"), kSector);
        };
        EXPECT_EQ(AfterCrashes(20, act, LettersOfF), (Outcomes{"ac", "bc"}));
    }
}

TEST(DiskCrash, ARenameIsAtomicAndANewNameNeedsItsDirectorySynced) {
    const auto look = [] { return Contents("f") + Contents("g"); };
    const auto replace = [] {
        Durable("f", "1");
        Write(Open("g", O_WRONLY | O_CREAT | O_SYNC), "2");
        EXPECT_OK(xtc_aio_rename("g", "f"));
    };
    const auto rotate = [] {
        Durable("f", "1");
        EXPECT_OK(xtc_aio_rename("f", "g"));
        Write(Open("f", O_WRONLY | O_CREAT | O_SYNC), "2");
    };
    const auto unrelated = [] {
        Durable("f", "1");
        EXPECT_OK(xtc_aio_unlink("f"));
        Write(Open("g", O_WRONLY | O_CREAT | O_SYNC), "2");
    };
    EXPECT_EQ(AfterCrashes(40, replace, look), (Outcomes{"1-", "12", "2-"}));
    EXPECT_EQ(AfterCrashes(40, rotate, look), (Outcomes{"1-", "-1", "21"}));
    EXPECT_EQ(AfterCrashes(40, unrelated, look), (Outcomes{"1-", "12", "--", "-2"}));
}

TEST(DiskCrash, ADirectoryThatIsLostTakesItsFilesAndTheirRoom) {
    const auto act = [] {
        EXPECT_OK(xtc_sim_disk_set_capacity(1));
        EXPECT_OK(xtc_aio_mkdir("d", 0700));
        Write(Open("d/e/f", O_WRONLY | O_CREAT | O_SYNC), "1");
        EXPECT_OK(xtc_aio_sync_dir("d/e"));
    };
    const auto look = [] {
        return Contents("d/e/f") + (Write(Open("g"), "2") == 1 ? " room" : "");
    };
    EXPECT_EQ(AfterCrashes(20, act, look), (Outcomes{"1", "- room"}));
}

// Three durable files, and directories, are moved about at random between crashes of parts.
TEST(DiskCrash, NoMixtureOfRenamesLosesOrDoublesAFile) {
    std::vector<string> directories = {"/"}, places;
    for (const char *path : {"a/", "b/", "a/a/", "a/b/", "b/a/", "b/b/"}) {
        directories.push_back(path);
    }
    for (const string &directory : directories) {
        places.insert(places.end(), {directory + "x", directory + "y", directory + "z"});
    }
    for (const uint64_t seed : Seeds(Scaled(100))) {
        Simulate(seed, [&] {
            const auto any = [](const auto &paths) { return paths[xtc_sim_rand(paths.size())]; };
            Durable("x", "1"), Durable("y", "2"), Durable("z", "3");
            for (int round = 0; round < 150; round++) {
                const string from = any(places), to = any(places);
                const string directory = any(directories), other = any(directories);
                const uint64_t kind = xtc_sim_rand(30);
                if (kind < 20 && Contents(to) == "-") {
                    (void)xtc_aio_rename(from.c_str(), to.c_str());
                } else if (kind >= 20 && kind < 24 &&
                           OpenError(directory.substr(0, 2)) ==
                               (directory.size() > 2 ? 0 : ENOENT)) {
                    (void)xtc_aio_mkdir(directory.c_str(), 0700);
                } else if (kind >= 24 && kind < 28 && other.size() <= directory.size()) {
                    (void)xtc_aio_rename(directory.c_str(), other.c_str());
                } else if (kind == 28) {
                    (void)xtc_aio_sync_dir(directory.c_str());
                } else if (kind == 29) {
                    EXPECT_OK(xtc_sim_disk_crash(directory.c_str()));
                    EXPECT_OK(xtc_sim_disk_restart(nullptr));
                }
            }
            PowerCycle();
            std::multiset<string> found;
            for (const string &place : places) {
                found.insert(Contents(place));
            }
            found.erase("-");
            EXPECT_EQ(found, (std::multiset<string>{"1", "2", "3"})) << "seed " << seed;
        });
    }
}

// Writes, truncations and syncs at random, against every version that the file has had.
TEST(DiskCrash, RandomHistoriesLeaveOnlyWhatTheFileOnceHeld) {
    for (const uint64_t seed : Seeds(Scaled(100))) {
        Simulate(seed, [&] {
            std::vector<string> versions = {""};
            int fd = Durable("f", "");
            for (char letter = 'A'; letter <= 'z'; letter++) {
                const uint64_t kind = xtc_sim_rand(8), at = xtc_sim_rand(24);
                string now = versions.back();
                if (kind < 5) {
                    const string letters(1 + xtc_sim_rand(10), letter);
                    Write(fd, Sectors(letters), at * kSector);
                    now.resize(std::max(now.size(), at + letters.size()), '0');
                    now.replace(at, letters.size(), letters);
                } else if (kind == 5) {
                    EXPECT_OK(xtc_aio_truncate(fd, at * kSector));
                    now.resize(at, '0');
                } else if (kind == 6) {
                    EXPECT_EQ(xtc_aio_fdatasync(fd), 0);
                } else {
                    PowerCycle();
                    fd = Open("f");
                    now = LettersOfF();
                    ASSERT_TRUE(
                        std::any_of(versions.begin(), versions.end(),
                                    [&](const string &old) { return old.size() == now.size(); }))
                        << "seed " << seed;
                    for (size_t i = 0; i < now.size(); i++) {
                        ASSERT_TRUE(std::any_of(versions.begin(), versions.end(),
                                                [&](const string &old) {
                                                    return now[i] ==
                                                           (i < old.size() ? old[i] : '0');
                                                }))
                            << "seed " << seed << ", sector " << i << " of " << now;
                    }
                }
                versions.resize(kind < 6 ? versions.size() : 0);
                versions.push_back(now);
                ASSERT_EQ(LettersOfF(), now) << "seed " << seed;
            }
        });
    }
}

TEST(DiskCrash, OnlyWhatIsUnderThePathGoesDown) {
    Simulate(1, [] {
        const int down = Open("one/sub/f"), up = Open("one2/f");
        EXPECT_EQ(Write(up, "unsynced"), 8);
        EXPECT_OK(xtc_sim_disk_crash("/one/"));
        EXPECT_EQ(OpenError("one2/../one/new", O_RDWR | O_CREAT), EIO);
        EXPECT_EQ(ErrnoOf(xtc_aio_rename("one2/f", "one/f")), EIO);
        EXPECT_FAILS(xtc_sim_disk_restart("one/sub"), XTC_E_INVAL);
        EXPECT_OK(xtc_sim_disk_restart("one"));
        EXPECT_EQ(OpenError("one/new", O_RDWR | O_CREAT), 0);
        EXPECT_EQ(Write(down, "x"), -EIO);
        EXPECT_EQ(xtc_aio_fsync(down), -EIO);
        EXPECT_OK(xtc_aio_close(down));
        EXPECT_EQ(Write(up, "U"), 1);
        EXPECT_EQ(Contents("one2/f"), "Unsynced");
        EXPECT_FAILS(xtc_sim_disk_crash("one2/f"), XTC_E_INVAL);
        EXPECT_FAILS(xtc_sim_disk_crash(""), XTC_E_INVAL);
    });
    EXPECT_FAILS(xtc_sim_disk_crash(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_disk_restart(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_disk_set_capacity(1), XTC_E_INVAL);
}

} // namespace
} // namespace xtc_test
