// The calls of <xtc_span.h>, who inherits a span, and what the metrics make of spans.
#include <atomic>
#include <set>
#include <string>

#include "inspect/admin/test_support.h"
#include "xtc/testing/chan.h"

namespace xtc_test {
namespace {

double NumberEnded(const std::string &name) {
    return std::max(0.0, Metric("xtc_span_seconds_count", "{span=\"" + name + "\"}"));
}

// With the admin socket open a span also keeps an account of its time, which is other code.
class Span : public testing::TestWithParam<bool> {
  protected:
    Span() { EXPECT_OK(GetParam() ? xtc_admin_start((directory_ / "s").c_str()) : XTC_OK); }
    ~Span() override { xtc_admin_stop(); }

    const ScratchDir directory_;
};
INSTANTIATE_TEST_SUITE_P(Socket, Span, testing::Bool(),
                         [](const auto &is_open) { return is_open.param ? "open" : "closed"; });

TEST_P(Span, RefusesMistakes) {
    const Body outside_a_fiber = [] {
        EXPECT_FAILS(xtc_span_begin("a", 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_span_end(), XTC_E_INVAL);
        EXPECT_EQ(xtc_span_id(), 0U);
    };
    outside_a_fiber();
    Loop loop;
    SetTimer(loop, 0, outside_a_fiber);
    SpawnTask(loop, [&](xtc_task_t *self) { return outside_a_fiber(), FinishTask(self, nullptr); });
    loop.Run();
    InProcess([] {
        EXPECT_FAILS(xtc_span_end(), XTC_E_INVAL);
        EXPECT_FAILS(xtc_span_begin(nullptr, 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_span_begin("", 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_span_begin(std::string(XTC_SPAN_NAME_MAX + 1, 'n').c_str(), 1),
                     XTC_E_RANGE);
        EXPECT_EQ(xtc_span_id(), 0U);
        EXPECT_OK(xtc_span_begin(std::string(XTC_SPAN_NAME_MAX, 'n').c_str(), 1));
        EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_span_end());
    });
}

TEST_P(Span, NestsUpToTheLimit) {
    InProcess([] {
        for (uint64_t id = 1; id <= XTC_SPAN_DEPTH_MAX; id++) {
            ASSERT_OK(xtc_span_begin("nested", id));
            xtc_yield();
        }
        EXPECT_FAILS(xtc_span_begin("nested", 99), XTC_E_RANGE);
        for (uint64_t id = XTC_SPAN_DEPTH_MAX; id >= 1; id--) {
            EXPECT_EQ(xtc_span_id(), id);
            ASSERT_OK(xtc_span_end());
        }
        EXPECT_EQ(xtc_span_id(), 0U);
    });
}

TEST_P(Span, DrawsIdsThatDifferAndThatJsonKeeps) {
    std::set<uint64_t> ids;
    Loop loop;
    for (int fiber = 0; fiber < 4; fiber++) {
        Async(loop, [&] {
            for (int i = 0; i < 250; i++) {
                ASSERT_OK(xtc_span_begin("drawn", 0));
                xtc_yield();
                ids.insert(xtc_span_id());
                ASSERT_OK(xtc_span_end());
            }
        });
    }
    loop.Run();
    ASSERT_EQ(ids.size(), 1000U);
    EXPECT_GT(*ids.begin(), 0U);
    EXPECT_LT(*ids.rbegin(), uint64_t{1} << 53);
}

TEST_P(Span, AGroupsChildrenInheritItAndOtherProcessesDoNot) {
    const double before = NumberEnded("family");
    std::atomic<int> n_checked{0};
    const auto check = [&] {
        EXPECT_EQ(xtc_span_id(), 7U);
        EXPECT_FAILS(xtc_span_end(), XTC_E_INVAL);
        EXPECT_OK(xtc_span_begin("own", 8));
        EXPECT_OK(xtc_span_end());
        EXPECT_EQ(xtc_span_id(), 7U);
        n_checked++;
        return 0;
    };
    Executor exec(2);
    InProcess(exec, [&] {
        ASSERT_OK(xtc_span_begin("family", 7));
        xtc_group_t *children = NewGroup();
        for (int i = 0; i < 10; i++) {
            SpawnChild(children, [&] {
                xtc_group_t *grandchildren = NewGroup();
                SpawnChild(grandchildren, check);
                return xtc_group_join(grandchildren) + check();
            });
        }
        EXPECT_OK(xtc_group_join(children));
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored([] { EXPECT_EQ(xtc_span_id(), 0U); }))));
        EXPECT_OK(xtc_span_end());
    });
    EXPECT_EQ(n_checked, 20);
    EXPECT_EQ(NumberEnded("family") - before, 1);
}

TEST_P(Span, AChildMayOutlastItOrNeverStart) {
    InProcess([] {
        xtc_group_t *lasting = NewGroup(), *cancelled = NewGroup();
        ASSERT_OK(xtc_span_begin("brief", 7));
        SpawnChild(lasting, [] { return xtc_proc_sleep(XTC_MS) + (xtc_span_id() == 7 ? 0 : -1); });
        EXPECT_OK(xtc_group_spawn(
            cancelled, [](void *) { return 0; }, nullptr));
        EXPECT_OK(xtc_group_cancel(cancelled));
        EXPECT_OK(xtc_span_end());
        (void)xtc_group_join(cancelled);
        EXPECT_OK(xtc_group_join(lasting));
    });
}

// Replies with the id of the span that it is in, and leaves one of its own open.
int ReplyWithSpan(void *, const void *, size_t, xtc_svr_call_t *call) {
    const uint64_t id = xtc_span_id();
    EXPECT_OK(xtc_span_begin("handler", 99));
    EXPECT_OK(id == 0 ? xtc_span_end() : XTC_OK);
    (void)xtc_svr_reply(call, &id, sizeof id);
    return XTC_SVR_CONTINUE;
}

uint64_t SpanOfServer(xtc_pid_t server) {
    void *reply = nullptr;
    size_t size = 0;
    EXPECT_OK(xtc_svr_call(server, "", 0, &reply, &size, kPatience));
    const uint64_t id = size == sizeof id ? *static_cast<uint64_t *>(reply) : UINT64_MAX;
    xtc_free(reply);
    return id;
}

TEST_P(Span, AServerIsInItsCallersForThatCallAlone) {
    xtc_svr_callbacks_t callbacks = {};
    callbacks.handle_call = ReplyWithSpan;
    callbacks.handle_cast = [](void *, const void *, size_t) -> int {
        EXPECT_EQ(xtc_span_id(), 0U);
        return XTC_SVR_CONTINUE;
    };
    InProcess([&] {
        xtc_svr_t *handle = nullptr;
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, nullptr, nullptr, &handle));
        const xtc_pid_t server = xtc_svr_pid(handle);
        ASSERT_OK(xtc_span_begin("caller", 7));
        EXPECT_EQ(SpanOfServer(server), 7U);
        EXPECT_OK(xtc_svr_cast(server, "", 0));
        EXPECT_EQ(xtc_svr_call(Spawn(Idle), "", 0, nullptr, nullptr, XTC_MS), XTC_E_AGAIN);
        ASSERT_OK(xtc_deadline_push(kPatience));
        EXPECT_EQ(SpanOfServer(server), 7U);
        ASSERT_OK(xtc_deadline_pop());
        ASSERT_OK(xtc_span_end());
        EXPECT_EQ(SpanOfServer(server), 0U);
        EXPECT_OK(xtc_svr_stop(handle));
        EXPECT_OK(xtc_svr_join(handle, kPatience));
    });
}

