/*
 * Reporting a task that holds its loop.
 *
 * The signal handler on the hog's own thread notices that the turn has not changed, and copies its
 * name and stack into a record. Neither the loader nor the program's report function is safe
 * there, so a thread of ours makes the line. It sleeps until the doorbell rings.
 *
 * A record goes FREE, FILLING (by a handler), READY, and FREE again (by the reporter). A handler
 * that finds none free tries again at its next signal.
 */
#include <string.h>
#include <xtc_preempt.h>

#include "platforms/futex.h"
#include "xtc/base/background.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/sched/preempt.h"

enum { HOG_RECORDS = 8, HOG_FRAMES_MAX = 16 };
enum { HOG_FREE, HOG_FILLING, HOG_READY };

struct hog_record {
    int state; /* atomic; it guards the rest */
    int loop_index;
    int64_t held_ns;
    size_t n_frames;
    uintptr_t frames[HOG_FRAMES_MAX];
    char who[320];
};

int64_t xtc__hog_threshold_ns;

static pthread_mutex_t hog_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool hog_has_reporter; /* under the mutex, as are changes of the threshold */
static uint32_t hog_doorbell; /* atomic */
static struct hog_record hog_records[HOG_RECORDS];

static void hog_ring(void) {
    (void)XTC_FETCH_ADD(&hog_doorbell, 1, RELEASE);
    xtc__futex_wake(&hog_doorbell);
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
    } else { /* one that is exiting may be freeing its name */
        xtc__text_add(who, cap, task->exiting ? "exiting task " : "task ");
        xtc__text_add_number(who, cap, task->id);
    }
}

void xtc__hog_look(struct xtc__hog_watch *watch, struct xtc_loop *loop, const void *context) {
    int64_t threshold_ns = XTC_LOAD(&xtc__hog_threshold_ns, RELAXED);
    uint64_t turn = XTC_LOAD(&loop->tasks_run, RELAXED);
    const struct xtc__task *task = xtc__current();
    struct xtc__interrupted at;
    struct hog_record *record;
    int64_t now_ns;
    bool on_stack;

    if (threshold_ns == 0 || task == NULL) {
        return;
    }
    now_ns = xtc__real_seam.clock_mono();
    if (watch->task_id != task->id || watch->turn != turn) {
        *watch = (struct xtc__hog_watch){task->id, turn, now_ns, false};
    }
    record = !watch->reported && now_ns - watch->since_ns >= threshold_ns ? hog_claim() : NULL;
    if (record == NULL) {
        return;
    }
    watch->reported = true;
    at = xtc__interrupt_read(context);
    on_stack = task->fiber != NULL && xtc__stack_room(task, at.sp) != 0;
    record->n_frames = xtc__interrupt_walk(&at, on_stack ? (uintptr_t)task->fiber : 0,
                                           record->frames, HOG_FRAMES_MAX);
    record->loop_index = loop->index;
    record->held_ns = now_ns - watch->since_ns;
    hog_describe(task, record->who, sizeof record->who);
    XTC_STORE(&record->state, HOG_READY, RELEASE);
    hog_ring();
}

static void hog_report(const struct hog_record *record) {
    char where[24] = "its loop";
    char stack[900] = "";

    if (record->loop_index >= 0) {
        memcpy(where, "loop ", sizeof "loop ");
        xtc__text_add_number(where, sizeof where, (uint64_t)record->loop_index);
    }
    for (size_t i = 0; i < record->n_frames; i++) {
        char frame[128];

        /* A return address may be on the line after its call, or in the next function. */
        xtc__interrupt_name(record->frames[i] - (i != 0), frame, sizeof frame);
        xtc__text_add(stack, sizeof stack, i != 0 ? " < " : "");
        xtc__text_add(stack, sizeof stack, frame);
    }
    xtc__report("%s is hogging %s, for at least %" PRId64 " ms so far, at %s", record->who, where,
                record->held_ns / XTC_MS, stack);
}

static void *hog_reporter_main(void *unused) {
    xtc__background_enter("xtc-hogs");
    for (;;) {
        uint32_t rung = XTC_LOAD(&hog_doorbell, ACQUIRE);
        bool is_alone = xtc__background_is_alone();
        bool wanted;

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
        xtc__futex_wait(&hog_doorbell, rung,
                        xtc__real_seam.clock_mono() + XTC__BACKGROUND_CHECK_NS);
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
        memset(hog_records, 0, sizeof hog_records);
    }
    (void)pthread_mutex_unlock(&hog_mutex);
}

int xtc_preempt_set_hog_threshold(int64_t threshold_ns) {
    int errnum = 0;

    if (threshold_ns < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the threshold is negative");
    }
    if (threshold_ns != 0) {
        xtc__guard_real("a real clock, in xtc_preempt_set_hog_threshold");
        if (xtc__tick_check_system(__func__) != XTC_OK) {
            return XTC_E_NOSYS;
        }
    }
    xtc__fork_watch(XTC__FORK_HOGS, hog_fork);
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
    hog_ring();
    xtc__tick_follow(XTC_THREAD(loop));
    return XTC_OK;
}
