#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

const std::string kTimedOut = xtc_strerror(XTC_E_AGAIN);
const std::string kClosed = xtc_strerror(XTC_E_CLOSED);

int SelectToRead(xtc_stream_t stream, int64_t timeout_ns) {
    xtc_case_t readable = xtc_case_stream(stream, XTC_IO_READABLE);
    return xtc_select(&readable, 1, nullptr, timeout_ns);
}

class Stream : public OnBackend {};
ON_EVERY_BACKEND(Stream);

TEST_P(Stream, MixesItsThreeReadsAndKeepsTheLastPartialLine) {
    InProcess([] {
        const StreamPair pair;
        char head[4] = "";
        char text[] = "one\ntwo\nlast";
        const iovec parts[] = {{const_cast<char *>("abc"), 3}, {text, sizeof text - 1}};
        EXPECT_OK(xtc_stream_writev(pair.near, parts, 2, kPatience));
        EXPECT_OK(xtc_stream_shutdown(pair.near));
        EXPECT_FAILS(xtc_stream_write(pair.near, "x", 1, 0), XTC_E_CLOSED);
        EXPECT_OK(xtc_stream_read_exact(pair.far, head, 3, kPatience));
        EXPECT_STREQ(head, "abc");
        EXPECT_EQ(Line(pair.far), "one\n");
        EXPECT_EQ(Line(pair.far), "two\n");
        EXPECT_EQ(Line(pair.far), kClosed);
        EXPECT_FAILS(xtc_stream_read_exact(pair.far, text, 5, kPatience), XTC_E_CLOSED);
        EXPECT_EQ(Rest(pair.far), "last");
    });
}

TEST_P(Stream, ClosesWithItsOwnerHoweverThatEnds) {
    const Reports reports;
    InProcess([] {
        for (int ending = 0; ending < 3; ending++) {
            const StreamPair pair;
            const Child owner = SpawnParked([&] { Receive() == 1 ? xtc_exit_self(3) : 0; });
            EXPECT_OK(xtc_stream_give(pair.near, owner.pid));
            const Child reader = SpawnParked([&] { EXPECT_EQ(Line(pair.near), kClosed); });
            EXPECT_OK(ending == 2 ? xtc_exit_pid(owner.pid, 9) : TrySend(owner.pid, ending));
            Join(owner);
            EXPECT_TRUE(EndedCleanly(Join(reader)));
            EXPECT_EQ(Rest(pair.far), "");
            EXPECT_FAILS(xtc_stream_close(pair.near), XTC_E_CLOSED);
            EXPECT_FAILS(xtc_stream_give(pair.far, owner.pid), XTC_E_INVAL);
            EXPECT_OK(xtc_stream_close(pair.far));
        }
    });
}

TEST_P(Stream, HoldsNoBufferOnceItsBytesAreRead) {
    InProcess([] {
        const StreamPair pair;
        EXPECT_EQ(Line(pair.far, XTC_MS), kTimedOut);
        const int64_t idle = MemoryUsed();
        EXPECT_OK(Say(pair.near, "a\nb\n"));
        EXPECT_EQ(Line(pair.far), "a\n");
        EXPECT_GT(MemoryUsed(), idle);
        EXPECT_EQ(Line(pair.far), "b\n");
        EXPECT_EQ(MemoryUsed(), idle);
    });
}

TEST_P(Stream, SelectSeesUnreadBytesButNotHalfALineTwice) {
    InProcess([] {
        const StreamPair pair;
        EXPECT_OK(Say(pair.near, "a\nb\nhal"));
        EXPECT_OK(SelectToRead(pair.far, kPatience));
        EXPECT_EQ(Line(pair.far), "a\n");
        EXPECT_OK(SelectToRead(pair.far, 0));
        EXPECT_EQ(Line(pair.far, 0), "b\n");
        EXPECT_EQ(Line(pair.far, 0), kTimedOut);
        EXPECT_EQ(SelectToRead(pair.far, XTC_MS), XTC_E_AGAIN);
        EXPECT_OK(Say(pair.near, "f\n"));
        EXPECT_OK(SelectToRead(pair.far, kPatience));
        EXPECT_EQ(Line(pair.far, 0), "half\n");
        const Child waiter =
            SpawnParked([&] { EXPECT_EQ(SelectToRead(pair.far, kPatience), XTC_E_CLOSED); });
        EXPECT_OK(xtc_stream_close(pair.far));
        Join(waiter);
        EXPECT_EQ(SelectToRead(pair.far, 0), XTC_E_CLOSED);
    });
}

