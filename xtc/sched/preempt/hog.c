/*
 * Reporting a hog: a task that holds its loop for longer than a threshold.
 *
 * The signal handler on the hog's own thread notices that the turn has not changed, and copies the
 * task's name and backtrace into a record. Neither the dynamic loader nor the program's report
 * function is safe to call there, so a background thread, the *reporter*, writes the report. It
 * sleeps on a futex until a handler wakes it.
 *
 * Time for which the whole program was stopped, by SIGSTOP, a debugger or a cgroup freezer, must
 * not count against a task. A handler cannot tell such a stop from a long system call. The reporter
 * can, because only a stop makes it oversleep. So while loops are busy, it wakes at short
 * intervals, and adds each interval after which it woke on time to the *running clock*. Turns are
 * measured on that clock.
 *
 * A handler takes a record from FREE to FILLING and then to READY, and the reporter makes it FREE
 * again. A handler that finds no free record tries again at its next signal.
 */
#include <string.h>
#include <xtc_preempt.h>

#include "platforms/os/futex.h"
#include "platforms/os/os.h"
#include "xtc/base/background.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/sched/preempt/preempt.h"
#include "xtc/sched/record/stack_copy.h"

enum { HOG_RECORDS = 8, HOG_FRAMES_MAX = 16 };
enum { HOG_STEPS_PER_THRESHOLD = 8, HOG_STEP_MIN_NS = 1000000, HOG_LATE_NS = 10000000 };
enum { HOG_FREE, HOG_FILLING, HOG_READY };

struct hog_record {
    int state; /* atomic; it says who may use the other fields */
    int loop_index;
    int64_t held_ns;
    size_t n_frames;
    uintptr_t frames[HOG_FRAMES_MAX]; /* by frame pointers, which reach beyond the copy */
    struct xtc__stack_copy stack;
    uintptr_t words[XTC__STACK_COPY_WORDS_MAX];
    char who[320];
};

int64_t xtc__hog_threshold_ns;

static pthread_mutex_t hog_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool hog_has_reporter; /* protected by the mutex, which also orders threshold changes */
static uint32_t hog_n_wakes;  /* atomic: the futex that the reporter sleeps on */
static struct hog_record hog_records[HOG_RECORDS];

static int64_t hog_running_ns; /* atomic: the running clock, which only the reporter advances */
static int64_t hog_checked_ns; /* atomic: the running clock at the latest check by any handler */

/*
 * Whether the reporter must keep the running clock going. It does so for twice the threshold after
 * a handler's last check, which is long enough to time a turn that then blocks signals.
 */
static bool hog_clock_is_needed(int64_t threshold_ns) {
    return (XTC_LOAD(&hog_running_ns, RELAXED) - XTC_LOAD(&hog_checked_ns, RELAXED)) / 2 <
           threshold_ns;
}

static void hog_wake_reporter(void) {
    (void)XTC_FETCH_ADD(&hog_n_wakes, 1, RELEASE);
    xtc__futex_wake(&hog_n_wakes);
}

static struct hog_record *hog_claim(void) {
    for (int i = 0; i < HOG_RECORDS; i++) {
        int expected = HOG_FREE;

        if (XTC_CAS(&hog_records[i].state, &expected, HOG_FILLING, ACQUIRE)) {
            return &hog_records[i];
        }
    }
    return NULL;
}

static void hog_describe(const struct xtc__task *task, char *who, size_t cap) {
    who[0] = '\0';
    if (task->fiber != NULL && !task->exiting) {
        task->fiber_class->describe(task, who, cap);
    } else { /* an exiting process may be freeing its name */
        xtc__text_add(who, cap, task->exiting ? "exiting task " : "task ");
        xtc__text_add_number(who, cap, task->id);
    }
}