TEST_P(Span, TheEndOfItsFiberEndsItHoweverThatComes) {
    const double before = NumberEnded("left open");
    const Reports quiet;
    const auto in_two_spans = [](const Body &rest) {
        return [rest] {
            ASSERT_OK(xtc_span_begin("left open", 1));
            ASSERT_OK(xtc_span_begin("left open", 2));
            rest();
        };
    };
    InProcess([&] {
        Join(SpawnMonitored(in_two_spans([] {})));
        Join(SpawnMonitored(in_two_spans([] { xtc_exit_self(-1); })));
        const Child victim = SpawnParked(in_two_spans(Idle));
        EXPECT_OK(xtc_exit_pid(victim.pid, 5));
        EXPECT_TRUE(WasKilled(Join(victim), 5));
        Join(SpawnMonitored([] { EXPECT_EQ(xtc_span_id(), 0U); }));
        SpawnParked(in_two_spans(Idle)); // until its loop is finished
    });
    EXPECT_EQ(NumberEnded("left open") - before, 8);
}

TEST_P(Span, AtTheMemoryCapItFailsAndChangesNothing) {
    InProcess([] {
        int depth = 0, rc = XTC_OK;
        ASSERT_OK(xtc_mem_set_cap(1));
        while ((rc = xtc_span_begin("capped", depth + 1)) == XTC_OK) {
            depth++;
        }
        ASSERT_OK(xtc_mem_set_cap(0));
        EXPECT_EQ(rc, XTC_E_NOMEM);
        EXPECT_EQ(xtc_span_id(), static_cast<uint64_t>(depth));
    });
}

