#include "xtc/testing/runtime.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "xtc/testing/checks.h"

namespace xtc_test {
namespace {

constexpr int kSettleTurns = 16;

template <typename Function> Function *KeepForever(Function function) {
    static std::mutex mutex;
    static std::deque<Function> kept;
    const std::lock_guard<std::mutex> hold(mutex);
    return &kept.emplace_back(std::move(function));
}

int CallStep(xtc_task_t *self, void *kept) {
    return (*static_cast<Step *>(kept))(self);
}

intptr_t CallAsFiber(void *kept) {
    Call(kept);
    return 0;
}

// Runs `body` in a process on `loop`, and stops the run however that process ends.
void Drive(xtc_loop_t *loop, const Body &run, const Body &body, const Options &options) {
    bool returned = false;
    Spawn(
        loop,
        [&] {
            AtExit([loop] { EXPECT_OK(xtc_loop_stop(loop)); });
            body();
            returned = true;
        },
        options);
    run();
    EXPECT_TRUE(returned) << "the test's process did not reach its end";
}

// Matches the signal whose ref is at `ref`, or any signal if that is null.
int MatchSignal(const void *msg, size_t size, void *ref) {
    xtc_down_info_t info{};
    const bool matches = xtc_down_decode_ex(msg, size, &info) == XTC_OK &&
                         (ref == nullptr || info.ref == *static_cast<uint64_t *>(ref));
    return matches ? 1 : 0;
}

xtc_down_info_t TakeSignal(uint64_t *ref, int64_t timeout_ns) {
    xtc_down_info_t info{};
    info.kind = -1;
    void *msg = nullptr;
    size_t size = 0;
    if (xtc_recv_match(MatchSignal, ref, &msg, &size, timeout_ns) == XTC_OK) {
        EXPECT_OK(xtc_down_decode_ex(msg, size, &info));
        xtc_free(msg);
    }
    return info;
}

bool Poll(const std::function<bool()> &condition, void (*pause)()) {
    const Stopwatch watch;
    while (!condition()) {
        if (watch.ElapsedNs() > kPatience) {
            return false;
        }
        pause();
    }
    return true;
}

// A task that occupies its loop until it is released.
struct Blocker {
    std::atomic<bool> released{false};
    std::atomic<bool> gone{false};

