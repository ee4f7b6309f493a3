// kv and its clients in one simulation, under faults and crashes. XTC_SIM_SEED=N replays a seed,
// and XTC_SIM_SEEDS=A-B sweeps others.
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "xtc/testing/sim.h"
#include "xtc/testing/testing.h"

extern "C" {
#include "docs/examples/kv/repair.h"
#include "docs/examples/kv/server.h"
}

namespace xtc_test {
namespace {

using std::string;

constexpr char kServerHost[] = "10.0.0.1";
constexpr const char *kClientHosts[] = {"10.0.1.1", "10.0.1.2", "10.0.1.3"};
constexpr int kClients = std::size(kClientHosts);
constexpr int kPort = 7379;
constexpr int kPairsPerClient = 3;
constexpr int kLives = 8;
constexpr int64_t kClientTimeoutNs = 10 * XTC_MS;

struct Coverage {
    int64_t acknowledged = 0, refused = 0, reads = 0, resets = 0, timeouts = 0;
    int64_t crashes = 0, torn_tails = 0, compactions = 0;
    uint64_t last_hash = 0;
};

bool OneIn(uint64_t odds) {
    return xtc_sim_rand(odds) == 0;
}

void SleepUpTo(int64_t ns) {
    EXPECT_OK(xtc_proc_sleep(1 + static_cast<int64_t>(xtc_sim_rand(ns))));
}

kv_config Config(decltype(kv_config::report) report) {
    return {kServerHost, kPort, "/data", true, {}, [](const char *, int) {}, report, nullptr};
}

// Zeros if it cannot be had.
struct stat LogStatus() {
    struct stat status = {};
    int fd;
    if (xtc_aio_open("/data/kv.log", O_RDONLY, 0, &fd) == XTC_OK) {
        (void)xtc_aio_fstat(fd, &status);
        (void)xtc_aio_close(fd);
    }
    return status;
}

// ---- The protocol ----

string Bulk(const string &text) {
    return "$" + std::to_string(text.size()) + "\r\n" + text + "\r\n";
}

string Array(const std::vector<string> &words) {
    string array = "*" + std::to_string(words.size()) + "\r\n";
    for (const string &word : words) {
        array += Bulk(word);
    }
    return array;
}

// No value here has a line break or a '$' in it, so a reply ends after a count of lines.
bool IsWholeReply(const string &reply) {
    int lines_left = 1;
    for (size_t at = 0, end; lines_left > 0; at = end + 2, lines_left--) {
        if ((end = reply.find("\r\n", at)) == string::npos) {
            return false;
        }
        lines_left +=
            reply[at] == '*' ? reply[at + 1] - '0' : reply[at] == '$' && reply[at + 1] != '-';
    }
    return true;
}

class Connection {
  public:
    explicit Connection(Coverage &coverage) : coverage_(coverage) {}
    ~Connection() { Close(); }

    bool Open(int64_t timeout_ns) {
        return fd_ >= 0 || xtc_net_connect(kServerHost, kPort, nullptr, timeout_ns, &fd_) == XTC_OK;
    }

    // Nothing if the connection is lost, and then it is closed.
    std::optional<string> Ask(const std::vector<string> &words, int64_t timeout_ns) {
        const string request = Array(words);
        string reply;
        char bytes[2048];
        int rc = xtc_net_write(fd_, request.data(), request.size(), nullptr, timeout_ns);
        for (size_t n = 1; rc == XTC_OK && n != 0;) {
            rc = xtc_net_read(fd_, bytes, sizeof bytes, &n, timeout_ns);
            if (IsWholeReply(reply.append(bytes, n))) {
                return reply;
            }
        }
        coverage_.timeouts += rc == XTC_E_AGAIN;
        coverage_.resets += rc != XTC_OK && xtc_last_errno() == ECONNRESET;
        Close();
        return std::nullopt;
    }

  private:
    void Close() {
        if (fd_ >= 0) {
            xtc_net_close(fd_);
        }
        fd_ = -1;
    }

