/*
 * The layout is that of tools/perf/Documentation/perf.data-file-format.txt in the Linux tree:
 *
 *     header | event id | event attributes | records | feature index | features
 *
 * All before the records is written last, and is zeros until then.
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

/* The `misc` field of a record. */
enum { XTC__PD_KERNEL = 1, XTC__PD_USER = 2 };

enum { XTC__PD_BUILD_ID_BYTES = 20 };

struct xtc_perfdata {
    xtc_perfdata_event_t event;
    uint32_t num_cpus;
    bool has_kernel; /* a mapping or a sample of it */
    char hostname[XTC_PERFDATA_NAME_MAX + 1];
    char os_release[XTC_PERFDATA_NAME_MAX + 1];
    char event_name[XTC_PERFDATA_NAME_MAX + 1];
    uint8_t *build_ids; /* their section, as it will be written */
    size_t build_ids_bytes, build_ids_cap;
    struct xtc__pd_draft draft; /* its name is NULL if the file is the caller's */
    struct xtc__pd_file file;
};

/* A writer into an empty file of the caller's, which stays open. NULL without memory. */
xtc_perfdata_t *xtc__pd_open_into(int fd, const xtc_perfdata_event_t *event,
                                  const xtc_perfdata_meta_t *meta);

/* Each stores at `at`, least significant byte first, and returns what follows. */
static inline uint8_t *xtc__pd_put(uint8_t *at, uint64_t value, size_t bytes) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return (uint8_t *)memcpy(at, &value, bytes) + bytes;
}

static inline uint8_t *xtc__pd_put_head(uint8_t *at, uint32_t type, uint16_t misc, size_t bytes) {
    return xtc__pd_put(at, type | (uint64_t)misc << 32 | (uint64_t)bytes << 48, 8);
}

/* `length` bytes of `text`, and zeros up to `bytes`. */
static inline uint8_t *xtc__pd_put_text(uint8_t *at, const void *text, size_t length,
                                        size_t bytes) {
    memcpy(at, text, length);
    memset(at + length, 0, bytes - length);
    return at + bytes;
}

/* The room for a text and its NUL, in multiples of `unit`. */
static inline size_t xtc__pd_padded(size_t length, size_t unit) {
    return (length / unit + 1) * unit;
}

/* How much of a name is kept: at most XTC_PERFDATA_NAME_MAX bytes, in whole UTF-8 characters. */
size_t xtc__pd_name_length(const char *name);

/* Whether an add may go on. An `argument` that is NULL is latched as the error. */
bool xtc__pd_accepts(xtc_perfdata_t *writer, const void *argument);

/* The same for the file name and the build id's size of a record. */
bool xtc__pd_accepts_module(xtc_perfdata_t *writer, const char *filename, uint8_t build_id_size);

/* XTC_OK for 0. Otherwise it sets errno, and returns the XTC_E_ code for it. */
int xtc__pd_result(int errnum);

/* xtc_perfdata_add_kernel_mmap(), with the symbols of another file. */
int xtc__pd_add_kernel_from(xtc_perfdata_t *writer, const char *kallsyms_path);

#ifdef __cplusplus
}
#endif

#endif
