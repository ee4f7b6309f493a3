// What the recorder holds, and how receives are tied to sends. timeline_test.sh reads its dumps.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <tuple>

#include "inspect/test_support.h"
#include "xtc/testing/sim.h"

namespace xtc_test {
namespace {

using Seen = std::tuple<xtc_tail_kind_t, xtc_pid_t, xtc_pid_t, int64_t>;

std::vector<Seen> Events() {
    std::vector<Seen> seen;
    for (const xtc_tail_event_t &event : Gather(xtc_tail_read)) {
        seen.emplace_back(event.kind, event.pid, event.other, event.value);
    }
    return seen;
}

void SendBytes(xtc_pid_t to, size_t size) {
    static const char zeros[128] = {};
    EXPECT_OK(xtc_send_wait(to, zeros, size, XTC_FOREVER));
}

size_t ReceiveBytes() {
    char buffer[128];
    size_t size = 0;
    EXPECT_OK(xtc_recv_into(buffer, sizeof buffer, &size, kPatience));
    return size;
}

constexpr int kHeld = 1023;

class Tail : public testing::Test {
  protected:
    Tail() { EXPECT_OK(xtc_tail_set_capacity(1000)); }
    ~Tail() override {
        EXPECT_OK(xtc_tail_disable());
        xtc_trace_enable(0);
        EXPECT_OK(xtc_tail_reset());
    }
};

TEST_F(Tail, RefusesMistakes) {
    EXPECT_FAILS(xtc_tail_read(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_trace_dump(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_tail_set_capacity(XTC_TAIL_CAPACITY_MAX + 1), XTC_E_RANGE);
    EXPECT_FAILS(xtc_tail_dump(-1), XTC_E_IO);
    EXPECT_FAILS(xtc_tail_dump_at_crash(""), XTC_E_INVAL);
    EXPECT_FAILS(xtc_tail_dump_at_crash("/no/such/directory/file"), XTC_E_IO);
    EXPECT_FAILS(xtc_tail_dump_at_crash(std::string(5000, 'x').c_str()), XTC_E_RANGE);
    int fds[2];
    ASSERT_EQ(pipe(fds), 0);
    close(fds[0]);
    EXPECT_FAILS(xtc_tail_dump(fds[1]), XTC_E_IO); // and no SIGPIPE
    close(fds[1]);
}

TEST_F(Tail, HoldsEachStepInOrder) {
    const Reports quiet;
    xtc_pid_t child = XTC_PID_NONE;
    Loop loop;
    EXPECT_EQ(xtc_tail_enable(XTC_TAIL_ALL), 0U);
    const int64_t start_ns = xtc_clock_mono();
    const xtc_pid_t parent = Spawn(loop, [&] {
        child = Spawn([] { Receive(XTC_FOREVER), xtc_exit_self(-7); });
        xtc_yield();
        Send(child, 1);
    });
    loop.Run();
    const int64_t end_ns = xtc_clock_mono();
    EXPECT_EQ(xtc_tail_enable(0), XTC_TAIL_ALL);
    Spawn(loop, [] {});
    loop.Run();

    const std::vector<Seen> expected = {
        {XTC_TAIL_SPAWN, parent, 0, 0},     {XTC_TAIL_RUN, parent, 0, 0},
        {XTC_TAIL_SPAWN, child, parent, 0}, {XTC_TAIL_YIELD, parent, 0, 0},
        {XTC_TAIL_RUN, child, 0, 0},        {XTC_TAIL_PARK, child, 0, XTC_PARK_MAILBOX},
        {XTC_TAIL_RUN, parent, 0, 0},       {XTC_TAIL_SEND, parent, child, 4},
        {XTC_TAIL_WAKE, child, parent, 0},  {XTC_TAIL_EXIT, parent, 0, 0},
        {XTC_TAIL_DONE, parent, 0, 0},      {XTC_TAIL_RUN, child, 0, 0},
        {XTC_TAIL_RECV, child, parent, 4},  {XTC_TAIL_EXIT, child, 0, -7},
        {XTC_TAIL_DONE, child, 0, 0}};
    EXPECT_EQ(Events(), expected);
    EXPECT_EQ(xtc_tail_count(), 15);
    EXPECT_EQ(xtc_tail_dropped(), 0);
    const int number = Gather(xtc_inspect_loop_details).at(0).number;
    for (const xtc_tail_event_t &event : Gather(xtc_tail_read)) {
        EXPECT_GT(event.time_ns, start_ns - XTC_MS);
        EXPECT_LT(event.time_ns, end_ns + XTC_MS);
        EXPECT_EQ(event.loop, event.kind == XTC_TAIL_SPAWN && event.pid == parent ? -1 : number);
    }
    EXPECT_EQ(xtc_tail_read([](const xtc_tail_event_t *, void *) { return 1; }, nullptr), 1);
    EXPECT_OK(xtc_tail_reset());
    EXPECT_EQ(Events(), std::vector<Seen>{});
}

TEST_F(Tail, HoldsTheTurnsOfAStacklessTaskOnALoopMadeLater) {
    xtc_tail_enable(XTC_TAIL_SCHED);
    Loop loop;
    const auto id = reinterpret_cast<uintptr_t>(SpawnTask(loop, [n = 0](xtc_task_t *) mutable {
        return n++ == 0 ? XTC_TASK_RESCHED : XTC_TASK_DONE;
    }));
    loop.Run();
    EXPECT_EQ(Events(), (std::vector<Seen>{{XTC_TAIL_SPAWN, id, 0, 0},
                                           {XTC_TAIL_RUN, id, 0, 0},
                                           {XTC_TAIL_YIELD, id, 0, 0},
                                           {XTC_TAIL_RUN, id, 0, 0},
                                           {XTC_TAIL_DONE, id, 0, 0}}));
}

TEST_F(Tail, HoldsOnlyWhatTheMaskNames) {
    int fds[2];
    ASSERT_EQ(pipe(fds), 0);
    const int file = open("/dev/zero", O_RDONLY);
    InProcess([&] {
        const xtc_pid_t self = xtc_self();
        char bytes[8];
        xtc_tail_enable(XTC_TAIL_IO);
        Send(self, 1), Receive();
        EXPECT_EQ(xtc_aio_pread(file, bytes, sizeof bytes, 0), 8);
        SetTimer(xtc_loop_current(), 0, [&] { EXPECT_EQ(write(fds[1], "x", 1), 1); });
        EXPECT_OK(xtc_proc_wait_fd(fds[0], XTC_IO_READABLE, kPatience, nullptr));
        EXPECT_EQ(Events(), (std::vector<Seen>{{XTC_TAIL_FILE_START, self, 0, file},
                                               {XTC_TAIL_FILE_DONE, self, 0, 8},
                                               {XTC_TAIL_FD_READY, self, 0, fds[0]}}));
    });
    close(file), close(fds[0]), close(fds[1]);
}

TEST_F(Tail, KeepsTheLatestAndCountsTheRest) {
    InProcess([] {
        xtc_tail_enable(XTC_TAIL_MSG);
        for (size_t i = 0; i < 2000; i++) {
            SendBytes(xtc_self(), i % 100), ReceiveBytes();
        }
        xtc_tail_disable();
    });
    EXPECT_EQ(xtc_tail_count(), kHeld);
    EXPECT_EQ(xtc_tail_dropped(), 4000 - kHeld);
    const std::vector<xtc_trace_record_t> records = Gather(xtc_trace_dump);
    ASSERT_EQ(records.size(), 512U);
    EXPECT_EQ(records.front().sent_ns, -1);
    EXPECT_NE(records[1].sent_ns, -1);
    EXPECT_EQ(records.back().size, 99U);
}

TEST_F(Tail, ALoopThatIsMadeLaterHasTheNewCapacity) {
    xtc_tail_enable(XTC_TAIL_SCHED);
    InProcess([] {});
    ASSERT_OK(xtc_tail_set_capacity(8192));
    InProcess([] {
        for (int i = 0; i < 2000; i++) {
            xtc_yield();
        }
    });
    EXPECT_GT(xtc_tail_count(), 4000);
    EXPECT_EQ(xtc_tail_dropped(), 0);
}

TEST_F(Tail, TiesASelectiveReceiveToItsOwnSend) {
    InProcess([] {
        EXPECT_EQ(xtc_trace_enable(1), 0);
        xtc_tail_disable();
        int wanted = 2;
        void *message = nullptr;
        Send(xtc_self(), 1), Send(xtc_self(), 2);
        EXPECT_OK(xtc_recv_match(MatchNumber, &wanted, &message, nullptr, 0));
        xtc_free(message);
        Receive();
        EXPECT_EQ(xtc_trace_enable(0), 1);
    });
    const std::vector<xtc_trace_record_t> records = Gather(xtc_trace_dump);
    ASSERT_EQ(records.size(), 2U);
    EXPECT_GT(records[0].sent_ns, records[1].sent_ns);
    EXPECT_GT(records[1].sent_ns, 0);
}

// The second message has the first one's address, sender and size.
TEST_F(Tail, TiesNoReceiveToASendFromBeforeAPause) {
    InProcess([] {
        xtc_trace_enable(1);
        Send(xtc_self(), 1);
        xtc_trace_enable(0);
        Receive(), Send(xtc_self(), 2);
        xtc_trace_enable(1);
        Receive();
    });
    const std::vector<xtc_trace_record_t> records = Gather(xtc_trace_dump);
    ASSERT_EQ(records.size(), 1U);
    EXPECT_EQ(records[0].sent_ns, -1);
}

// Each sender's messages differ in size, so the sizes say which send a receive belongs to.
TEST_F(Tail, TiesEveryReceiveAcrossLoopsAndRecordingKeepsTheSchedule) {
    auto scene = [](uint64_t seed) {
        return Simulate(seed, [] {
            const xtc_pid_t sink = xtc_self();
            for (int sender = 0; sender < 3; sender++) {
                Spawn(
                    [sink] {
                        for (size_t size = 1; size <= 20; size++) {
                            SendBytes(sink, size),
                                xtc_proc_sleep(static_cast<int64_t>(xtc_sim_rand(3)) * XTC_US);
                        }
                    },
                    Options().Migratable());
            }
            for (int i = 0; i < 60; i++) {
                ReceiveBytes();
            }
        });
    };
    for (uint64_t seed = 1; seed <= 20; seed++) {
        const uint64_t unrecorded = scene(seed);
        xtc_tail_reset();
        xtc_tail_enable(XTC_TAIL_ALL);
        EXPECT_EQ(scene(seed), unrecorded);
        xtc_tail_disable();
        std::map<std::pair<xtc_pid_t, size_t>, int> loops;
        for (const xtc_tail_event_t &event : Gather(xtc_tail_read)) {
            if (event.kind == XTC_TAIL_SEND) {
                loops[{event.pid, event.value}] = event.loop;
            }
        }
        const std::vector<xtc_trace_record_t> records = Gather(xtc_trace_dump);
        ASSERT_EQ(records.size(), 60U) << "seed " << seed;
        for (const xtc_trace_record_t &record : records) {
            EXPECT_EQ(record.send_loop, loops.at({record.from, record.size})) << "seed " << seed;
            EXPECT_LE(record.sent_ns, record.received_ns);
        }
    }
}

// The sizes count up, so a torn or a stale event breaks the sequence.
TEST_F(Tail, ACopyIsWholeWhileTheBufferIsOverwritten) {
    std::atomic<bool> is_over{false};
    xtc_tail_enable(XTC_TAIL_MSG);
    Thread writer([&] {
        InProcess([&] {
            for (size_t i = 0; !is_over; i++) {
                SendBytes(xtc_self(), i % 101), ReceiveBytes();
            }
        });
    });
    size_t n_checked = 0;
    EXPECT_TRUE(BusyUntil([&] {
        const std::vector<xtc_tail_event_t> events = Gather(xtc_tail_read);
        for (size_t i = 1; i < events.size(); i++, n_checked++) {
            const bool is_send = events[i].kind == XTC_TAIL_SEND;
            EXPECT_NE(events[i].kind, events[i - 1].kind);
            EXPECT_EQ(events[i].value, (events[i - 1].value + is_send) % 101);
        }
        return HasFailure() || (n_checked > 100000 && xtc_tail_dropped() > 20000);
    }));
    is_over = true;
}

std::string Timeline() {
    const ScratchDir directory;
    const int fd = creat((directory / "timeline").c_str(), 0600);
    EXPECT_OK(xtc_tail_dump(fd));
    close(fd);
    std::string text;
    std::getline(std::ifstream(directory / "timeline"), text, '\0');
    return text;
}

TEST_F(Tail, TheTimelineSaysWhereEventsWereOverwritten) {
    const char *const note = "earlier events were overwritten";
    xtc_tail_enable(XTC_TAIL_SCHED);
    InProcess([&] {
        EXPECT_FALSE(Mentions(Timeline(), note));
        for (int i = 0; i < kHeld; i++) {
            xtc_yield();
        }
    });
    EXPECT_GT(xtc_tail_dropped(), 0);
    EXPECT_TRUE(Mentions(Timeline(), note));
}

TEST_F(Tail, HoldsTheBeginAndTheEndOfASpan) {
    xtc_pid_t pid = XTC_PID_NONE;
    InProcess([&] {
        pid = xtc_self();
        xtc_tail_enable(XTC_TAIL_SCHED);
        EXPECT_OK(xtc_span_begin("request", 77));
        EXPECT_OK(xtc_span_end());
        xtc_tail_enable(0);
    });
    const std::vector<Seen> expected = {{XTC_TAIL_SPAN_BEGIN, pid, 77, 0},
                                        {XTC_TAIL_SPAN_END, pid, 77, 0}};
    EXPECT_EQ(Events(), expected);
}

TEST_F(Tail, AForkedChildStartsOffAndEmpty) {
    xtc_tail_enable(XTC_TAIL_ALL);
    InProcess([] {});
    const pid_t child = fork();
    if (child == 0) {
        const bool was_empty = xtc_tail_count() == 0 && xtc_tail_enable(XTC_TAIL_SCHED) == 0;
        InProcess([] {});
        _exit(was_empty && xtc_tail_count() == 4 ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

} // namespace
} // namespace xtc_test