    Coverage &coverage_;
    int fd_ = -1;
};

// ---- What may be read ----

// Two keys that one client always writes together. A state is the reply to an MGET of both.
class Pair {
  public:
    static constexpr char kAbsent[] = "*2\r\n$-1\r\n$-1\r\n";

    // Acknowledged, and sent in the server's life `life`.
    void Wrote(const string &state, int life) {
        known_ = state;
        doubts_.erase(std::remove_if(doubts_.begin(), doubts_.end(),
                                     [&](const Doubt &doubt) { return doubt.last_life < life; }),
                      doubts_.end());
    }

    // A request that got no answer may still be on its way, and overtake later ones.
    void MayHaveWritten(const string &state, int last_life) {
        doubts_.push_back({state, last_life});
    }

    // A refused write comes back if the disk also failed to remove it, but overtakes nothing.
    void WasRefused(const string &state) { doubts_.push_back({state, -1}); }

    testing::AssertionResult Read(const string &state) {
        const auto doubt = std::find_if(doubts_.begin(), doubts_.end(),
                                        [&](const Doubt &each) { return each.state == state; });
        if (state == known_) {
            return testing::AssertionSuccess();
        }
        if (doubt == doubts_.end()) {
            return testing::AssertionFailure()
                   << "read " << testing::PrintToString(state.substr(0, 30)) << " in place of "
                   << testing::PrintToString(known_.substr(0, 30));
        }
        known_ = state; // what has been shown must last too
        doubts_.erase(doubt);
        return testing::AssertionSuccess();
    }

  private:
    struct Doubt {
        string state;
        int last_life; // in which it can take effect
    };

    string known_ = kAbsent;
    std::vector<Doubt> doubts_;
};

// ---- One run ----

class Scenario {
  public:
    Scenario(uint64_t seed, Coverage &coverage)
        : coverage_(coverage), sim_(1 + static_cast<int>(seed % 3), seed) {
        current_ = this;
        config_.seed = {seed, ~seed};
    }

    bool Passes() {
        Spawn(sim_.loop(0), [this] { Operate(); });
        for (int client = 0; client < kClients; client++) {
            Spawn(sim_.loop(client % xtc_exec_n_loops(sim_)), [this, client] { Work(client); });
        }
        Spawn(sim_.loop(0), [this] { DisturbTheNetwork(); });
        DrawConditions();
        EXPECT_OK(sim_.TryRun(5000000));
        coverage_.last_hash = sim_.Hash();
        sim_.Finish();
        if (testing::Test::HasFailure()) {
            std::fprintf(stderr, "kv said:\n%s", said_.c_str());
        }
        return !testing::Test::HasFailure();
    }

  private:
    __attribute__((format(printf, 1, 2))) static void Report(const char *format, ...) {
        char line[256];
        va_list arguments;
        va_start(arguments, format);
        std::vsnprintf(line, sizeof line, format, arguments);
        va_end(arguments);
        current_->said_ += "  life " + std::to_string(current_->life_) + ": " + line + "\n";
        current_->coverage_.torn_tails += string(line).find("torn tail") != string::npos;
    }

    // Each run leaves some kinds of trouble out, or the common ones would mask the rare.
    void DrawConditions() {
        static constexpr unsigned kRates[] = {0, 10, 60, 200};
        const int64_t max_latency_ns = OneIn(2) ? 100 * XTC_US : 500 * XTC_US;
        const unsigned rate = kRates[xtc_sim_rand(std::size(kRates))];
        const auto faults = static_cast<unsigned>(xtc_sim_rand(0));
        xtc_sim_io_faults_enable(XTC_US, max_latency_ns, rate);
        xtc_sim_io_faults_select(faults);
        xtc_sim_buggify_enable(OneIn(2) ? 0 : 400);
        EXPECT_OK(xtc_sim_buggify_force("kv.small_log", !OneIn(16)));
        EXPECT_OK(xtc_sim_disk_set_capacity(OneIn(6) ? 4000 + xtc_sim_rand(20000) : 0));
        life_ns_ = 80 * max_latency_ns;
        disk_is_sound_ = rate == 0;
        has_short_writes_ = rate != 0 && (faults & XTC_SIM_FAULT_DISK_SHORT) != 0;
    }

