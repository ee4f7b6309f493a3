#include "inspect/prof/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xtc_perfdata.h>

#include "inspect/perfdata/writer.h"
#include "inspect/prof/unwind.h"
#include "platforms/os/os.h"
#include "platforms/unwind/modules.h"
#include "xtc/base/report.h"
#include "xtc/base/text.h"
#include "xtc/mem/cache.h"

enum {
    /* Tasks appear as threads, with made-up ids that are above any that Linux gives a real one. */
    OUTPUT_FIRST_TID = 4194305,
    /*
     * perf needs about a kilobyte for each thread. So beyond OUTPUT_OWN_THREADS, new tasks with the
     * same name share a thread. Beyond OUTPUT_THREADS_MAX, all new names share one.
     */
    OUTPUT_OWN_THREADS = 49152,
    OUTPUT_THREADS_MAX = 57344,
    OUTPUT_TABLE_BITS = 16,
    /*
     * How many mappings are remembered from the latest listing. Older listings are forgotten, so a
     * library that is opened again is announced again: another may have had its addresses between.
     */
    OUTPUT_MAPPINGS_REMEMBERED = 1024,
    OUTPUT_SOFTWARE_EVENT = 1,
};

/*
 * The `who` of a shared thread is the hash of its name with these bits set. No task's token has
 * both of them.
 */
#define OUTPUT_SHARED (XTC__WHO_THREAD | UINT64_C(1) << 62)

struct output_thread {
    uint64_t who; /* 0 if the entry is free */
    uint32_t tid;
    uint32_t name_hash;
};

/* A set of mappings, each identified by a hash of its address, inode and path. */
struct output_mappings {
    size_t count;
    struct output_mapping {
        uint64_t key;
        uintptr_t start, end;
    } all[OUTPUT_MAPPINGS_REMEMBERED];
};

struct xtc__output {
    xtc_perfdata_t *writer;
    uint32_t pid;
    uint32_t n_threads;
    /* The latest time in the finished rounds. Readers require that no new sample is older. */
    int64_t earliest_ns;
    int64_t latest_ns;
    bool has_samples; /* in the current round */
    bool has_complained;
    uint64_t modules_version;
    /*
     * The mappings of the previous listing, which the reader has been told of, and of the current
     * one.
     */
    struct output_mappings known, found;
    struct xtc__unwind_cache rules;
    struct output_thread threads[1 << OUTPUT_TABLE_BITS];
};

/* FNV-1a. */
static uint64_t output_hash(uint64_t seed, const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325) ^ seed;

    for (; *text != '\0'; text++) {
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    }
    return hash;
}

static void output_name(struct xtc__output *output, uint32_t tid, const char *name) {
    char shown[XTC_PERFDATA_NAME_MAX + 1];

    (void)xtc__text_escape(shown, sizeof shown, name);
    xtc_perfdata_add_comm(output->writer, &(xtc_perfdata_comm_t){output->pid, tid, shown});
}

static void output_add_mapping(const struct xtc__code_mapping *mapping, void *user) {
    struct xtc__output *output = user;
    uint64_t key = output_hash(mapping->start ^ mapping->inode << 44, mapping->path);
    xtc_perfdata_build_id_t id = {-1, {0}, mapping->build_id_size, mapping->path};

    if (output->found.count < OUTPUT_MAPPINGS_REMEMBERED) {
        output->found.all[output->found.count++] =
            (struct output_mapping){key, mapping->start, mapping->end};
    }
    for (size_t i = 0; i < output->known.count; i++) {
        const struct output_mapping *known = &output->known.all[i];

        /*
         * A path from the dynamic loader must not replace one from /proc, which is more reliable.
         */
        if (known->key == key || (mapping->is_from_loader && known->start == mapping->start &&
                                  known->end == mapping->end)) {
            return;
        }
    }
    if (strlen(mapping->path) > XTC_PERFDATA_PATH_MAX) {
        return;
    }
    xtc_perfdata_add_mmap2(output->writer,
                           &(xtc_perfdata_mmap2_t){.pid = output->pid,
                                                   .tid = output->pid,
                                                   .addr = mapping->start,
                                                   .len = mapping->end - mapping->start,
                                                   .pgoff = mapping->offset,
                                                   .prot = PROT_READ | PROT_EXEC,
                                                   .flags = MAP_PRIVATE,
                                                   .filename = mapping->path});
    /*
     * The vDSO gets no build id. Without one, perf reads its own vDSO; with one, it would search
     * only its cache.
     */
    if (mapping->build_id_size != 0 && mapping->path[0] == '/') {
        memcpy(id.build_id, mapping->build_id, sizeof id.build_id);
        xtc_perfdata_add_build_id(output->writer, &id);
    }
}

/* Adds records for any code that has been mapped since the last call. Returns 0 or an errno. */
static int output_list_code(struct xtc__output *output) {
    uint64_t version = xtc__modules_version();
    int errnum;

    if (version == output->modules_version) {
        return 0;
    }
    memset(&output->rules, 0, sizeof output->rules);
    output->found.count = 0;
    errnum = xtc__modules_each(output_add_mapping, output);
    if (errnum == 0) {
        output->known = output->found;
        output->modules_version = version;
    }
    return errnum;
}

