// The three kinds of metric, and their text. //tools/xtc has promtool read it.
#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

std::string Text() {
    char *text = nullptr;
    size_t size = 0;
    EXPECT_OK(xtc_metrics_text(&text, &size));
    std::string copy(text, size);
    xtc_free(text);
    return copy;
}

xtc_metric_opts_t Labelled(const std::vector<xtc_metric_label_t> &labels) {
    xtc_metric_opts_t opts = {};
    opts.labels = labels.data();
    opts.n_labels = static_cast<int>(labels.size());
    return opts;
}

int TryCounter(const char *name, const std::vector<xtc_metric_label_t> &labels = {}) {
    const xtc_metric_opts_t opts = Labelled(labels);
    xtc_counter_t *counter = nullptr;
    const int rc = xtc_counter_create_ex(name, &opts, &counter);
    xtc_counter_destroy(counter);
    return rc;
}

TEST(Stats, RefusesMistakesAndClashes) {
    xtc_counter_t *counter = nullptr;
    xtc_gauge_t *gauge = nullptr;
    xtc_hist_t *hist = nullptr;
    EXPECT_FAILS(xtc_counter_create(nullptr, &counter), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gauge_create("", &gauge), XTC_E_INVAL);
    EXPECT_FAILS(xtc_hist_create("x", nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gauge_create("xtc.loop.x", &gauge), XTC_E_INVAL);
    EXPECT_FAILS(xtc_metrics_text(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_metrics_dump_prometheus(-1), XTC_E_IO);
    EXPECT_EQ(TryCounter(std::string(XTC_METRIC_TEXT_MAX, 'x').c_str()), XTC_OK);
    EXPECT_EQ(TryCounter(std::string(XTC_METRIC_TEXT_MAX + 1, 'x').c_str()), XTC_E_RANGE);
    EXPECT_EQ(TryCounter("x", {{"a.b", "1"}, {"a0", "3"}, {"a-b", "2"}}), XTC_E_INVAL);
    EXPECT_EQ(TryCounter("x", {{"le", "1"}}), XTC_E_INVAL);
    EXPECT_EQ(TryCounter("x", {{"a", nullptr}}), XTC_E_INVAL);

    const std::vector<xtc_metric_label_t> labels = {{"a", "1"}, {"b", "2"}};
    const xtc_metric_opts_t opts = Labelled(labels);
    ASSERT_OK(xtc_counter_create_ex("db.reads", &opts, &counter));
    ASSERT_OK(xtc_hist_create("wait", &hist));
    EXPECT_EQ(TryCounter("db_reads_total", {{"b", "2"}, {"c", ""}, {"a", "1"}}), XTC_E_INVAL);
    EXPECT_EQ(TryCounter("db.reads", {{"a", "1"}, {"b", "3"}}), XTC_OK);
    EXPECT_FAILS(xtc_gauge_create("db_reads_total", &gauge), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gauge_create("wait_seconds_count", &gauge), XTC_E_INVAL);
    xtc_hist_destroy(hist);
    ASSERT_OK(xtc_gauge_create("wait_seconds_count", &gauge));
    EXPECT_FAILS(xtc_hist_create("wait_ns", &hist), XTC_E_INVAL);
    xtc_gauge_destroy(gauge);
    xtc_counter_destroy(counter);
    EXPECT_EQ(Text().find("db_reads"), std::string::npos);
}

TEST(Stats, NullHandlesAreHarmless) {
    xtc_counter_inc(nullptr), xtc_gauge_set(nullptr, 1), xtc_gauge_add(nullptr, 1);
    xtc_hist_record(nullptr, 1), xtc_hist_destroy(nullptr);
    EXPECT_EQ(xtc_counter_read(nullptr) + xtc_hist_count(nullptr), 0U);
    EXPECT_EQ(xtc_gauge_read(nullptr) + xtc_hist_quantile(nullptr, 0.5), 0);
}

TEST(Stats, LosesNoUpdateAcrossLoopsAndThreads) {
    xtc_counter_t *counter = nullptr;
    xtc_gauge_t *gauge = nullptr;
    xtc_hist_t *hist = nullptr;
    ASSERT_OK(xtc_counter_create("c", &counter));
    ASSERT_OK(xtc_gauge_create("g", &gauge));
    ASSERT_OK(xtc_hist_create("h", &hist));
    xtc_gauge_set(gauge, 7);
    const Body update = [&] {
        for (int i = 0; i < 10000; i++) {
            xtc_counter_inc(counter), xtc_counter_add(counter, 2);
            xtc_gauge_add(gauge, -1), xtc_hist_record(hist, 1024 + i % 2);
        }
    };
    {
        Executor exec(2);
        Spawn(exec.loop(0), update), Spawn(exec.loop(1), update);
        const Thread plain(update);
        exec.Run();
    }
    const std::string text = Text();
    for (const char *line : {"\n# TYPE c_total counter\nc_total 90000\n", "\ng -29993\n",
                             "\nh_seconds_bucket{le=\"0.000001024\"} 15000\n",
                             "\nh_seconds_bucket{le=\"0.000002048\"} 30000\n",
                             "\nh_seconds_bucket{le=\"+Inf\"} 30000\n",
                             "\nh_seconds_sum 0.030735\nh_seconds_count 30000\n"}) {
        EXPECT_TRUE(Mentions(text, line));
    }
    xtc_counter_destroy(counter), xtc_gauge_destroy(gauge), xtc_hist_destroy(hist);
}

TEST(Stats, QuantilesAreWithinTheStatedError) {
    for (uint64_t seed = 1; seed <= 20; seed++) {
        std::mt19937_64 random(seed);
        std::vector<int64_t> values = {0, INT64_MAX};
        xtc_hist_t *hist = nullptr;
        ASSERT_OK(xtc_hist_create("h", &hist));
        EXPECT_EQ(xtc_hist_quantile(hist, 0.5), 0);
        while (values.size() < 256) {
            values.push_back(static_cast<int64_t>(random() >> (1 + random() % 63)));
        }
        for (const int64_t value : values) {
            xtc_hist_record(hist, value != 0 ? value : -5);
        }
        std::sort(values.begin(), values.end());
        for (size_t rank = 1; rank <= values.size(); rank += 15) {
            const auto exact = static_cast<double>(values[rank - 1]);
            EXPECT_NEAR(
                static_cast<double>(xtc_hist_quantile(hist, static_cast<double>(rank) / 256)),
                exact, exact * 0.016)
                << "seed " << seed;
        }
        EXPECT_EQ(xtc_hist_quantile(hist, -1) + xtc_hist_quantile(hist, NAN), 0);
        EXPECT_EQ(xtc_hist_quantile(hist, 2), xtc_hist_quantile(hist, 1));
        xtc_hist_destroy(hist);
    }
}

TEST(Stats, AFamilyOfManyIsListedOnceAndTogether) {
    std::vector<xtc_gauge_t *> gauges(2000);
    for (size_t i = 0; i < gauges.size(); i++) {
        const std::string value = std::to_string(i);
        const std::vector<xtc_metric_label_t> labels = {{"n", value.c_str()}};
        const xtc_metric_opts_t opts = Labelled(labels);
        ASSERT_OK(xtc_gauge_create_ex(i % 2 != 0 ? "odd" : "even", &opts, &gauges[i]));
    }
    EXPECT_TRUE(
        Mentions(Text(), "even{n=\"1998\"} 0\n# HELP odd odd\n# TYPE odd gauge\nodd{n=\"1\"} 0\n"));
    std::for_each(gauges.begin(), gauges.end(), xtc_gauge_destroy);
}

TEST(Stats, HasTheRuntimesFiguresWithNamesAsText) {
    Loop loop;
    for (int depth = 1; depth <= 7; depth++) {
        const xtc_pid_t pid =
            Spawn(loop, Idle, Options().Name(depth == 7 ? "a\"\\\n\xff" : "plain"));
        for (int i = 0; i < depth; i++) {
            Send(pid, i);
        }
    }
    loop.RunReady();
    const std::string text = Text();
    EXPECT_TRUE(Mentions(text, "\nxtc_mailbox_messages 28\n"));
    EXPECT_TRUE(Mentions(text, R"(xtc_mailbox_deepest_messages{name="a\"\\\\x0a\\xff",pid=")"));
    EXPECT_TRUE(Mentions(text, "\"} 3\n"));
    EXPECT_EQ(text.find("\"} 2\n"), std::string::npos);
    EXPECT_TRUE(Mentions(text, "\"} 7\n# HELP xtc_loop_turns_total"));
}

} // namespace
} // namespace xtc_test