    void Calm() {
        xtc_sim_io_faults_enable(XTC_US, XTC_US, 0);
        EXPECT_OK(xtc_sim_buggify_force("xtc.failed_alloc", 0));
        EXPECT_OK(xtc_sim_disk_set_capacity(0));
        EXPECT_OK(xtc_sim_net_heal());
    }

    void Live(bool ends_in_crash) {
        kv_server *server = kv_server_start(&config_);
        const ino_t first_log = LogStatus().st_ino;
        SleepUpTo(OneIn(5) ? life_ns_ / 8 : life_ns_);
        // With no failed sync, only a compaction replaces the log.
        coverage_.compactions += disk_is_sound_ && first_log != 0 && LogStatus().st_ino > first_log;
        if (ends_in_crash) {
            EXPECT_OK(xtc_sim_disk_crash(config_.dir));
            EXPECT_OK(xtc_sim_net_reset(kServerHost));
            coverage_.crashes++;
        }
        if (server != nullptr) { // after a crash it can no longer reach the disk
            kv_server_stop(server);
            (void)kv_server_join(server);
        }
        EXPECT_OK(xtc_sim_disk_restart(config_.dir));
    }

    void Operate() {
        EXPECT_OK(xtc_sim_net_set_host(kServerHost));
        for (; life_ < kLives; life_++) {
            Live(life_ == kLives - 1 || !OneIn(3));
        }
        while (n_working_ != 0) {
            SleepUpTo(kClientTimeoutNs);
        }
        Calm();
        // A crash after a write that was cut short and then continued can leave half of a sector
        // amid whole ones. kv takes that for damage. After any other crash it must start unaided.
        if (has_short_writes_) {
            (void)kv_repair(&config_); // it fails if there is no log yet
        }
        kv_server *server = kv_server_start(&config_);
        ASSERT_NE(server, nullptr);
        ReadEverything();
        kv_server_stop(server);
        EXPECT_TRUE(kv_server_join(server));
    }

    void ReadEverything() {
        Connection connection(coverage_);
        ASSERT_TRUE(connection.Open(XTC_SEC));
        for (int pair = 0; pair < kClients * kPairsPerClient; pair++) {
            ASSERT_TRUE(Read(connection, pair, XTC_SEC)) << "kv did not come back";
        }
    }

    void DisturbTheNetwork() {
        for (SleepUpTo(life_ns_); life_ < kLives; SleepUpTo(2 * life_ns_)) {
            const char *host = kClientHosts[xtc_sim_rand(kClients)];
            if (OneIn(3)) {
                EXPECT_OK(xtc_sim_net_reset(host));
            } else {
                EXPECT_OK(xtc_sim_net_partition(kServerHost, OneIn(4) ? nullptr : host));
                SleepUpTo(OneIn(3) ? 2 * kClientTimeoutNs : life_ns_ / 8);
                EXPECT_OK(xtc_sim_net_heal());
            }
        }
        n_working_--;
    }

    void Work(int client) {
        Connection connection(coverage_);
        EXPECT_OK(xtc_sim_net_set_host(kClientHosts[client]));
        while (life_ < kLives) {
            const int pair =
                client * kPairsPerClient + static_cast<int>(xtc_sim_rand(kPairsPerClient));
            if (!connection.Open(kClientTimeoutNs)) {
                SleepUpTo(life_ns_ / 16);
            } else if (OneIn(3)) {
                Read(connection, pair, kClientTimeoutNs);
            } else {
                Write(connection, pair);
            }
        }
        n_working_--;
    }

    static string Key(int pair, char side) { return side + std::to_string(pair); }

    // The acceptor had no memory for the connection, so the request was never run.
    static bool WasTurnedAway(const std::optional<string> &reply) {
        return reply && reply->rfind("-OOM", 0) == 0;
    }

    bool Read(Connection &connection, int pair, int64_t timeout_ns) {
        const auto reply = connection.Ask({"MGET", Key(pair, 'a'), Key(pair, 'b')}, timeout_ns);
        if (WasTurnedAway(reply)) {
            return false;
        }
        if (reply) {
            EXPECT_TRUE(pairs_[pair].Read(*reply)) << "pair " << pair << " in life " << life_;
            coverage_.reads++;
        }
        return reply.has_value();
    }

