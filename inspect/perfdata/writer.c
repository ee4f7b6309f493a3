/*
 * Opens and closes a perf.data file, and writes what surrounds the records: the header, the event
 * and the features.
 */
#include "inspect/perfdata/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    PD_HEADER_BYTES = 104,
    PD_ATTR_BYTES = 128, /* perf 6.1 refuses the later, longer forms */
    PD_SECTION_BYTES = 16,
    PD_ID_OFFSET = PD_HEADER_BYTES,
    PD_ATTR_OFFSET = PD_ID_OFFSET + 8,
    PD_DATA_OFFSET = PD_ATTR_OFFSET + PD_ATTR_BYTES + PD_SECTION_BYTES,
    PD_EVENT_ID = 1,
    PD_TEXT_UNIT = 64,
    PD_BUILD_ID_FIXED_BYTES = 36,
    PD_MISC_BUILD_ID_SIZE = 1 << 15,
    /* IP, TID, TIME, CALLCHAIN, CPU and PERIOD. */
    PD_SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x80 | 0x100,
    PD_FLAGS_MMAP2_AND_COMM = 1 << 8 | 1 << 9 | 1 << 23,
    /* Without this flag, perf warns if the file has no mapping for the kernel. */
    PD_FLAG_NO_KERNEL = 1 << 5,
    PD_FLAG_FREQUENCY = 1 << 10,
};

/* The features that are written, in the order of their bits. */
enum {
    PD_BUILD_IDS,
    PD_HOSTNAME,
    PD_RELEASE,
    PD_ARCH,
    PD_CPUS,
    PD_COMMAND,
    PD_EVENTS,
    PD_FEATURES
};
#define PD_FEATURE_BITS (1U << 2 | 1U << 3 | 1U << 4 | 1U << 6 | 1U << 7 | 1U << 11 | 1U << 12)

/* Every feature except the build ids fits in this many bytes. */
enum { PD_FEATURE_BYTES_MAX = 1024 };

int xtc__pd_result(int errnum) {
    if (errnum == 0) {
        return XTC_OK;
    }
    errno = errnum;
    switch (errnum) {
    case EINVAL:
        return XTC_E_INVAL;
    case ENOMEM:
        return XTC_E_NOMEM;
    case ENAMETOOLONG:
        return XTC_E_RANGE;
    default:
        return XTC_E_IO;
    }
}

static void pd_keep_name(char *out, const char *name) {
    size_t length = xtc__pd_name_length(name);

    (void)xtc__pd_put_text((uint8_t *)out, name, length, length + 1);
}

static void pd_name_event(xtc_perfdata_t *writer) {
    static const char *const names[][4] = {
        {"cycles", "instructions", "cache-references", "cache-misses"},
        {"cpu-clock", "task-clock", "page-faults", "context-switches"},
    };
    const xtc_perfdata_event_t *event = &writer->event;

    if (event->type < 2 && event->config < 4) {
        pd_keep_name(writer->event_name, names[event->type][event->config]);
    } else {
        (void)snprintf(writer->event_name, sizeof writer->event_name, "event-%" PRIu32 "-%#" PRIx64,
                       event->type, event->config);
    }
}

static uint8_t *pd_put_attr(uint8_t *at, const xtc_perfdata_t *writer) {
    const xtc_perfdata_event_t *event = &writer->event;
    uint8_t *end = (uint8_t *)memset(at, 0, PD_ATTR_BYTES) + PD_ATTR_BYTES;

    at = xtc__pd_put(at, event->type, 4);
    at = xtc__pd_put(at, PD_ATTR_BYTES, 4);
    at = xtc__pd_put(at, event->config, 8);
    at = xtc__pd_put(at, event->sample_period, 8);
    at = xtc__pd_put(at, PD_SAMPLE_TYPE, 8);
    at = xtc__pd_put(at, 0, 8); /* the read format */
    (void)xtc__pd_put(at,
                      PD_FLAGS_MMAP2_AND_COMM | (writer->has_kernel ? 0 : PD_FLAG_NO_KERNEL) |
                          (event->frequency ? PD_FLAG_FREQUENCY : 0),
                      8);
    return end;
}

static uint8_t *pd_put_section(uint8_t *at, uint64_t offset, uint64_t bytes) {
    return xtc__pd_put(xtc__pd_put(at, offset, 8), bytes, 8);
}

