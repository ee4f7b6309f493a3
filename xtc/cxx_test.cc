#include <xtc.hpp>

#include <atomic>
#include <cstdlib>
#include <shared_mutex>
#include <string>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using namespace std::chrono_literals;

// Runs `body` as a C++ process on two loops.
void InCxx(const Body &body) {
    xtc_main_opts_t opts{};
    opts.n_loops = 2;
    setenv("XTC_ADMIN", "0", 1);
    EXPECT_EQ(xtc::main(body, opts), 0);
}

int CodeOf(const Body &body) {
    try {
        body();
    } catch (const xtc::error &thrown) {
        return thrown.code();
    }
    return XTC_OK;
}

Child Monitored(xtc_pid_t pid) {
    Child child{pid};
    EXPECT_OK(xtc_monitor(pid, &child.ref));
    return child;
}

TEST(Cxx, AChannelMovesObjectsAndDestroysThoseThatAreLeft) {
    InCxx([] {
        for (const size_t capacity : {0, 3}) {
            xtc::chan<std::string> words(capacity);
            std::string all;
            xtc::group group;
            group.spawn([&] {
                while (auto word = words.recv()) {
                    all += *word;
                }
            });
            for (int i = 0; i < 10; i++) {
                words.send(std::string(i % 2 == 0 ? 1 : 40, 'x')); // a short one points into itself
            }
            words.close();
            group.join();
            EXPECT_EQ(all, std::string(205, 'x'));
            EXPECT_EQ(CodeOf([&] { words.send(""); }), XTC_E_CLOSED);
        }
        const auto counted = std::make_shared<int>();
        {
            xtc::chan<std::shared_ptr<int>> pointers(1);
            EXPECT_TRUE(pointers.try_send(counted));
            EXPECT_FALSE(pointers.try_send(counted));
            EXPECT_EQ(counted.use_count(), 2);
        }
        EXPECT_EQ(counted.use_count(), 1);
    });
}

TEST(Cxx, AJoinRethrowsTheFirstExceptionAndADestructorCancels) {
    InCxx([] {
        std::atomic<int> n_unwound{0};
        const auto hang = [&] {
            const std::shared_ptr<void> guard(nullptr, [&](void *) { n_unwound++; });
            xtc::sleep(xtc::forever);
        };
        xtc::group failing;
        failing.spawn(hang);
        failing.spawn([] { throw std::out_of_range("first"); });
        EXPECT_TRUE(Eventually([&] { return n_unwound == 1; }));
        EXPECT_FALSE(failing.spawn(hang));
        EXPECT_THROW(failing.join(), std::out_of_range);
        xtc::group().spawn(hang);
        EXPECT_EQ(n_unwound, 2);
        EXPECT_EQ(CodeOf([&] {
                      const xtc::deadline limit(1ms);
                      xtc::group late;
                      late.spawn(hang);
                      late.join();
                  }),
                  XTC_E_DEADLINE);
    });
}

TEST(Cxx, ADestructorMayWaitWhileACancelUnwindsAndASwallowedOneComesAgain) {
    InCxx([] {
        xtc::chan<int> done;
        int n_thrown = 0;
        const Child child = Monitored(xtc::spawn([&] {
            const std::shared_ptr<void> guard(nullptr, [&](void *) { done.send(n_thrown); });
            try {
                xtc::sleep(1h);
            } catch (...) {
                n_thrown++;
            }
            xtc::sleep(1h);
        }));
        EXPECT_OK(xtc_exit_pid(child.pid, 9));
        Settle();
        EXPECT_EQ(done.recv(30s), 1);
        EXPECT_TRUE(WasKilled(Join(child), 9));
    });
}

TEST(Cxx, ACancelDoesNotCutOffADestructorsWrite) {
    InCxx([] {
        const StreamPair pair;
        const std::string farewell(16 << 20, 'x');
        const Child child = Monitored(xtc::spawn([&] {
            xtc::stream out(pair.near);
            const std::shared_ptr<void> guard(nullptr, [&](void *) { out.write(farewell); });
            throw xtc::cancelled{};
        }));
        EXPECT_TRUE(Eventually([&] { return IsParked(child.pid); }));
        EXPECT_OK(xtc_exit_pid(child.pid, 9));
        EXPECT_EQ(Rest(pair.far).size(), farewell.size());
        Join(child);
    });
}

TEST(Cxx, AnExceptionThatLeavesAProcessIsReportedWithItsName) {
    const Reports reports;
    InCxx([] {
        const xtc_pid_t pid =
            xtc::spawn([] { throw std::runtime_error("no disk"); }, Options().Name("saver"));
        EXPECT_TRUE(EndedAs(Join(Monitored(pid)), XTC_DOWN_KIND_EXIT, 1));
    });
    EXPECT_EQ(reports.Lines("(saver) exited with reason 1: uncaught exception: no disk").size(),
              1U);
    EXPECT_EQ(xtc::main([] { throw 5; }), 1);
    EXPECT_EQ(reports.Lines("(main) exited with reason 1: uncaught exception of").size(), 1U);
}