    void Write(Connection &connection, int pair) {
        const string a = Key(pair, 'a'), b = Key(pair, 'b');
        const bool deletes = OneIn(6);
        const size_t padding = xtc_sim_rand(OneIn(4) ? 1200 : 40); // some records span sectors
        const string value = std::to_string(++n_writes_) + string(padding, '.');
        const string state = deletes ? Pair::kAbsent : Array({value, value});
        const int first_life = life_;
        const auto reply = deletes ? connection.Ask({"DEL", a, b}, kClientTimeoutNs)
                                   : connection.Ask({"MSET", a, value, b, value}, kClientTimeoutNs);
        if (WasTurnedAway(reply)) {
            return;
        }
        if (!reply) {
            pairs_[pair].MayHaveWritten(state, life_);
        } else if (reply->rfind("-MISCONF", 0) == 0) {
            pairs_[pair].WasRefused(state);
            coverage_.refused++;
        } else if (deletes && *reply == ":0\r\n") { // it wrote nothing, so it is only a read
            EXPECT_TRUE(pairs_[pair].Read(state)) << "pair " << pair << " in life " << life_;
        } else {
            EXPECT_EQ(*reply, deletes ? ":2\r\n" : "+OK\r\n");
            pairs_[pair].Wrote(state, first_life);
            coverage_.acknowledged++;
        }
    }

    static inline Scenario *current_; // for Report(), which takes no argument of ours

