/*
 * The internals of the perf.data writer. The file's layout is described in
 * tools/perf/Documentation/perf.data-file-format.txt in the Linux tree:
 *
 *     header | event id | event attributes | records | feature index | features
 *
 * Everything before the records is written last, and is zeros until then.
 */
#ifndef XTC_INSPECT_PERFDATA_WRITER_H
#define XTC_INSPECT_PERFDATA_WRITER_H

#include <string.h>
#include <xtc_perfdata.h>

#include "inspect/perfdata/draft.h"
#include "inspect/perfdata/file.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Values for the `misc` field of a record. */
enum { XTC__PD_KERNEL = 1, XTC__PD_USER = 2 };

enum { XTC__PD_BUILD_ID_BYTES = 20 };

struct xtc_perfdata {
    xtc_perfdata_event_t event;
    uint32_t num_cpus;
    bool has_kernel; /* a mapping or a sample is in the kernel */
    char hostname[XTC_PERFDATA_NAME_MAX + 1];
    char os_release[XTC_PERFDATA_NAME_MAX + 1];
    char event_name[XTC_PERFDATA_NAME_MAX + 1];
    uint8_t *build_ids; /* the build id section, ready to be written */
    size_t build_ids_bytes, build_ids_cap;
    /* Not used, and its `name` is NULL, if the caller supplied the file. */
    struct xtc__pd_draft draft;
    struct xtc__pd_file file;
};

/*
 * Makes a writer for an empty file that the caller has opened, and that the caller must close.
 * Returns NULL if memory runs out.
 */
xtc_perfdata_t *xtc__pd_open_into(int fd, const xtc_perfdata_event_t *event,
                                  const xtc_perfdata_meta_t *meta);

/*
 * Stores the low `bytes` bytes of `value` at `at`, least significant first. Like the other
 * xtc__pd_put functions, it returns the address after what it has stored.
 */
static inline uint8_t *xtc__pd_put(uint8_t *at, uint64_t value, size_t bytes) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return (uint8_t *)memcpy(at, &value, bytes) + bytes;
}

static inline uint8_t *xtc__pd_put_head(uint8_t *at, uint32_t type, uint16_t misc, size_t bytes) {
    return xtc__pd_put(at, type | (uint64_t)misc << 32 | (uint64_t)bytes << 48, 8);
}

/* Stores `length` bytes of `text`, padded with zeros to a total of `bytes`. */
static inline uint8_t *xtc__pd_put_text(uint8_t *at, const void *text, size_t length,
                                        size_t bytes) {
    memcpy(at, text, length);
    memset(at + length, 0, bytes - length);
    return at + bytes;
}

/* The size of a text of `length` bytes and its NUL, rounded up to a multiple of `unit`. */
static inline size_t xtc__pd_padded(size_t length, size_t unit) {
    return (length / unit + 1) * unit;
}

/* How much of a name is kept: at most XTC_PERFDATA_NAME_MAX bytes, in whole UTF-8 characters. */
size_t xtc__pd_name_length(const char *name);

/*
 * Whether a record may be added: `writer` and `argument` are not NULL, and nothing has failed. A
 * NULL `argument` makes EINVAL the writer's error.
 */
bool xtc__pd_accepts(xtc_perfdata_t *writer, const void *argument);

/* Like xtc__pd_accepts(), but checks a record's file name and the size of its build id. */
bool xtc__pd_accepts_module(xtc_perfdata_t *writer, const char *filename, uint8_t build_id_size);

/* Returns XTC_OK for 0. Otherwise it sets errno, and returns the matching XTC_E_ code. */
int xtc__pd_result(int errnum);

/* Like xtc_perfdata_add_kernel_mmap(), but reads the given file in place of /proc/kallsyms. */
int xtc__pd_add_kernel_from(xtc_perfdata_t *writer, const char *kallsyms_path);

#ifdef __cplusplus
}
#endif

#endif
