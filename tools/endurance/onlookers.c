#include "tools/endurance/onlookers.h"

#include <pthread.h>
#include <unistd.h>

#include "tools/endurance/actor.h"

enum { RECORDED_EVENTS = 4096, PROFILE_HZ = 499, LOOKS_PER_PROFILE = 100 };

static atomic_bool is_over, has_stopped;
static pthread_t inspector, watchdog;

static int check_info(const xtc_proc_info_t *info, void *unused) {
    (void)unused;
    EXPECT(info->pid != XTC_PID_NONE && info->mbox_len <= info->mbox_recv_total);
    return 0;
}

static int check_detail(const xtc_proc_detail_t *detail, void *unused) {
    EXPECT(detail->n_blockers >= 0 && detail->n_blockers <= XTC_BLOCKERS_MAX);
    return check_info(&detail->info, unused);
}

static int check_loop(const xtc_loop_detail_t *loop, void *unused) {
    (void)unused;
    EXPECT(loop->n_ready >= 0 && loop->n_parked >= 0);
    return 0;
}

static int check_event(const xtc_tail_event_t *event, void *latest_ns) {
    EXPECT(event->time_ns >= *(int64_t *)latest_ns);
    *(int64_t *)latest_ns = event->time_ns;
    return 0;
}

static void look_once(uint64_t *random) {
    uintptr_t frames[XTC_STACK_FRAMES_MAX];
    int n_frames =
        xtc_proc_stack(atomic_load(&any_actor(random)->pid), frames, XTC_STACK_FRAMES_MAX);

    EXPECT(n_frames >= 0 || n_frames == XTC_E_NOTFOUND || n_frames == XTC_E_AGAIN);
    EXPECT(xtc_inspect_procs(check_info, NULL) >= 0);
    EXPECT(xtc_inspect_proc_details(check_detail, NULL) >= 0);
    EXPECT(xtc_inspect_loop_details(check_loop, NULL) == settings.n_loops);
}

static void read_the_records(void) {
    int64_t latest_ns = 0;
    char *metrics;
    size_t size;

    EXPECT(xtc_tail_read(check_event, &latest_ns) >= 0);
    check(xtc_metrics_text(&metrics, &size));
    xtc_free(metrics);
}

/* One short profile follows another, so that the file stays small. */
static void *inspect(void *unused) {
    char path[RUN_PATH_BYTES];
    uint64_t random = settings.seed;
    unsigned long long last_kills_wave = 0;

    run_path(path, "perf.data");
    while (!atomic_load(&is_over)) {
        check(xtc_prof_start(
            &(xtc_prof_opts_t){.path = path, .hz = PROFILE_HZ, .mode = XTC_PROF_WALL}));
        for (int look = 0; look < LOOKS_PER_PROFILE && !atomic_load(&is_over); look++) {
            look_once(&random);
            /* More kills would in time release an actor that is stuck, and hide the hang. */
            if (atomic_load(&n_waves) != last_kills_wave) {
                last_kills_wave = atomic_load(&n_waves);
                step_kill(&(actor_t){.random = random + 1});
            }
            check(xtc_proc_sleep(5 * XTC_MS));
        }
        check(xtc_prof_stop());
        read_the_records();
    }
    (void)unlink(path);
    return unused;
}

static void *keep_watch(void *unused) {
    unsigned long long waves_seen = 0;
    int64_t seen_ns = xtc_clock_mono();

    while (!atomic_load(&has_stopped)) {
        (void)usleep(20000);
        if (atomic_load(&n_waves) != waves_seen) {
            waves_seen = atomic_load(&n_waves);
            seen_ns = xtc_clock_mono();
        } else if (xtc_clock_mono() - seen_ns > settings.patience_ns) {
            fail("it hangs: no wave has ended for %d s", (int)(settings.patience_ns / XTC_SEC));
        }
    }
    return unused;
}

void onlookers_start(void) {
    check(xtc_tail_set_capacity(RECORDED_EVENTS));
    (void)xtc_tail_enable(XTC_TAIL_ALL);
    check(xtc_inspect_watch_begin());
    EXPECT(pthread_create(&inspector, NULL, inspect, NULL) == 0);
    EXPECT(pthread_create(&watchdog, NULL, keep_watch, NULL) == 0);
}

void onlookers_stop(void) {
    atomic_store(&is_over, true);
    EXPECT(pthread_join(inspector, NULL) == 0);
    check(xtc_inspect_watch_end());
    atomic_store(&has_stopped, true);
    EXPECT(pthread_join(watchdog, NULL) == 0);
}
