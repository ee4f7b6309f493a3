/*
 * Writes perf.data files, which perf, hotspot and samply read. It needs nothing else of libxtc, so
 * it reports through errno and not through xtc_last_error(). A writer is for one thread at a time.
 *
 * The add calls append, and return nothing. The first error is latched, later adds do nothing, and
 * xtc_perfdata_close() returns it. The file is little-endian on every host, and private to its
 * owner. It takes its path only once it is complete, so a failure leaves what was there; a crash
 * also leaves a draft, .perfdata-PID-N.part, which no reader accepts.
 *
 * The errors are XTC_E_INVAL (EINVAL) for a NULL argument or text, or a build id of over 20 bytes;
 * XTC_E_RANGE (ENAMETOOLONG); XTC_E_NOMEM; and XTC_E_IO with the system's errno. As for any write,
 * a file-size limit raises SIGXFSZ first.
 */
#ifndef XTC_PERFDATA_H
#define XTC_PERFDATA_H

#include <stdbool.h>
#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A longer name is cut, between UTF-8 characters. So is a longer chain, at its outer end. */
#define XTC_PERFDATA_NAME_MAX 255
#define XTC_PERFDATA_FRAMES_MAX 8000

/* A longer file name is refused, since a part of it would name another file. */
#define XTC_PERFDATA_PATH_MAX 4095

typedef struct xtc_perfdata xtc_perfdata_t;

/* `type` and `config` are those of perf_event_open(2): 1 and 0 are the software CPU clock. */
typedef struct xtc_perfdata_event {
    uint32_t type;
    uint64_t config, sample_period;
    bool frequency; /* `sample_period` is in hertz */
} xtc_perfdata_event_t;

/* NULL and 0 are this machine's values. */
typedef struct xtc_perfdata_meta {
    const char *hostname, *os_release;
    uint32_t num_cpus;
} xtc_perfdata_meta_t;

typedef struct xtc_perfdata_comm {
    uint32_t pid, tid;
    const char *comm;
} xtc_perfdata_comm_t;

typedef struct xtc_perfdata_build_id {
    int32_t
        pid; /* the entry holds for every pid, as perf needs; "[kernel.kallsyms]" is the kernel */
    uint8_t build_id[20], build_id_size; /* a size of 0 is 20 */
    const char *filename;
} xtc_perfdata_build_id_t;

typedef struct xtc_perfdata_mmap2 {
    uint32_t pid, tid; /* a pid of UINT32_MAX is the kernel */
    uint64_t addr, len, pgoff;
    bool has_build_id;
    uint8_t build_id_size, build_id[20];
    uint32_t prot, flags;
    const char *filename;
} xtc_perfdata_mmap2_t;

/* Both chains start with the leaf. `time` is in nanoseconds. */
typedef struct xtc_perfdata_sample {
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu;
    uint64_t period;
    const uint64_t *user_ips;
    size_t n_user_ips;
    const uint64_t *kernel_ips;
    size_t n_kernel_ips;
} xtc_perfdata_sample_t;

/* `meta` may be NULL. A link to a file is followed. XTC_E_INVAL if `path` is a device, a pipe or a
 * socket. */
XTC_API int xtc_perfdata_open(const char *path, const xtc_perfdata_event_t *event,
                              const xtc_perfdata_meta_t *meta, xtc_perfdata_t **out);

/* The name that readers show, in place of the one that follows from the type and config. */
XTC_API void xtc_perfdata_set_event_name(xtc_perfdata_t *writer, const char *name);

XTC_API void xtc_perfdata_add_comm(xtc_perfdata_t *writer, const xtc_perfdata_comm_t *comm);
XTC_API void xtc_perfdata_add_mmap2(xtc_perfdata_t *writer, const xtc_perfdata_mmap2_t *mmap2);
XTC_API void xtc_perfdata_add_sample(xtc_perfdata_t *writer, const xtc_perfdata_sample_t *sample);
XTC_API void xtc_perfdata_add_build_id(xtc_perfdata_t *writer, const xtc_perfdata_build_id_t *id);

/* Promises readers that no later sample is older than those of the round before this one. */
XTC_API void xtc_perfdata_add_finished_round(xtc_perfdata_t *writer);

/* Says that `n_samples` were taken and could not be kept. */
XTC_API void xtc_perfdata_add_lost(xtc_perfdata_t *writer, uint64_t n_samples);

/*
 * Maps the running kernel, or the whole of its range if /proc/kallsyms is restricted. Call it once,
 * before any sample with a kernel chain. Returns the latched error.
 */
XTC_API int xtc_perfdata_add_kernel_mmap(xtc_perfdata_t *writer);

/* Finishes the file and frees the writer. Returns the first error, with errno set. */
XTC_API int xtc_perfdata_close(xtc_perfdata_t *writer);

/* Frees the writer and leaves no file. NULL does nothing. */
XTC_API void xtc_perfdata_discard(xtc_perfdata_t *writer);

#ifdef __cplusplus
}
#endif

#endif
