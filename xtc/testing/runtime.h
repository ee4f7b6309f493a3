// Loops that clean up after themselves, and lambdas as tasks, timers, fibers and processes.
//
// A helper that fails records a test failure. Lambdas are kept until the program ends, because a
// killed fiber runs no destructor; for the same reason, keep locals that own heap memory off the
// stack of a fiber that may be killed. Declare what a lambda captures before the Loop that runs it.
#ifndef XTC_TESTING_RUNTIME_H
#define XTC_TESTING_RUNTIME_H

#include <xtc.h>

#include <climits>
#include <cstdint>
#include <functional>
#include <thread>

// Hidden hooks of the runtime, which only a static link reaches.
extern "C" {
// A task slot is retired after `n` uses. 0 restores the default.
void xtc__task_limit_generations(uint32_t n);
// Behave as on a kernel without guard regions and, unless it is 0, with this vm.max_map_count.
// Call it before the program's first spawn.
void xtc__guards_force_mprotect(size_t max_map_count);
}

namespace xtc_test {

using Body = std::function<void()>;
using Step = std::function<int(xtc_task_t *self)>;

// How long to wait for what must happen. Only a failing test waits this long.
inline constexpr int64_t kPatience = 30 * XTC_SEC;

// A delay that no test outlives.
inline constexpr int64_t kHour = 3600 * XTC_SEC;

// ---- Loops ----

class Loop {
  public:
    Loop();
    ~Loop() { Finish(); }
    Loop(const Loop &) = delete;
    Loop &operator=(const Loop &) = delete;

    operator xtc_loop_t *() const { return loop_; }

    void Run();
    // Runs what is ready until nothing is.
    void RunReady();
    void Finish();

  private:
    xtc_loop_t *loop_ = nullptr;
};

class Executor {
  public:
    explicit Executor(int n_loops);
    ~Executor() { Finish(); }
    Executor(const Executor &) = delete;
    Executor &operator=(const Executor &) = delete;

    operator xtc_exec_t *() const { return exec_; }
    xtc_loop_t *loop(int index) const { return xtc_exec_loop(exec_, index); }

    void Run();
    void Finish();

  private:
    xtc_exec_t *exec_ = nullptr;
};

// A plain thread, joined at the end of its scope.
class Thread {
  public:
    explicit Thread(Body body);
    ~Thread() { Join(); }
    Thread(const Thread &) = delete;
    Thread &operator=(const Thread &) = delete;

    void Join();

  private:
    std::thread thread_;
};

// ---- Starting work ----

struct Options : xtc_proc_opts_t {
    Options() : xtc_proc_opts_t{} {}

    Options &Name(const char *value);
    Options &Capacity(size_t value);
    Options &Stack(size_t value);
    Options &Migratable(bool value = true);
    Options &Daemon();
};

// Call(Keep(body)) runs `body`: the two make a function and its argument for the C API.
void *Keep(Body body);
void Call(void *kept);

xtc_task_t *SpawnTask(xtc_loop_t *loop, Step step);
xtc_task_t *SpawnStealableTask(xtc_exec_t *exec, Step step);
xtc_timer_t *SetTimer(xtc_loop_t *loop, int64_t delay_ns, Body body);
// A fiber that is not a process. Its result is 0.
xtc_task_t *Async(xtc_loop_t *loop, Body body);
xtc_waker_t WakerOf(xtc_task_t *task);

// These start a process; where no loop is given, on the caller's.
xtc_pid_t Spawn(xtc_loop_t *loop, Body body, const Options &options = {});
xtc_pid_t Spawn(Body body, const Options &options = {});
xtc_pid_t SpawnLinked(Body body, const Options &options = {});

struct Child {
    xtc_pid_t pid = XTC_PID_NONE;
    uint64_t ref = 0;
};

Child SpawnMonitored(xtc_loop_t *loop, Body body, const Options &options = {});
Child SpawnMonitored(Body body, const Options &options = {});

// Runs `body` as a process on a new loop, which is finished as soon as `body` is. It is a failure
// if the process ends any other way.
void InProcess(const Body &body, const Options &options = {});

// The same, on loop 0 of `exec`.
void InProcess(Executor &exec, const Body &body, const Options &options = {});

// Functions to start where the work does not matter.
void DoNothing(void *unused);
void ParkForever(void *unused);
int FinishTask(xtc_task_t *self, void *unused);
intptr_t ReturnArgument(void *arg);

// ---- Inside a process ----

// What Receive() gives if no number came.
inline constexpr int kNoMessage = INT_MIN;

void Send(xtc_pid_t to, int number);
int TrySend(xtc_pid_t to, int number);
int Receive(int64_t timeout_ns = kPatience);

// An xtc_match_fn for a number equal to the int at `wanted`, and one that matches nothing.
int MatchNumber(const void *msg, size_t size, void *wanted);
int MatchNothing(const void *msg, size_t size, void *unused);

// Takes the oldest DOWN or EXIT. Its kind is -1 if none came.
xtc_down_info_t ReceiveSignal(int64_t timeout_ns = kPatience);

// Takes the DOWN of `child`, likewise.
xtc_down_info_t Join(const Child &child, int64_t timeout_ns = kPatience);

void AtExit(Body hook);

// Waits until killed, and leaves the mail unread.
void Idle();

// Yields until the others on this loop have had several turns.
void Settle();

// Moves the calling migratable process to another loop of its executor, which must be idle.
void Migrate();

// ---- Anywhere ----

// Polls until `condition` holds. False after kPatience.
bool Eventually(const std::function<bool()> &condition);

// The same, but without letting the caller's loop run anything else.
bool BusyUntil(const std::function<bool()> &condition);

bool IsAlive(xtc_pid_t pid);
bool IsParked(xtc_pid_t pid);
int64_t MemoryUsed();

class Stopwatch {
  public:
    int64_t ElapsedNs() const { return xtc_clock_mono() - start_ns_; }

  private:
    int64_t start_ns_ = xtc_clock_mono();
};

// Whether the calling fiber's stack, of the default size, has its guard. Call it within 32 KiB of
// the stack's top.
bool StackIsGuarded();

// Writes to about `bytes` of the caller's stack, and returns how many.
size_t UseStack(size_t bytes);

// Keeps the whole of a local array in its frame up to here. clang drops unused parts of a volatile.
inline void KeepOnStack(void *array) {
    __asm__ volatile("" : : "r"(array) : "memory");
}

} // namespace xtc_test

#endif