void xtc__hog_check(struct xtc__hog_tracker *tracker, struct xtc_loop *loop, const void *context) {
    int64_t threshold_ns = XTC_LOAD(&xtc__hog_threshold_ns, RELAXED);
    uint64_t turn = XTC_LOAD(&loop->tasks_run, RELAXED);
    const struct xtc__task *task = xtc__current();
    struct xtc__interrupted at;
    struct hog_record *record;
    int64_t now_ns, running_ns, held_ns;
    bool on_stack, clock_was_running;

    if (threshold_ns == 0 || task == NULL) {
        return;
    }
    now_ns = xtc__real_seam.clock_mono();
    running_ns = XTC_LOAD(&hog_running_ns, RELAXED);
    clock_was_running = hog_clock_is_needed(threshold_ns);
    XTC_STORE(&hog_checked_ns, running_ns, RELAXED);
    if (!clock_was_running) {
        hog_wake_reporter();
    }
    if (tracker->task_id != task->id || tracker->turn != turn) {
        *tracker = (struct xtc__hog_tracker){task->id, turn, now_ns, running_ns, false};
    }
    /* The running clock moves in steps, so it may overstate the time by part of a step. */
    held_ns = running_ns - tracker->since_running_ns;
    held_ns = held_ns < now_ns - tracker->since_ns ? held_ns : now_ns - tracker->since_ns;
    record = !tracker->reported && held_ns >= threshold_ns ? hog_claim() : NULL;
    if (record == NULL) {
        return;
    }
    tracker->reported = true;
    at = xtc__interrupt_read(context);
    on_stack = task->fiber != NULL && xtc__stack_room(task, at.sp) != 0;
    record->n_frames = xtc__interrupt_walk(&at, on_stack ? (uintptr_t)task->fiber : 0,
                                           record->frames, HOG_FRAMES_MAX);
    xtc__stack_copy_plan(&record->stack, task, at);
    record->stack.words = record->words;
    xtc__stack_copy_fill(&record->stack);
    record->loop_index = loop->index;
    record->held_ns = held_ns;
    hog_describe(task, record->who, sizeof record->who);
    XTC_STORE(&record->state, HOG_READY, RELEASE);
    hog_wake_reporter();
}

/*
 * Returns the callers, each by an address within its call. Frame pointers fail in a library that
 * was built without them, so they are used only if they get further than the unwind tables.
 */
static size_t hog_find_frames(const struct hog_record *record, uint64_t *frames) {
    size_t count = (size_t)XTC_PEEK(&xtc__stack_copy_unwind)(&record->stack, frames);

    for (size_t i = 0; count < record->n_frames && i < record->n_frames; i++) {
        frames[i] = record->frames[i] - (i != 0);
    }
    count = count > record->n_frames ? count : record->n_frames;
    return count < HOG_FRAMES_MAX ? count : HOG_FRAMES_MAX;
}

static void hog_report(const struct hog_record *record) {
    uint64_t frames[XTC_STACK_FRAMES_MAX];
    size_t n_frames = hog_find_frames(record, frames);
    char where[24] = "its loop";
    char stack[900] = "";

    if (record->loop_index >= 0) {
        memcpy(where, "loop ", sizeof "loop ");
        xtc__text_add_number(where, sizeof where, (uint64_t)record->loop_index);
    }
    for (size_t i = 0; i < n_frames; i++) {
        char frame[128];

        xtc__interrupt_name(frames[i], frame, sizeof frame);
        xtc__text_add(stack, sizeof stack, i != 0 ? " < " : "");
        xtc__text_add(stack, sizeof stack, frame);
    }
    xtc__report("%s is hogging %s, for at least %" PRId64 " ms so far, at %s", record->who, where,
                record->held_ns / XTC_MS, stack);
}

/*
 * Sleeps until the reporter is woken or the running clock's next step is due, and then advances
 * that clock. `n_wakes_seen` is the value of the futex word that the caller last saw.
 */