TEST_P(Stream, AWriteThatIsCutOffRefusesThoseBehindIt) {
    InProcess([] {
        const StreamPair pair;
        const std::string flood(64 << 20, 'a');
        const Child first = SpawnParked([&] { Say(pair.near, flood); });
        const Child second = SpawnParked([&] { EXPECT_EQ(Say(pair.near, "b"), XTC_E_CLOSED); });
        EXPECT_OK(xtc_exit_pid(first.pid, 9));
        const std::string got = Rest(pair.far);
        Join(first);
        Join(second);
        EXPECT_LT(got.size(), flood.size());
        EXPECT_EQ(got.find_first_not_of('a'), std::string::npos);
    });
}

TEST_P(Stream, CarriesAPipeAndRestoresItsFlags) {
    InProcess([] {
        int ends[2] = {};
        xtc_stream_t in = 0;
        xtc_stream_t out = 0;
        ASSERT_EQ(pipe(ends), 0);
        const int copy = dup(ends[0]);
        EXPECT_OK(xtc_stream_from_fd(ends[0], &in));
        EXPECT_OK(xtc_stream_from_fd(ends[1], &out));
        const std::string flood(1 << 20, 'x');
        const Child writer = SpawnParked([&] {
            EXPECT_OK(Say(out, flood));
            EXPECT_OK(xtc_stream_shutdown(out));
        });
        EXPECT_EQ(Rest(in), flood);
        Join(writer);
        EXPECT_OK(xtc_stream_close(in));
        EXPECT_EQ(fcntl(copy, F_GETFL) & O_NONBLOCK, 0);
        close(copy);

        ASSERT_EQ(pipe(ends), 0);
        close(ends[0]);
        EXPECT_OK(xtc_stream_from_fd(ends[1], &out));
        EXPECT_FAILS(xtc_stream_write(out, "x", 1, 0), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EPIPE);
    });
}

TEST_P(Stream, StaysNonBlockingWhenAnotherOnTheSameFileCloses) {
    InProcess([] {
        int ends[2] = {};
        xtc_stream_t first = 0;
        xtc_stream_t second = 0;
        ASSERT_EQ(pipe(ends), 0);
        EXPECT_OK(xtc_stream_from_fd(dup(ends[0]), &first));
        EXPECT_OK(xtc_stream_from_fd(ends[0], &second));
        EXPECT_OK(xtc_stream_close(first));
        EXPECT_EQ(Line(second, XTC_MS), kTimedOut);
        close(ends[1]);
    });
}

TEST_P(Stream, WorksOnPlainThreads) {
    const StreamPair pair;
    {
        const Thread reader([&] {
            EXPECT_EQ(Line(pair.far), "hello\n");
            EXPECT_OK(Say(pair.far, "back\n"));
            EXPECT_EQ(Line(pair.far), kClosed);
        });
        EXPECT_OK(Say(pair.near, "hello\n"));
        EXPECT_EQ(Line(pair.near), "back\n");
        EXPECT_OK(xtc_stream_close(pair.far));
    }
    EXPECT_OK(xtc_stream_close(pair.near));
}