TEST(Cxx, LocksSuitTheStandardGuardsAndOnceMayWait) {
    InCxx([] {
        xtc::mutex mutex;
        xtc::shared_mutex shared;
        xtc::once once;
        int n_set_ups = 0;
        int count = 0;
        xtc::group group;
        for (int i = 0; i < 8; i++) {
            group.spawn([&] {
                once.call([&] {
                    xtc::sleep(1ms);
                    n_set_ups++;
                });
                const std::shared_lock reading(shared);
                const std::lock_guard guard(mutex);
                const int seen = count;
                xtc_yield();
                count = seen + n_set_ups;
            });
        }
        group.join();
        EXPECT_EQ(count, 8);
        const std::shared_lock reading(shared);
        EXPECT_FALSE(shared.try_lock());
    });
}

TEST(Cxx, SelectRunsOneCaseAndLeavesAnUnsentItemAlone) {
    InCxx([] {
        xtc::chan<std::unique_ptr<int>> boxes(1);
        std::optional<std::unique_ptr<int>> box = std::make_unique<int>(4);
        int got = 0;
        const auto take = [&](auto item) { got = item ? **item : -1; };
        EXPECT_EQ(xtc::select(boxes.on_recv(take), boxes.on_send(box, [] {})), 1U);
        EXPECT_FALSE(box);
        box = std::make_unique<int>(5);
        EXPECT_EQ(
            xtc::select(xtc::after(1h, [] {}), boxes.on_send(box, [] {}), xtc::after(1ms, [] {})),
            2U);
        EXPECT_EQ(**box, 5);
        EXPECT_EQ(xtc::select(boxes.on_recv(take)), 0U);
        EXPECT_EQ(got, 4);
        boxes.close();
        xtc::select(boxes.on_recv(take));
        EXPECT_EQ(got, -1);
    });
}

TEST(Cxx, AServerReadsLinesAsTypedAndReportsOnlyItsOwnFailures) {
    const Reports reports;
    InCxx([] {
        const xtc::server server({}, [](xtc::stream &client) {
            while (auto line = client.read_line(xtc::forever, 5000)) {
                client.write(std::to_string(line->empty() ? line->at(0) : line->size()) + ",");
            }
        });
        for (const auto &[request, answer] : std::vector<std::pair<std::string, std::string>>{
                 {"a\nbb\r\n" + std::string(3000, 'c') + "\nlast", "1,2,3000,"},
                 {std::string(6000, 'c'), ""},
                 {"\n", ""}}) {
            xtc::stream client = xtc::stream::connect(kLoopback, server.port());
            client.write(request);
            client.shutdown();
            if (answer.empty()) {
                Rest(client.get());
            } else {
                EXPECT_EQ(Rest(client.get()), answer);
            }
        }
    });
    ASSERT_EQ(reports.Lines().size(), 1U);
    EXPECT_TRUE(Mentions(reports.Lines()[0], "uncaught exception: basic_string"));
}

TEST(Cxx, ASpanEndsWithItsScopeAlsoAtAThrow) {
    InCxx([] {
        const xtc::span outer("outer", 7);
        const auto fail_inside = [] {
            const xtc::span inner("inner");
            EXPECT_NE(inner.id(), 7U);
            EXPECT_EQ(xtc_span_id(), inner.id());
            const xtc::span nameless("");
        };
        EXPECT_EQ(CodeOf(fail_inside), XTC_E_INVAL);
        EXPECT_EQ(outer.id(), 7U);
        EXPECT_EQ(xtc_span_id(), 7U);
    });
}

TEST(Cxx, AnEndInTheMiddleOfALineIsNoLine) {
    InCxx([] {
        const StreamPair pair;
        xtc::stream in(pair.far);
        xtc::stream(pair.near).write("whole\ncut");
        char rest[8];
        EXPECT_EQ(in.read_line(), "whole");
        EXPECT_EQ(CodeOf([&] { in.read_line(); }), XTC_E_CLOSED);
        EXPECT_EQ(in.read(rest, sizeof rest), 3U);
        EXPECT_EQ(in.read_line(), std::nullopt);
    });
}

TEST(Cxx, ATimeoutIsNeverForEverByAccident) {
    static_assert(xtc::timeout(-1ns).ns() == 0);
    static_assert(xtc::timeout(0.5ms).ns() == 500 * XTC_US);
    static_assert(xtc::timeout(std::chrono::hours::max()).ns() == XTC_FOREVER);
    EXPECT_EQ(CodeOf([] { xtc::chan<int>().recv(-1ns); }), XTC_E_AGAIN);
}

} // namespace
} // namespace xtc_test
