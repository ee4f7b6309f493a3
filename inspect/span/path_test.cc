// The account of a slow span's time, as a client of the admin socket gets it.
//
// A busy machine can stretch any part. So these tests check that a part is not shorter than what
// was planted, and that the parts add up to the whole.
#include <atomic>
#include <numeric>
#include <string>

#include "inspect/admin/test_support.h"
#include "xtc/testing/chan.h"

namespace xtc_test {
namespace {

constexpr int64_t kPlanted = 30 * XTC_MS;
// A span converts its ticks to time by a rate that it measures itself.
constexpr int64_t kNearlyPlanted = kPlanted * 9 / 10;

void Compute(int64_t ns) {
    for (const Stopwatch watch; watch.ElapsedNs() < ns;) {
    }
}

int64_t TimeOf(const SlowSpan &span, xtc__part_kind kind, const std::string &who,
               xtc_waits_for_t waits_for = XTC_WAITS_NOTHING) {
    int64_t ns = 0;
    for (const xtc__span_part &part : span.parts) {
        ns +=
            part.kind == kind && part.who.name == who && part.waits_for == waits_for ? part.ns : 0;
    }
    return ns;
}

std::optional<xtc__span_part> WaitOf(const SlowSpan &span, xtc_waits_for_t waits_for) {
    return FindIn(span.parts, [&](const auto &part) { return part.waits_for == waits_for; });
}

void ExpectPartsAddUp(const SlowSpan &span) {
    int64_t sum_ns = 0, previous_ns = INT64_MAX;
    for (const xtc__span_part &part : span.parts) {
        EXPECT_LE(part.ns, previous_ns);
        sum_ns += previous_ns = part.ns;
    }
    EXPECT_LE(std::abs(sum_ns - span.duration_ns), XTC_US + span.duration_ns / 1000);
}

class Path : public WithAdminSocket {
  protected:
    void InSpan(const Body &body, uint64_t id = 1) {
        ASSERT_OK(xtc_span_begin(name_.c_str(), id));
        body();
        ASSERT_OK(xtc_span_end());
    }

    SpansOfName Spans() {
        const auto is_ours = [&](const SpansOfName &spans) { return spans.name == name_; };
        SpansOfName spans = FindIn(Ask(XTC__ASK_SPANS).spans, is_ours).value();
        std::for_each(spans.slowest.begin(), spans.slowest.end(), ExpectPartsAddUp);
        return spans;
    }

    SlowSpan Slowest() { return Spans().slowest.at(0); }