static void pd_keep_meta(xtc_perfdata_t *writer, xtc_perfdata_meta_t meta) {
    long n_cpus = sysconf(_SC_NPROCESSORS_CONF);
    struct utsname system;

    if (uname(&system) < 0) {
        system.nodename[0] = system.release[0] = '\0';
    }
    pd_keep_name(writer->hostname, meta.hostname != NULL ? meta.hostname : system.nodename);
    pd_keep_name(writer->os_release, meta.os_release != NULL ? meta.os_release : system.release);
    writer->num_cpus = meta.num_cpus != 0 ? meta.num_cpus : n_cpus > 0 ? (uint32_t)n_cpus : 1;
}

xtc_perfdata_t *xtc__pd_open_into(int fd, const xtc_perfdata_event_t *event,
                                  const xtc_perfdata_meta_t *meta) {
    xtc_perfdata_t *writer = calloc(1, sizeof *writer);

    if (writer != NULL) {
        writer->file.fd = fd;
        writer->event = *event;
        pd_name_event(writer);
        pd_keep_meta(writer, meta != NULL ? *meta : (xtc_perfdata_meta_t){0});
        (void)xtc__pd_file_append(&writer->file, PD_DATA_OFFSET);
    }
    return writer;
}

int xtc_perfdata_open(const char *path, const xtc_perfdata_event_t *event,
                      const xtc_perfdata_meta_t *meta, xtc_perfdata_t **out) {
    xtc_perfdata_t *writer;
    int errnum;

    if (out != NULL) {
        *out = NULL;
    }
    if (path == NULL || event == NULL || out == NULL) {
        return xtc__pd_result(EINVAL);
    }
    if ((writer = xtc__pd_open_into(-1, event, meta)) == NULL) {
        return xtc__pd_result(ENOMEM);
    }
    if ((errnum = xtc__pd_draft_locate(&writer->draft, path)) != 0 ||
        (errnum = xtc__pd_draft_make(&writer->draft, &writer->file.fd)) != 0) {
        xtc__pd_draft_release(&writer->draft);
        free(writer);
        return xtc__pd_result(errnum);
    }
    *out = writer;
    return XTC_OK;
}

void xtc_perfdata_set_event_name(xtc_perfdata_t *writer, const char *name) {
    if (xtc__pd_accepts(writer, name)) {
        pd_keep_name(writer->event_name, name);
    }
}

void xtc_perfdata_add_build_id(xtc_perfdata_t *writer, const xtc_perfdata_build_id_t *id) {
    size_t length, bytes, id_bytes;
    uint16_t misc;
    uint8_t *at;

    if (!xtc__pd_accepts(writer, id) ||
        !xtc__pd_accepts_module(writer, id->filename, id->build_id_size)) {
        return;
    }
    length = strlen(id->filename);
    bytes = PD_BUILD_ID_FIXED_BYTES + xtc__pd_padded(length, PD_TEXT_UNIT);
    if (bytes > writer->build_ids_cap - writer->build_ids_bytes) {
        size_t cap = 2 * (writer->build_ids_bytes + bytes);

        if ((at = realloc(writer->build_ids, cap)) == NULL) {
            xtc__pd_file_fail(&writer->file, ENOMEM);
            return;
        }
        writer->build_ids = at;
        writer->build_ids_cap = cap;
    }
    id_bytes = id->build_id_size != 0 ? id->build_id_size : XTC__PD_BUILD_ID_BYTES;
    misc = strncmp(id->filename, "[kernel.", 8) == 0 ? XTC__PD_KERNEL : XTC__PD_USER;
    at = xtc__pd_put_head(writer->build_ids + writer->build_ids_bytes, 0,
                          misc | PD_MISC_BUILD_ID_SIZE, bytes);
    /* The pid must be -1, because perf takes any other for that of a virtual machine. */
    at = xtc__pd_put(at, UINT32_MAX, 4);
    at = xtc__pd_put_text(at, id->build_id, id_bytes, XTC__PD_BUILD_ID_BYTES);
    at = xtc__pd_put(at, id_bytes, 4);
    (void)xtc__pd_put_text(at, id->filename, length, bytes - PD_BUILD_ID_FIXED_BYTES);
    writer->build_ids_bytes += bytes;
}