TEST(StreamMisuse, IsRefused) {
    InProcess([] {
        const StreamPair pair;
        Socket udp;
        xtc_stream_t stream = 1;
        char byte = 0;
        size_t n = 0;
        EXPECT_OK(xtc_net_udp_open(XTC_NET_INET, kLoopback, 0, nullptr, udp.Out()));
        EXPECT_FAILS(xtc_stream_from_fd(udp, &stream), XTC_E_INVAL);
        EXPECT_EQ(stream, 0U);
        EXPECT_FAILS(xtc_stream_from_fd(-1, &stream), XTC_E_INVAL);
        EXPECT_FAILS(xtc_stream_connect("/no/such/socket", 0, nullptr, 1, &stream), XTC_E_NOTFOUND);
        EXPECT_FAILS(xtc_stream_read(0, &byte, 1, &n, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_stream_read(pair.far, &byte, 0, &n, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_stream_read_until(pair.far, "", &byte, 1, &n, 0), XTC_E_INVAL);
        EXPECT_OK(xtc_stream_read_exact(pair.far, nullptr, 0, 0));
        SpawnParked([&] { xtc_stream_read(pair.far, &byte, 1, &n, XTC_FOREVER); });
        EXPECT_FAILS(xtc_stream_read_exact(pair.far, &byte, 1, 0), XTC_E_INVAL);
    });
}

TEST(StreamInSimulation, ATimeoutIsForTheWholeCallAndALongLineHitsTheCap) {
    Simulate(1, [] {
        const StreamPair pair;
        Spawn([near = pair.near] {
            while (xtc_proc_sleep(XTC_SEC) == XTC_OK && Say(near, "x") == XTC_OK) {
            }
        });
        const Stopwatch watch;
        EXPECT_EQ(Line(pair.far, 9500 * XTC_MS), kTimedOut);
        EXPECT_NEAR(watch.ElapsedNs(), 9500 * XTC_MS, XTC_MS);
        EXPECT_EQ(Line(pair.far, kHour), xtc_strerror(XTC_E_RANGE));
        EXPECT_NEAR(watch.ElapsedNs(), 64 * XTC_SEC, 100 * XTC_MS);
        char all[64];
        EXPECT_OK(xtc_stream_read_exact(pair.far, all, sizeof all, 0));
    });
}

// Makes one random read of what `text` has left, and returns how many bytes it took.
size_t ReadAtRandom(xtc_stream_t stream, std::string_view text) {
    static const char *const delimiters[] = {"a", "ab", "aab", "abababbab"};
    const std::string_view delimiter = delimiters[xtc_sim_rand(4)];
    const int64_t timeout_ns = static_cast<int64_t>(xtc_sim_rand(3)) * 40 * XTC_US;
    const size_t cap = 1 + xtc_sim_rand(xtc_sim_rand(2) == 0 ? 12 : 5000);
    std::vector<char> buf(cap);
    size_t n = 0;
    int rc = XTC_OK;
    int expected = XTC_OK;

    if (const uint64_t kind = xtc_sim_rand(3); kind == 0) {
        rc = xtc_stream_read(stream, buf.data(), std::min<size_t>(cap, 9), &n, timeout_ns);
    } else if (kind == 1) {
        rc = xtc_stream_read_exact(stream, buf.data(), cap, timeout_ns);
        n = rc == XTC_OK ? cap : 0;
        expected = cap <= text.size() ? XTC_OK : XTC_E_CLOSED;
    } else {
        const size_t at = text.substr(0, cap).find(delimiter);
        rc = xtc_stream_read_until(stream, delimiter.data(), buf.data(), cap, &n, timeout_ns);
        expected = at != std::string::npos ? XTC_OK
                   : cap <= text.size()    ? XTC_E_RANGE
                                           : XTC_E_CLOSED;
        EXPECT_EQ(n, rc == XTC_OK ? at + delimiter.size() : 0);
    }
    EXPECT_TRUE(rc == expected || rc == XTC_E_AGAIN) << rc << " is not " << expected;
    EXPECT_EQ(std::string_view(buf.data(), n), text.substr(0, n));
    return n;
}

TEST(StreamInSimulation, RandomReadsAndTimeoutsLoseNothing) {
    const int64_t before = MemoryUsed();
    for (uint64_t seed = 1; seed <= 200 && !HasFailure(); seed++) {
        SCOPED_TRACE(seed);
        Simulate(seed, [] {
            const StreamPair pair;
            std::string text(1 + xtc_sim_rand(20000), 'a');
            for (char &each : text) {
                each = "aab"[xtc_sim_rand(3)];
            }
            xtc_sim_io_faults_select(XTC_SIM_FAULT_NET_SHORT);
            xtc_sim_io_faults_enable(XTC_US, 50 * XTC_US, 300);
            const Child writer = SpawnMonitored([&] {
                for (size_t at = 0, size = 0; at < text.size(); at += size) {
                    size = 1 + xtc_sim_rand(xtc_sim_rand(8) == 0 ? 3000 : 30);
                    EXPECT_OK(Say(pair.near, std::string_view(text).substr(at, size)));
                    EXPECT_OK(xtc_proc_sleep(static_cast<int64_t>(xtc_sim_rand(100)) * XTC_US));
                }
                EXPECT_OK(xtc_stream_shutdown(pair.near));
            });
            for (size_t at = 0; at < text.size() && !HasFailure();) {
                at += ReadAtRandom(pair.far, std::string_view(text).substr(at));
            }
            EXPECT_EQ(Rest(pair.far), "");
            Join(writer);
        });
    }
    EXPECT_EQ(MemoryUsed(), before);
}

} // namespace
} // namespace xtc_test