    // Names are never forgotten, so each test has a new one.
    static inline int n_names_ = 0;
    const std::string name_ = "request " + std::to_string(n_names_++);
    const Options requester_ = Options().Name("requester");
};

TEST_F(Path, TheOneSlowSpanInThousandsIsKeptWithItsWaitAndStack) {
    constexpr uint64_t kCount = 5000, kSlowId = 3210;
    StackMark mark;
    InProcess(
        [&] {
            for (uint64_t id = 1; id <= kCount; id++) {
                InSpan(
                    [&] {
                        id == kSlowId ? mark.Run([] { xtc_proc_sleep(10 * kPlanted); })
                                      : xtc_yield();
                    },
                    id);
            }
        },
        requester_);
    const SpansOfName spans = Spans();
    EXPECT_EQ(spans.n_recent, kCount);
    EXPECT_LT(spans.median_ns, kPlanted);
    const SlowSpan slow =
        FindIn(spans.slowest, [&](const auto &span) { return span.id == kSlowId; }).value();
    EXPECT_STREQ(slow.who.name, "requester");
    EXPECT_GE(TimeOf(slow, XTC__PART_WAIT, "requester", XTC_WAITS_SLEEP), 10 * kNearlyPlanted);
    EXPECT_TRUE(mark.IsIn(WaitOf(slow, XTC_WAITS_SLEEP).value().stack));
}

TEST_F(Path, RunningIsToldFromBeingReadyBehindAnother) {
    InProcess(
        [&] {
            InSpan([] {
                Compute(kPlanted);
                Spawn([] { Compute(kPlanted); }, Options().Name("hog"));
                xtc_yield();
            });
        },
        requester_);
    const SlowSpan span = Slowest();
    EXPECT_GE(TimeOf(span, XTC__PART_RUN, "requester"), kNearlyPlanted);
    EXPECT_GE(TimeOf(span, XTC__PART_BEHIND, "hog"), kNearlyPlanted);
}

TEST_F(Path, AWaitNamesItsChannelOrWhoHeldItsLock) {
    xtc_amutex_t *mutex = nullptr;
    ASSERT_OK(xtc_amutex_create(&mutex));
    const Chan results(0, "results");
    InProcess([&] {
        const Body hold = [&] {
            EXPECT_OK(xtc_amutex_lock(mutex, 0));
            Receive(), xtc_proc_sleep(kPlanted);
            EXPECT_OK(xtc_amutex_unlock(mutex));
            Receive(), xtc_proc_sleep(kPlanted);
            EXPECT_OK(results.Put(1));
        };
        const xtc_pid_t holder = SpawnParked(hold, Options().Name("holder")).pid;
        InSpan([&] {
            Send(holder, 1);
            EXPECT_OK(xtc_amutex_lock(mutex, kPatience));
            EXPECT_OK(xtc_amutex_unlock(mutex));
            Send(holder, 2);
            EXPECT_EQ(results.Take(), 1);
        });
    });
    const SlowSpan span = Slowest();
    const xtc__span_part lock = WaitOf(span, XTC_WAITS_MUTEX).value();
    const xtc__span_part channel = WaitOf(span, XTC_WAITS_CHAN_RECV).value();
    EXPECT_GE(std::min(lock.ns, channel.ns), kNearlyPlanted);
    EXPECT_EQ(lock.object, reinterpret_cast<uintptr_t>(mutex));
    EXPECT_STREQ(lock.text, "holder");
    EXPECT_TRUE(Mentions(channel.text, "results"));
    xtc_amutex_destroy(mutex);
}

// Sleeps for as long as the request says.
int SleepAndReply(void *, const void *request, size_t, xtc_svr_call_t *call) {
    EXPECT_OK(xtc_proc_sleep(*static_cast<const int64_t *>(request)));
    EXPECT_OK(xtc_svr_reply(call, "", 0));
    return XTC_SVR_CONTINUE;
}

class Database {
  public:
    explicit Database(xtc_loop_t *loop) {
        xtc_svr_callbacks_t callbacks = {};
        xtc_svr_opts_t opts = {};
        callbacks.handle_call = SleepAndReply;
        opts.name = "database";
        EXPECT_OK(xtc_svr_start(loop, &callbacks, nullptr, &opts, &server_));
    }
    ~Database() {
        EXPECT_OK(xtc_svr_stop(server_));
        EXPECT_OK(xtc_svr_join(server_, kPatience));
    }
    Database(const Database &) = delete;
    Database &operator=(const Database &) = delete;

    int Query(int64_t ns) const {
        return xtc_svr_call(xtc_svr_pid(server_), &ns, sizeof ns, nullptr, nullptr, kPatience);
    }