    Coverage &coverage_;
    kv_config config_ = Config(Report);
    Pair pairs_[kClients * kPairsPerClient];
    string said_;
    int life_ = 0; // how many times the server has ended
    int n_working_ = kClients + 1;
    int n_writes_ = 0;
    int64_t life_ns_ = 0;
    bool disk_is_sound_ = false;
    bool has_short_writes_ = false;
    Simulation sim_;
};

int RunSeed(uint64_t seed, void *coverage) {
    return Scenario(seed, *static_cast<Coverage *>(coverage)).Passes() ? 0 : 1;
}

TEST(KvSimulation, NoAcknowledgedWriteIsLostAndNoValueIsMadeUp) {
    const Reports quiet;
    Coverage seen;
    uint64_t seed = 0;
    ASSERT_EQ(xtc_sim_sweep(1, kSanitized ? 40 : 500, RunSeed, &seen, &seed), XTC_OK)
        << "replay it with XTC_SIM_SEED=" << seed;
    for (const auto &[name, count] : {std::pair{"acknowledged writes", seen.acknowledged},
                                      {"refused writes", seen.refused},
                                      {"reads", seen.reads},
                                      {"resets", seen.resets},
                                      {"timeouts", seen.timeouts},
                                      {"crashes", seen.crashes},
                                      {"torn tails", seen.torn_tails},
                                      {"compactions", seen.compactions}}) {
        std::printf("%10lld %s\n", static_cast<long long>(count), name);
        // A seed or two that were asked for need not meet everything.
        if (getenv("XTC_SIM_SEED") == nullptr && getenv("XTC_SIM_SEEDS") == nullptr) {
            EXPECT_GT(count, 0) << name;
        }
    }
}

// Each showed a record after a restart whose sync had failed before it, and then lost that record.
TEST(KvSimulation, SeedsThatOnceFailed) {
    const Reports quiet;
    Coverage seen;
    for (const uint64_t seed : {1306, 11424, 16723}) {
        ASSERT_EQ(RunSeed(seed, &seen), 0) << "seed " << seed;
    }
}

void Ignore(const char * /*format*/, ...) {}

// The reply to one request, from a server that runs for that alone.
string AskOnce(const std::vector<string> &words) {
    const kv_config config = Config(Ignore);
    Coverage unused;
    Connection connection(unused);
    kv_server *server = kv_server_start(&config);
    EXPECT_TRUE(connection.Open(XTC_SEC));
    const string reply = connection.Ask(words, XTC_SEC).value_or("no reply");
    kv_server_stop(server);
    EXPECT_TRUE(kv_server_join(server));
    return reply;
}

// Leaves the log from `offset` on readable, but as a failed sync does: no later sync stores it.
void UnsyncLogFrom(int64_t offset) {
    char tail[256];
    int fd;
    ASSERT_OK(xtc_aio_open("/data/kv.log", O_RDWR, 0, &fd));
    const int len = xtc_aio_pread(fd, tail, sizeof tail, offset);
    ASSERT_GT(len, 0);
    EXPECT_OK(xtc_aio_truncate(fd, offset));
    EXPECT_EQ(xtc_aio_fsync(fd), 0);
    EXPECT_EQ(xtc_aio_pwrite(fd, tail, len, offset), len);
    xtc_sim_io_faults_enable(XTC_US, XTC_US, 1000);
    EXPECT_LT(xtc_aio_fsync(fd), 0);
    xtc_sim_io_faults_enable(XTC_US, XTC_US, 0);
    EXPECT_OK(xtc_aio_close(fd));
}

// The same fault by construction, as any change to the library gives those seeds other runs.
TEST(KvSimulation, AStartMakesARecordWhoseSyncFailedDurable) {
    for (uint64_t seed = 1; seed <= 10; seed++) {
        Simulation sim(1, seed);
        Spawn(sim.loop(0), [&] {
            EXPECT_OK(xtc_sim_net_set_host(kServerHost));
            EXPECT_EQ(AskOnce({"SET", "key", "old"}), "+OK\r\n");
            const int64_t end = LogStatus().st_size;
            EXPECT_EQ(AskOnce({"SET", "key", "new"}), "+OK\r\n");
            UnsyncLogFrom(end);
            EXPECT_EQ(AskOnce({"GET", "key"}), Bulk("new"));
            EXPECT_OK(xtc_sim_disk_crash(nullptr));
            EXPECT_OK(xtc_sim_disk_restart(nullptr));
            EXPECT_EQ(AskOnce({"GET", "key"}), Bulk("new")) << "seed " << seed;
        });
        sim.Run();
    }
}

// Overwrites fill the disk, which has no room for a compaction either. Then some is freed.
TEST(KvSimulation, AFullDiskIsCompactedOnceThereIsRoom) {
    for (const bool syncs : {true, false}) {
        Simulation sim(1, 1);
        Spawn(sim.loop(0), [&] {
            static int64_t capacity;
            kv_config config = Config(Ignore);
            config.syncs = syncs;
            config.free_bytes = [](const char *) { return capacity - LogStatus().st_size; };
            Coverage unused;
            Connection connection(unused);
            const auto count_taken = [&](int n_writes) {
                int n_taken = 0;
                for (int i = 0; i < n_writes; i++) {
                    n_taken += connection.Ask({"SET", std::to_string(i % 20), string(2000, '.')},
                                              XTC_SEC) == "+OK\r\n";
                }
                return n_taken;
            };
            EXPECT_OK(xtc_sim_net_set_host(kServerHost));
            EXPECT_OK(xtc_sim_disk_set_capacity(capacity = 70000));
            kv_server *server = kv_server_start(&config);
            EXPECT_TRUE(connection.Open(XTC_SEC));
            EXPECT_LT(count_taken(50), 50);
            EXPECT_OK(xtc_sim_disk_set_capacity(capacity = 130000));
            EXPECT_EQ(count_taken(100), 100);
            kv_server_stop(server);
            EXPECT_TRUE(kv_server_join(server));
        });
        sim.Run();
    }
}

TEST(KvSimulation, ASeedGivesTheSameRunTwice) {
    const Reports quiet;
    uint64_t previous_hash = 0;
    for (uint64_t seed = 1; seed <= (kSanitized ? 2 : 10); seed++) {
        Coverage first, second;
        ASSERT_EQ(RunSeed(seed, &first), 0);
        ASSERT_EQ(RunSeed(seed, &second), 0);
        EXPECT_EQ(first.last_hash, second.last_hash) << "seed " << seed;
        EXPECT_NE(first.last_hash, std::exchange(previous_hash, first.last_hash));
    }
}

} // namespace
} // namespace xtc_test