static uint8_t *pd_put_string(uint8_t *at, const char *text) {
    size_t length = xtc__pd_name_length(text);
    size_t padded = xtc__pd_padded(length, PD_TEXT_UNIT);

    return xtc__pd_put_text(xtc__pd_put(at, padded, 4), text, length, padded);
}

static uint8_t *pd_put_feature(uint8_t *at, const xtc_perfdata_t *writer, int feature) {
    struct utsname system;

    switch (feature) {
    case PD_HOSTNAME:
        return pd_put_string(at, writer->hostname);
    case PD_RELEASE:
        return pd_put_string(at, writer->os_release);
    case PD_ARCH:
        return pd_put_string(at, uname(&system) >= 0 ? system.machine : "");
    case PD_CPUS: /* CPUs available, then CPUs online */
        return xtc__pd_put(xtc__pd_put(at, writer->num_cpus, 4), writer->num_cpus, 4);
    /* The program's real command line is left out, because it may contain secrets. */
    case PD_COMMAND:
        return pd_put_string(xtc__pd_put(at, 1, 4), "libxtc");
    default:
        at = pd_put_attr(xtc__pd_put(xtc__pd_put(at, 1, 4), PD_ATTR_BYTES, 4), writer);
        return xtc__pd_put(pd_put_string(xtc__pd_put(at, 1, 4), writer->event_name), PD_EVENT_ID,
                           8);
    }
}

static void pd_append_features(xtc_perfdata_t *writer) {
    struct xtc__pd_file *file = &writer->file;
    uint8_t *index = xtc__pd_file_append(file, (size_t)PD_FEATURES * PD_SECTION_BYTES);
    uint64_t offset = xtc__pd_file_size(file);
    uint8_t payload[PD_FEATURE_BYTES_MAX];

    for (int feature = 0; feature < PD_FEATURES; feature++) {
        size_t bytes = feature == PD_BUILD_IDS
                           ? writer->build_ids_bytes
                           : (size_t)(pd_put_feature(payload, writer, feature) - payload);

        index = pd_put_section(index, offset, bytes);
        offset += bytes;
    }
    xtc__pd_file_add(file, writer->build_ids, writer->build_ids_bytes);
    for (int feature = PD_BUILD_IDS + 1; feature < PD_FEATURES; feature++) {
        xtc__pd_file_add(file, payload,
                         (size_t)(pd_put_feature(payload, writer, feature) - payload));
    }
}

int xtc_perfdata_close(xtc_perfdata_t *writer) {
    uint8_t header[PD_DATA_OFFSET] = "PERFILE2";
    uint8_t *at = header + 8;
    int errnum;

    if (writer == NULL) {
        return xtc__pd_result(EINVAL);
    }
    if (xtc__pd_file_size(&writer->file) == PD_DATA_OFFSET) {
        /* perf takes an empty data section as the sign of an unfinished file. */
        xtc_perfdata_add_finished_round(writer);
    }
    at = xtc__pd_put(at, PD_HEADER_BYTES, 8);
    at = xtc__pd_put(at, PD_ATTR_BYTES + PD_SECTION_BYTES, 8);
    at = pd_put_section(at, PD_ATTR_OFFSET, PD_ATTR_BYTES + PD_SECTION_BYTES);
    at = pd_put_section(at, PD_DATA_OFFSET, xtc__pd_file_size(&writer->file) - PD_DATA_OFFSET);
    at = pd_put_section(at, 0, 0); /* event types, which no reader uses */
    (void)xtc__pd_put(at, PD_FEATURE_BITS, 8);
    at = pd_put_attr(xtc__pd_put(header + PD_ID_OFFSET, PD_EVENT_ID, 8), writer);
    (void)pd_put_section(at, PD_ID_OFFSET, 8);
    pd_append_features(writer);
    xtc__pd_file_overwrite(&writer->file, 0, header, sizeof header);
    errnum = writer->file.errnum;
    if (writer->draft.name != NULL) {
        errnum = xtc__pd_draft_finish(&writer->draft, writer->file.fd, errnum);
        xtc__pd_draft_release(&writer->draft);
    }
    free(writer->build_ids);
    free(writer);
    return xtc__pd_result(errnum);
}

void xtc_perfdata_discard(xtc_perfdata_t *writer) {
    int saved_errno = errno;

    if (writer != NULL) {
        xtc__pd_file_fail(&writer->file, ECANCELED);
        (void)xtc_perfdata_close(writer);
    }
    errno = saved_errno;
}