  private:
    xtc_svr_t *server_ = nullptr;
};

TEST_F(Path, ItGoesThroughTheLastChildAndIntoItsServer) {
    Executor exec(2);
    InProcess(exec, [&] {
        const Database database(exec.loop(1));
        InSpan([&] {
            xtc_group_opts_t opts = {};
            opts.same_loop = 1;
            xtc_group_t *group = NewGroup(opts);
            SpawnChild(group, [] { return xtc_proc_set_name("quick"), xtc_proc_sleep(XTC_MS); });
            SpawnChild(group, [&] { return xtc_proc_sleep(kPlanted) + database.Query(kPlanted); });
            EXPECT_OK(xtc_group_join(group));
        });
    });
    const SlowSpan span = Slowest();
    EXPECT_GE(TimeOf(span, XTC__PART_WAIT, "database", XTC_WAITS_SLEEP), kNearlyPlanted);
    EXPECT_EQ(TimeOf(span, XTC__PART_WAIT, "quick", XTC_WAITS_SLEEP), 0);
    EXPECT_FALSE(WaitOf(span, XTC_WAITS_JOIN));
}

TEST_F(Path, AnotherRequestsTimeInTheServerIsTimeInItsMailbox) {
    InProcess([&] {
        const Database database(xtc_loop_current());
        Spawn([&] { EXPECT_OK(database.Query(kPlanted)); });
        Spawn([&, self = xtc_self()] {
            InSpan([&] { EXPECT_OK(database.Query(0)); });
            Send(self, 1);
        });
        Receive();
    });
    const SlowSpan span = Slowest();
    EXPECT_GT(TimeOf(span, XTC__PART_QUEUED, "database"), 0);
    EXPECT_FALSE(WaitOf(span, XTC_WAITS_SLEEP));
}

TEST_F(Path, AnOuterSpanHasThePartsOfAnInnerOne) {
    InProcess(
        [&] {
            InSpan([] {
                ASSERT_OK(xtc_span_begin("inner", 0));
                xtc_proc_sleep(kPlanted);
                ASSERT_OK(xtc_span_end());
                xtc_proc_sleep(kPlanted);
            });
        },
        requester_);
    const xtc__span_part sleeps = WaitOf(Slowest(), XTC_WAITS_SLEEP).value();
    EXPECT_EQ(sleeps.count, 2U);
    EXPECT_GE(sleeps.ns, 2 * kNearlyPlanted);
}

TEST_F(Path, AccountsAddUpWhileRequestsCrossLoopsAndAreRead) {
    constexpr int kClients = 8;
    const int n_each = Scaled(300);
    std::atomic<bool> is_over{false};
    Executor exec(2);
    Thread reader(
        [&] { EXPECT_TRUE(Eventually([&] { return Ask(XTC__ASK_SPANS), is_over.load(); })); });
    InProcess(exec, [&] {
        const Database database(exec.loop(1));
        const Body request = [&] {
            xtc_group_t *group = NewGroup();
            for (const int64_t ns : {int64_t{0}, 30 * XTC_US}) {
                SpawnChild(group, [&, ns] { return database.Query(ns); });
            }
            EXPECT_OK(database.Query(0));
            EXPECT_OK(xtc_group_join(group));
        };
        const Body client = [&] {
            for (int i = 0; i < n_each; i++) {
                InSpan(request, 0);
            }
        };
        Child clients[kClients];
        for (Child &child : clients) {
            child = SpawnMonitored(client, Options().Migratable());
        }
        for (const Child &child : clients) {
            EXPECT_TRUE(EndedCleanly(Join(child)));
        }
    });
    is_over = true;
    reader.Join();
    const SpansOfName spans = Spans();
    EXPECT_EQ(spans.n_recent, static_cast<uint64_t>(kClients * n_each));
    EXPECT_GE(spans.slowest.size(), 5U);
}

TEST_F(Path, ASimulatedSpanIsCountedButNotKept) {
    Simulate(1, [&] { InSpan([] { xtc_proc_sleep(kHour); }); });
    const SpansOfName spans = Spans();
    EXPECT_EQ(std::accumulate(std::begin(spans.counts), std::end(spans.counts), uint64_t{0}), 1U);
    EXPECT_TRUE(spans.slowest.empty());
}

TEST_F(Path, ItStillAddsUpIfTheSocketWasClosedMeanwhile) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [&] { InSpan([] { Receive(), Receive(); }); });
    loop.RunReady();
    Close();
    Send(pid, 1);
    loop.RunReady();
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    Send(pid, 2);
    loop.Run();
    const SpansOfName spans = Spans();
    EXPECT_EQ(std::accumulate(std::begin(spans.counts), std::end(spans.counts), uint64_t{0}), 1U);
}

TEST_F(Path, AProfileCanBeLimitedToTheSpansOfOneName) {
    Loop loop;
    Spawn(
        loop, [&] { xtc_span_begin(name_.c_str(), 0), Idle(); }, Options().Name("the wanted one"));
    Spawn(
        loop, [] { xtc_span_begin("other", 0), Idle(); }, Options().Name("in another span"));
    Spawn(loop, Idle, Options().Name("in no span"));
    loop.RunReady();
    Client client(path_);
    std::string file;
    const auto profile_until_it_has = [&](const char *name) {
        return Eventually([&] {
            EXPECT_EQ(client.Ask(Request(XTC__ASK_PROFILE_BEGIN, XTC_PROF_PARKED, 1000)), XTC_OK);
            usleep(20000);
            EXPECT_EQ(client.Ask(Request(XTC__ASK_PROFILE_END)), XTC_OK);
            file.clear();
            for (const Frame &frame : client.frames) {
                file.append(frame.body.begin(), frame.body.end());
            }
            return file.find(name) != std::string::npos;
        });
    };
    ASSERT_EQ(client.Ask(Request(XTC__ASK_PROFILE_SPAN, Spans().key)), XTC_OK);
    EXPECT_TRUE(profile_until_it_has("the wanted one"));
    EXPECT_EQ(file.find("in another span"), std::string::npos);
    EXPECT_EQ(file.find("in no span"), std::string::npos);
    ASSERT_EQ(client.Ask(Request(XTC__ASK_PROFILE_SPAN, 0)), XTC_OK);
    EXPECT_TRUE(profile_until_it_has("in no span"));
}

} // namespace
} // namespace xtc_test
