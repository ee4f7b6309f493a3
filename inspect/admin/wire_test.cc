// Records on the wire. admin_test.cc has the requests.
#include <cstring>
#include <random>

#include "inspect/admin/test_support.h"

namespace xtc_test {
namespace {

TEST(Wire, AnyBytesReadAsARecordThatWritesAndReadsBackTheSame) {
    std::mt19937_64 random(2);
    auto pass = [](Bytes &bytes, bool is_reading, xtc_proc_detail_t *task) {
        xtc__wire wire = {bytes.data(), bytes.data() + bytes.size(), is_reading};
        xtc__wire_pass_task(&wire, task);
        bytes.resize(static_cast<size_t>(wire.at - bytes.data()));
    };
    for (int i = 0; i < 5000; i++) {
        Bytes noise(1 + random() % 600), first(2048), second(2048);
        for (uint8_t &byte : noise) {
            byte = static_cast<uint8_t>(random() % 3 != 0 ? random() % 12 : random());
        }
        xtc_proc_detail_t task = {}, copy = {};
        pass(noise, true, &task);
        ASSERT_LE(task.n_blockers, XTC_BLOCKERS_MAX);
        pass(first, false, &task), pass(first, true, &copy), pass(second, false, &copy);
        ASSERT_EQ(first, second);
    }
}

// Every field of a record is given a value of its own, so one that is left out or swapped shows.
class Filler {
  public:
    template <typename... Fields> void operator()(Fields &...fields) { (Fill(fields), ...); }

  private:
    template <typename Number> void Fill(Number &number) {
        number = static_cast<Number>(random_());
    }
    template <size_t kCap> void Fill(char (&text)[kCap]) {
        std::generate_n(text, kCap - 1, [&] { return static_cast<char>(1 + random_() % 255); });
    }
    template <size_t kCount> void Fill(uint64_t (&numbers)[kCount]) {
        std::generate_n(numbers, kCount, std::ref(random_));
    }
    void Fill(xtc_waits_for_t &kind) { kind = XTC_WAITS_POOL_ITEM; }
    void Fill(xtc__who &who) { (*this)(who.pid, who.entry, who.name); }
    void Fill(xtc__chain &chain) { chain.count = XTC_STACK_FRAMES_MAX, Fill(chain.at); }
    void Fill(xtc__points &points) { points.count = XTC__SERIES_POINTS, Fill(points.at); }
    void Fill(xtc__series &series) { (*this)(series.seconds, series.minutes); }
    void Fill(xtc__amount &amount) { (*this)(amount.count, amount.ns, amount.n_seconds); }

    std::mt19937_64 random_{3};
};

template <typename Record, typename FillAll>
void ExpectRoundTrip(void (*pass)(xtc__wire *, Record *), FillAll fill_all) {
    Record sent, received;
    Bytes bytes(XTC__WIRE_BODY_MAX);
    std::memset(&sent, 0, sizeof sent);
    std::memset(&received, 0, sizeof received);
    fill_all(sent);
    xtc__wire out = {bytes.data(), bytes.data() + bytes.size(), false};
    pass(&out, &sent);
    xtc__wire in = {bytes.data(), out.at, true};
    pass(&in, &received);
    EXPECT_EQ(in.at, out.at);
    const auto bytes_of = [](const Record &record) {
        return std::string(reinterpret_cast<const char *>(&record), sizeof record);
    };
    EXPECT_TRUE(bytes_of(sent) == bytes_of(received)) << "a record of " << sizeof sent << " bytes";
}

TEST(Wire, EachFieldOfTheHistoryAndTheSpansArrivesAtItsLargest) {
    Filler fill;
    ExpectRoundTrip(xtc__wire_pass_overview, [&](xtc__overview &r) {
        fill(r.now_ns, r.began_ns, r.settled_ns, r.knows_threads, r.descriptor_limit,
             r.quota_millicpus, r.resident_bytes, r.n_descriptors, r.n_tasks, r.throttled_ns,
             r.cpu_wait_ns, r.deepest.who, r.deepest.used_bytes, r.deepest.size_bytes,
             r.deepest.seen_ns, r.deepest.words);
    });
    ExpectRoundTrip(xtc__wire_pass_site, [&](xtc__site &r) {
        fill(r.index, r.spawn_site, r.entry, r.name, r.where, r.n_spawns, r.n_exits, r.n_live,
             r.live, r.oldest, r.oldest_age_ns, r.stack_used_bytes, r.stack_bytes, r.n_page_faults);
    });
    ExpectRoundTrip(xtc__wire_pass_tally, [&](xtc__tally &r) {
        fill(r.key.object, r.key.code, r.key.loop, r.key.site, r.key.kind, r.total, r.recent,
             r.longest_ns, r.first_ns, r.last_ns, r.peer, r.n_same_peer, r.reason, r.label, r.who,
             r.cause, r.stack);
    });
    ExpectRoundTrip(xtc__wire_pass_long_turn, [&](xtc__long_turn &r) {
        fill(r.loop, r.site, r.who, r.began_ns, r.held_ns, r.cpu_ns, r.blocked_ns, r.syscall,
             r.syscall_name, r.is_over, r.stack);
    });
    ExpectRoundTrip(xtc__wire_pass_span_summary, [&](xtc__span_summary &r) {
        fill(r.key, r.name, r.counts, r.sum_ns, r.n_recent, r.recent_for_ns, r.median_ns, r.p99_ns);
    });
    ExpectRoundTrip(xtc__wire_pass_slow_span,
                    [&](xtc__slow_span &r) { fill(r.id, r.who, r.began_ns, r.duration_ns); });
    ExpectRoundTrip(xtc__wire_pass_span_part, [&](xtc__span_part &r) {
        fill(r.kind, r.ns, r.count, r.who, r.longest_began_ns, r.longest_ns, r.loop, r.waits_for,
             r.object, r.text, r.stack);
    });
}

TEST(Wire, AnyBytesReadAsATallyOrASiteWithinItsBounds) {
    std::mt19937_64 random(4);
    for (int i = 0; i < 2000; i++) {
        Bytes noise(1 + random() % 1000);
        for (uint8_t &byte : noise) {
            byte = static_cast<uint8_t>(random() % 2 != 0 ? random() % 128 : random());
        }
        const Records records = ReadRecords({{XTC__WIRE_TALLY, noise}, {XTC__WIRE_SITE, noise}});
        const xtc__tally &tally = records.tallies.at(0);
        const xtc__site &site = records.sites.at(0);
        ASSERT_LE(static_cast<unsigned>(tally.stack.count), unsigned{XTC_STACK_FRAMES_MAX});
        ASSERT_LE(static_cast<unsigned>(site.live.seconds.count), unsigned{XTC__SERIES_POINTS});
        ASSERT_LT(strnlen(tally.label, sizeof tally.label), sizeof tally.label);
        ASSERT_LT(strnlen(site.where, sizeof site.where), sizeof site.where);
    }
}

} // namespace
} // namespace xtc_test