    static int Block(xtc_task_t * /*self*/, void *user) {
        auto *blocker = static_cast<Blocker *>(user);
        EXPECT_TRUE(BusyUntil([&] { return blocker->released.load(); }))
            << "no loop took the process";
        blocker->gone = true;
        return XTC_TASK_DONE;
    }
};

} // namespace

Loop::Loop() {
    EXPECT_OK(xtc_loop_init(&loop_));
}

void Loop::Run() {
    EXPECT_OK(xtc_loop_run(loop_));
}

void Loop::RunReady() {
    int result = XTC_OK;
    while (result == XTC_OK) {
        result = xtc_loop_run_once(loop_, 0);
    }
    EXPECT_TRUE(result == XTC_E_AGAIN || result == XTC_E_NOTFOUND) << xtc_last_error();
}

void Loop::Finish() {
    if (loop_ != nullptr) {
        EXPECT_OK(xtc_loop_fini(loop_));
        loop_ = nullptr;
    }
}

Executor::Executor(int n_loops) {
    EXPECT_OK(xtc_exec_init(&exec_, n_loops));
}

void Executor::Run() {
    EXPECT_OK(xtc_exec_run(exec_));
}

void Executor::Finish() {
    if (exec_ != nullptr) {
        EXPECT_OK(xtc_exec_fini(exec_));
        exec_ = nullptr;
    }
}

Thread::Thread(Body body) : thread_(std::move(body)) {}

void Thread::Join() {
    if (thread_.joinable()) {
        thread_.join();
    }
}

Options &Options::Name(const char *value) {
    name = value;
    return *this;
}

Options &Options::Capacity(size_t value) {
    mailbox_cap = value;
    return *this;
}

Options &Options::Stack(size_t value) {
    stack_size = value;
    return *this;
}

Options &Options::Migratable(bool value) {
    migratable = value ? 1 : 0;
    return *this;
}

Options &Options::Daemon() {
    daemon = 1;
    return *this;
}

void *Keep(Body body) {
    return KeepForever(std::move(body));
}

void Call(void *kept) {
    (*static_cast<Body *>(kept))();
}

xtc_task_t *SpawnTask(xtc_loop_t *loop, Step step) {
    xtc_task_t *task = nullptr;
    EXPECT_OK(xtc_task_spawn(loop, CallStep, KeepForever(std::move(step)), &task));
    return task;
}

xtc_task_t *SpawnStealableTask(xtc_exec_t *exec, Step step) {
    xtc_task_t *task = nullptr;
    EXPECT_OK(xtc_exec_spawn(exec, CallStep, KeepForever(std::move(step)), &task));
    return task;
}

xtc_timer_t *SetTimer(xtc_loop_t *loop, int64_t delay_ns, Body body) {
    xtc_timer_t *timer = nullptr;
    EXPECT_OK(xtc_timer_set(loop, delay_ns, Call, Keep(std::move(body)), &timer));
    return timer;
}

xtc_task_t *Async(xtc_loop_t *loop, Body body) {
    xtc_task_t *task = nullptr;
    EXPECT_OK(xtc_async(loop, CallAsFiber, Keep(std::move(body)), &task));
    return task;
}

xtc_waker_t WakerOf(xtc_task_t *task) {
    xtc_waker_t waker{};
    EXPECT_OK(xtc_task_waker(task, &waker));
    return waker;
}

xtc_pid_t Spawn(xtc_loop_t *loop, Body body, const Options &options) {
    xtc_pid_t pid = XTC_PID_NONE;
    EXPECT_OK(xtc_proc_spawn(loop, Call, Keep(std::move(body)), &options, &pid));
    return pid;
}

xtc_pid_t Spawn(Body body, const Options &options) {
    return Spawn(xtc_loop_current(), std::move(body), options);
}

xtc_pid_t SpawnLinked(Body body, const Options &options) {
    xtc_pid_t pid = XTC_PID_NONE;
    EXPECT_OK(xtc_proc_spawn_link(xtc_loop_current(), Call, Keep(std::move(body)), &options, &pid));
    return pid;
}

Child SpawnMonitored(xtc_loop_t *loop, Body body, const Options &options) {
    Child child;
    EXPECT_OK(xtc_proc_spawn_monitor(loop, Call, Keep(std::move(body)), &options, &child.pid,
                                     &child.ref));
    return child;
}

Child SpawnMonitored(Body body, const Options &options) {
    return SpawnMonitored(xtc_loop_current(), std::move(body), options);
}

void InProcess(const Body &body, const Options &options) {
    Loop loop;
    const Body run = [&] { loop.Run(); };
    Drive(loop, run, body, options);
}

void InProcess(Executor &exec, const Body &body, const Options &options) {
    const Body run = [&] { exec.Run(); };
    Drive(exec.loop(0), run, body, options);
    exec.Finish();
}

void DoNothing(void * /*unused*/) {}

void ParkForever(void * /*unused*/) {
    Idle();
}

int FinishTask(xtc_task_t * /*self*/, void * /*unused*/) {
    return XTC_TASK_DONE;
}

intptr_t ReturnArgument(void *arg) {
    return reinterpret_cast<intptr_t>(arg);
}

void Send(xtc_pid_t to, int number) {
    EXPECT_OK(TrySend(to, number));
}

int TrySend(xtc_pid_t to, int number) {
    return xtc_send(to, &number, sizeof number);
}

int Receive(int64_t timeout_ns) {
    void *msg = nullptr;
    size_t size = 0;
    int number = kNoMessage;
    if (xtc_recv(&msg, &size, timeout_ns) == XTC_OK) {
        if (size == sizeof number) {
            std::memcpy(&number, msg, size);
        } else {
            ADD_FAILURE() << "a message of " << size << " bytes came in place of a number";
        }
        xtc_free(msg);
    }
    return number;
}

int MatchNumber(const void *msg, size_t size, void *wanted) {
    return size == sizeof(int) && std::memcmp(msg, wanted, size) == 0 ? 1 : 0;
}

int MatchNothing(const void * /*msg*/, size_t /*size*/, void * /*unused*/) {
    return 0;
}

xtc_down_info_t ReceiveSignal(int64_t timeout_ns) {
    return TakeSignal(nullptr, timeout_ns);
}

xtc_down_info_t Join(const Child &child, int64_t timeout_ns) {
    uint64_t ref = child.ref;
    return TakeSignal(&ref, timeout_ns);
}

void AtExit(Body hook) {
    EXPECT_OK(xtc_proc_at_exit(Call, Keep(std::move(hook))));
}

void Idle() {
    void *msg = nullptr;
    EXPECT_EQ(xtc_recv_match(MatchNothing, nullptr, &msg, nullptr, XTC_FOREVER), XTC_E_ABORTED);
}

void Settle() {
    for (int turn = 0; turn < kSettleTurns; turn++) {
        xtc_yield();
    }
}

void Migrate() {
    Blocker blocker;
    const int origin = xtc_exec_loop_id();
    ASSERT_OK(xtc_task_spawn(xtc_loop_current(), Blocker::Block, &blocker, nullptr));
    while (xtc_exec_loop_id() == origin && !blocker.gone) {
        xtc_yield();
    }
    blocker.released = true;
    // Not a yield, which could bring the process back.
    EXPECT_TRUE(BusyUntil([&] { return blocker.gone.load(); }));
}

bool Eventually(const std::function<bool()> &condition) {
    return Poll(condition, [] { EXPECT_OK(xtc_proc_sleep(100 * XTC_US)); });
}

bool BusyUntil(const std::function<bool()> &condition) {
    // Stay on the CPU at first, to keep races tight; then leave it to whoever is awaited.
    constexpr int kSpins = 2000;
    for (int spin = 0; spin < kSpins; spin++) {
        if (condition()) {
            return true;
        }
    }
    return Poll(condition, [] { std::this_thread::sleep_for(std::chrono::microseconds(1)); });
}

bool IsAlive(xtc_pid_t pid) {
    xtc_proc_info_t info{};
    return xtc_proc_info(pid, &info) == XTC_OK && info.alive != 0;
}

bool IsParked(xtc_pid_t pid) {
    xtc_proc_info_t info{};
    return xtc_proc_info(pid, &info) == XTC_OK && info.run_state == XTC_PROC_PARKED;
}

int64_t MemoryUsed() {
    xtc_runtime_info_t info{};
    EXPECT_OK(xtc_runtime_info(&info));
    return info.mem_used_bytes;
}

// The kernel reads the address as a path, and so reports the fault instead of raising it.
bool StackIsGuarded() {
    const char *frame = static_cast<char *>(__builtin_frame_address(0));
    return syscall(SYS_faccessat, AT_FDCWD, frame - xtc_stack_size() - 4096, F_OK) != 0 &&
           errno == EFAULT;
}

[[gnu::noinline]] size_t UseStack(size_t bytes) {
    constexpr size_t kStride = 256;
    auto *area = static_cast<volatile char *>(__builtin_alloca(bytes));
    size_t written = 0;
    for (; written + kStride <= bytes; written += kStride) {
        area[bytes - written - 1] = 1;
    }
    return written;
}

} // namespace xtc_test