static void hog_sleep(uint32_t n_wakes_seen) {
    int64_t threshold_ns = XTC_LOAD(&xtc__hog_threshold_ns, RELAXED);
    int64_t step_ns = threshold_ns / HOG_STEPS_PER_THRESHOLD + HOG_STEP_MIN_NS;
    bool is_timing = hog_clock_is_needed(threshold_ns);
    int64_t start_ns = xtc__real_seam.clock_mono();
    int64_t slept_ns;

    if (!is_timing || step_ns > XTC__BACKGROUND_CHECK_NS) {
        step_ns = XTC__BACKGROUND_CHECK_NS;
    }
    xtc__futex_wait(&hog_n_wakes, n_wakes_seen, start_ns + step_ns);
    slept_ns = xtc__real_seam.clock_mono() - start_ns;
    if (is_timing && slept_ns <= step_ns + HOG_LATE_NS) {
        (void)XTC_FETCH_ADD(&hog_running_ns, slept_ns, RELAXED);
    }
}

static void *hog_reporter_main(void *unused) {
    int64_t next_check_ns = 0;

    xtc__background_enter("xtc-hogs");
    xtc__os_wake_promptly();
    for (;;) {
        uint32_t n_wakes_seen = XTC_LOAD(&hog_n_wakes, ACQUIRE);
        int64_t now_ns = xtc__real_seam.clock_mono();
        bool is_alone = false;
        bool wanted;

        if (now_ns >= next_check_ns) {
            is_alone = xtc__background_is_alone();
            next_check_ns = now_ns + XTC__BACKGROUND_CHECK_NS;
        }
        for (struct hog_record *record = hog_records; record < hog_records + HOG_RECORDS;
             record++) {
            if (XTC_LOAD(&record->state, ACQUIRE) == HOG_READY) {
                hog_report(record);
                XTC_STORE(&record->state, HOG_FREE, RELEASE);
            }
        }
        (void)pthread_mutex_lock(&hog_mutex);
        wanted = XTC_LOAD(&xtc__hog_threshold_ns, RELAXED) != 0 && !is_alone;
        hog_has_reporter = wanted;
        (void)pthread_mutex_unlock(&hog_mutex);
        if (!wanted) {
            xtc__background_leave();
            return unused;
        }
        hog_sleep(n_wakes_seen);
    }
}

static int hog_start_reporter(void) {
    pthread_t thread;
    int errnum = xtc__thread_start(&thread, hog_reporter_main, NULL);

    if (errnum == 0) {
        (void)pthread_detach(thread);
        hog_has_reporter = true;
    }
    return errnum;
}

static void hog_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&hog_mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        XTC_STORE(&xtc__hog_threshold_ns, 0, RELAXED);
        hog_has_reporter = false;
        for (int i = 0; i < HOG_RECORDS; i++) {
            hog_records[i].state = HOG_FREE;
        }
    }
    (void)pthread_mutex_unlock(&hog_mutex);
}

int xtc_preempt_set_hog_threshold(int64_t threshold_ns) {
    int errnum = 0;

    if (threshold_ns < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the threshold is negative");
    }
    if (threshold_ns != 0) {
        xtc__note_nondeterminism("a real clock, in xtc_preempt_set_hog_threshold");
        if (xtc__tick_check_system(__func__) != XTC_OK) {
            return XTC_E_NOSYS;
        }
    }
    xtc__fork_register(XTC__FORK_HOGS, hog_fork);
    (void)pthread_mutex_lock(&hog_mutex);
    if (threshold_ns != 0 && !hog_has_reporter) {
        errnum = hog_start_reporter();
    }
    if (errnum == 0) {
        XTC_STORE(&xtc__hog_threshold_ns, threshold_ns, RELAXED);
    }
    (void)pthread_mutex_unlock(&hog_mutex);
    if (errnum != 0) {
        return xtc__fail_now(XTC_E_RESOURCE, errnum, __func__, "cannot start the reporting thread");
    }
    hog_wake_reporter();
    xtc__tick_follow(XTC_THREAD(loop));
    return XTC_OK;
}