int xtc__output_open(const char *call, const xtc_prof_opts_t *opts, int fd,
                     struct xtc__output **out) {
    static const char *const names[] = {[XTC_PROF_CPU] = "cpu-clock",
                                        [XTC_PROF_PARKED] = "parked-clock",
                                        [XTC_PROF_WALL] = "wall-clock"};
    xtc_perfdata_event_t event = {.type = OUTPUT_SOFTWARE_EVENT,
                                  .sample_period = (uint64_t)(XTC_SEC / opts->hz)};
    struct xtc__output *output = calloc(1, sizeof *output);

    if (output == NULL || (output->writer = xtc__pd_open_into(fd, &event, NULL)) == NULL) {
        free(output);
        return xtc__mem_fail(call, sizeof *output, ENOMEM);
    }
    output->pid = (uint32_t)getpid();
    xtc_perfdata_set_event_name(output->writer, names[opts->mode]);
    output_name(output, output->pid, xtc__program_name());
    /* This is done at once, because a later chroot() may hide /proc. */
    (void)output_list_code(output);
    *out = output;
    return XTC_OK;
}

void xtc__output_begin_round(struct xtc__output *output) {
    int errnum = output_list_code(output);

    if (errnum != 0 && !output->has_complained) {
        output->has_complained = true;
        xtc__report("the profile may lack symbols, as the program's mappings cannot be read: %s",
                    strerror(errnum));
    }
}

/* Returns the table's entry for `who`, or the free entry where it belongs. */
static struct output_thread *output_find(struct xtc__output *output, uint64_t who) {
    size_t slot = who * UINT64_C(0x9e3779b97f4a7c15) >> (64 - OUTPUT_TABLE_BITS);

    while (output->threads[slot].who != 0 && output->threads[slot].who != who) {
        slot = (slot + 1) % (1 << OUTPUT_TABLE_BITS);
    }
    return &output->threads[slot];
}

static uint32_t output_tid(struct xtc__output *output, uint64_t who, const char *name) {
    struct output_thread *thread = output_find(output, who);
    uint64_t hash;

    if (name[0] == '\0' && thread->who != 0) {
        return thread->tid;
    }
    name = name[0] != '\0' ? name : "process";
    if (thread->who == 0 && output->n_threads >= OUTPUT_OWN_THREADS) {
        thread = output_find(output, who = OUTPUT_SHARED | output_hash(0, name));
    }
    if (thread->who == 0 && output->n_threads >= OUTPUT_THREADS_MAX) {
        thread = output_find(output, who = OUTPUT_SHARED);
        name = "others";
    }
    hash = output_hash(0, name);
    if (thread->who == 0) {
        *thread =
            (struct output_thread){who, OUTPUT_FIRST_TID + output->n_threads++, ~(uint32_t)hash};
    }
    if (thread->name_hash != (uint32_t)hash) {
        thread->name_hash = (uint32_t)hash;
        output_name(output, thread->tid, name);
    }
    return thread->tid;
}

void xtc__output_find_fp(struct xtc__output *output, struct xtc__capture *capture) {
    xtc__unwind_find_fp(&output->rules, capture);
}

static void output_add_sample(struct xtc__output *output, const struct xtc__capture *capture) {
    uint64_t chain[XTC__CAPTURE_FRAMES_MAX];
    size_t n_frames = xtc__unwind(&output->rules, capture, chain);
    int64_t time_ns =
        capture->time_ns > output->earliest_ns ? capture->time_ns : output->earliest_ns;
    xtc_perfdata_sample_t sample = {.ip = chain[0],
                                    .pid = output->pid,
                                    .tid = output_tid(output, capture->who, capture->name),
                                    .cpu = capture->cpu,
                                    .period = (uint64_t)capture->period_ns,
                                    .user_ips = chain,
                                    .n_user_ips = n_frames};

    /*
     * Some readers count samples and ignore their periods, so each copy is written separately. Some
     * drop a sample whose time they have seen, so each copy is a nanosecond later.
     */
    for (uint32_t i = 0; i < capture->n_copies; i++) {
        sample.time = (uint64_t)++time_ns;
        xtc_perfdata_add_sample(output->writer, &sample);
    }
    output->latest_ns = time_ns > output->latest_ns ? time_ns : output->latest_ns;
    output->has_samples = true;
}

void xtc__output_add(struct xtc__output *output, const struct xtc__capture *capture) {
    if (XTC_PEEK(&xtc__capture_span) == 0 || capture->is_in_span) {
        output_add_sample(output, capture);
    }
}

void xtc__output_add_lost(struct xtc__output *output, uint64_t n_samples) {
    xtc_perfdata_add_lost(output->writer, n_samples);
}

void xtc__output_end_round(struct xtc__output *output) {
    if (output->has_samples) {
        xtc_perfdata_add_finished_round(output->writer);
        output->earliest_ns = output->latest_ns;
        output->has_samples = false;
    }
}

int xtc__output_close(struct xtc__output *output) {
    int errnum = xtc_perfdata_close(output->writer) == XTC_OK ? 0 : errno;

    free(output);
    return errnum;
}

void xtc__output_discard(struct xtc__output *output) {
    xtc_perfdata_discard(output->writer);
    free(output);
}