TEST_P(Span, ASimulationRepeatsItsIdsAndTimesItOnItsOwnClock) {
    const double before = std::max(0.0, Metric("xtc_span_seconds_sum", "\"simulated\""));
    std::vector<uint64_t> seen[2];
    for (std::vector<uint64_t> &run : seen) {
        run.push_back(Simulate(1, [&] {
            ASSERT_OK(xtc_span_begin("simulated", 0));
            run.push_back(xtc_span_id());
            xtc_group_t *group = NewGroup();
            SpawnChild(group, [&] { return run.push_back(xtc_span_id()), xtc_proc_sleep(kHour); });
            EXPECT_OK(xtc_group_join(group));
            EXPECT_OK(xtc_span_end());
        }));
    }
    EXPECT_EQ(seen[0], seen[1]);
    EXPECT_NE(seen[0].at(0), 0U);
    EXPECT_EQ(seen[0].at(1), seen[0].at(0));
    EXPECT_NEAR(Metric("xtc_span_seconds_sum", "\"simulated\"") - before, 7200, 1);
}

TEST(SpanMetrics, EachDurationIsInItsBucket) {
    Simulate(1, [] {
        for (const int64_t ns : {3 * XTC_MS, 3 * XTC_MS, 100 * XTC_MS, 1000 * XTC_SEC}) {
            ASSERT_OK(xtc_span_begin("bucketed", 0));
            ASSERT_OK(xtc_proc_sleep(ns));
            ASSERT_OK(xtc_span_end());
        }
    });
    const auto up_to = [](const std::string &seconds) {
        return Metric("xtc_span_seconds_bucket", R"({span="bucketed",le=")" + seconds + "\"}");
    };
    EXPECT_EQ(up_to("0.002097152"), 0);
    EXPECT_EQ(up_to("0.004194304"), 2);
    EXPECT_EQ(up_to("0.067108864"), 2);
    EXPECT_EQ(up_to("0.134217728"), 3);
    EXPECT_EQ(up_to("137.438953472"), 3);
    EXPECT_EQ(up_to("+Inf"), 4);
    EXPECT_TRUE(Mentions(Metrics(), "# TYPE xtc_span_seconds histogram\n"));
}

TEST(SpanMetrics, ANameIsCopiedAndStaysText) {
    InProcess([] {
        char name[] = "a\"} 1\nforged\\\x1b[2J\xff%s";
        ASSERT_OK(xtc_span_begin(name, 1));
        name[0] = 'b';
        ASSERT_OK(xtc_span_end());
    });
    EXPECT_EQ(NumberEnded(R"(a\"} 1\\x0aforged\\\\x1b[2J\\xff%s)"), 1);
}

// In a child, since names are never forgotten.
TEST(SpanMetrics, NamesBeyondTheLimitAreCountedTogetherAndReportedOnce) {
    EXPECT_TRUE(PassesInChild([] {
        const Reports reports;
        InProcess([] {
            for (int i = 0; i < 2 * XTC_SPAN_NAMES_MAX; i++) {
                ASSERT_OK(xtc_span_begin(("user " + std::to_string(i)).c_str(), 0));
                ASSERT_OK(xtc_span_end());
            }
        });
        EXPECT_EQ(NumberEnded("user 0"), 1);
        EXPECT_GE(NumberEnded("(other)"), XTC_SPAN_NAMES_MAX);
        EXPECT_EQ(Metric("xtc_span_seconds_count", "\"user ") + NumberEnded("(other)"),
                  2 * XTC_SPAN_NAMES_MAX);
        EXPECT_EQ(reports.Lines("(other)").size(), 1U);
    }));
}

} // namespace
} // namespace xtc_test
