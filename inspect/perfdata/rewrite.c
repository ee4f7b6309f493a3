/*
 * Copies a profile that our own writer made (writer.h has the layout), changing the paths in its
 * mapping and build id records. That moves everything after them, so the header and the feature
 * index are corrected last.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "inspect/perfdata/copies.h"
#include "inspect/perfdata/writer.h"

/* The offsets of fields within the header, a mapping record and a build id record. */
enum {
    REWRITE_DATA_SECTION = 40,
    REWRITE_FEATURE_BITS = 72,
    REWRITE_MAPPING_ADDRESS = 16,
    REWRITE_MAPPING_PATH = 72,
    REWRITE_ID_BYTES = 12,
    REWRITE_ID_PATH = 36,
};

enum { REWRITE_MMAP2 = 10, REWRITE_BUILD_ID_FEATURE = 1 << 2, REWRITE_SECTION_BYTES = 16 };

struct pd_rewrite {
    const uint8_t *bytes;
    uint64_t size;
    const struct xtc__pd_copy *copies;
    struct xtc__pd_file out;
};

/* Whether the input contains that range, and nothing has failed. A bad range sets EINVAL. */
static bool rewrite_has(struct pd_rewrite *job, uint64_t at, uint64_t count) {
    if (at > job->size || count > job->size - at) {
        xtc__pd_file_fail(&job->out, EINVAL);
    }
    return job->out.errnum == 0;
}

static uint64_t rewrite_number(struct pd_rewrite *job, uint64_t at, size_t count) {
    uint64_t value = 0;

    for (size_t i = rewrite_has(job, at, count) ? count : 0; i-- > 0;) {
        value = value << 8 | job->bytes[at + i];
    }
    return value;
}

static void rewrite_pass(struct pd_rewrite *job, uint64_t at, uint64_t count) {
    if (rewrite_has(job, at, count)) {
        xtc__pd_file_add(&job->out, job->bytes + at, count);
    }
}

static bool rewrite_is_about(struct pd_rewrite *job, uint64_t at, bool is_build_id,
                             const xtc_perfdata_mmap2_t *mapping) {
    if (is_build_id) {
        return mapping->build_id_size != 0 &&
               memcmp(job->bytes + at + REWRITE_ID_BYTES, mapping->build_id,
                      mapping->build_id_size) == 0;
    }
    return rewrite_number(job, at, 4) == REWRITE_MMAP2 &&
           rewrite_number(job, at + REWRITE_MAPPING_ADDRESS, 8) == mapping->addr &&
           rewrite_number(job, at + REWRITE_MAPPING_ADDRESS + 8, 8) == mapping->len;
}

static void rewrite_record(struct pd_rewrite *job, uint64_t at, uint64_t size, bool is_build_id) {
    size_t path_at = is_build_id ? REWRITE_ID_PATH : REWRITE_MAPPING_PATH;
    const struct xtc__pd_copy *copy = size > path_at ? job->copies : NULL;
    size_t length, padded;
    uint8_t *record;

    while (copy != NULL && !rewrite_is_about(job, at, is_build_id, &copy->mapping)) {
        copy = copy->next;
    }
    if (copy == NULL) {
        rewrite_pass(job, at, size);
        return;
    }
    length = strlen(copy->path);
    padded = xtc__pd_padded(length, is_build_id ? 64 : 8);
    record = memcpy(xtc__pd_file_append(&job->out, path_at + padded), job->bytes + at, path_at);
    (void)xtc__pd_put(record + 6, path_at + padded, 2);
    (void)xtc__pd_put_text(record + path_at, copy->path, length, padded);
}

static void rewrite_records(struct pd_rewrite *job, uint64_t at, uint64_t count, bool are_ids) {
    for (uint64_t end = at + count, size; rewrite_has(job, at, end - at) && at < end; at += size) {
        size = rewrite_number(job, at + 6, 2);
        if (size < 8 || size > end - at) {
            xtc__pd_file_fail(&job->out, EINVAL);
            return;
        }
        rewrite_record(job, at, size, are_ids);
    }
}

/* Copies the feature index and the features. If there are build ids, they come first. */
static void rewrite_features(struct pd_rewrite *job, uint64_t index_at) {
    uint64_t bits = rewrite_number(job, REWRITE_FEATURE_BITS, 8);
    size_t index_bytes = (size_t)__builtin_popcountll(bits) * REWRITE_SECTION_BYTES;
    uint64_t new_index_at = xtc__pd_file_size(&job->out);
    uint8_t index[64 * REWRITE_SECTION_BYTES];

    rewrite_pass(job, index_at, index_bytes);
    for (size_t entry = 0; entry < index_bytes; entry += REWRITE_SECTION_BYTES) {
        uint64_t at = rewrite_number(job, index_at + entry, 8);
        uint64_t count = rewrite_number(job, index_at + entry + 8, 8);
        uint64_t new_at = xtc__pd_file_size(&job->out);

        if (entry == 0 && (bits & REWRITE_BUILD_ID_FEATURE) != 0) {
            rewrite_records(job, at, count, true);
        } else {
            rewrite_pass(job, at, count);
        }
        (void)xtc__pd_put(xtc__pd_put(index + entry, new_at, 8),
                          xtc__pd_file_size(&job->out) - new_at, 8);
    }
    xtc__pd_file_overwrite(&job->out, new_index_at, index, index_bytes);
}

static void rewrite_all(struct pd_rewrite *job) {
    uint64_t data_at = rewrite_number(job, REWRITE_DATA_SECTION, 8);
    uint64_t data_bytes = rewrite_number(job, REWRITE_DATA_SECTION + 8, 8);
    uint8_t new_data_bytes[8];

    rewrite_pass(job, 0, data_at);
    rewrite_records(job, data_at, data_bytes, false);
    (void)xtc__pd_put(new_data_bytes, xtc__pd_file_size(&job->out) - data_at, 8);
    rewrite_features(job, data_at + data_bytes);
    xtc__pd_file_overwrite(&job->out, REWRITE_DATA_SECTION + 8, new_data_bytes, 8);
}

int xtc__pd_rewrite(int from, int to, const struct xtc__pd_copy *copies) {
    struct pd_rewrite *job;
    struct stat file;
    void *bytes;
    int errnum = ENOMEM;

    if (fstat(from, &file) != 0 ||
        (bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, from, 0)) == MAP_FAILED) {
        return errno;
    }
    if ((job = calloc(1, sizeof *job)) != NULL) {
        job->bytes = bytes;
        job->size = (uint64_t)file.st_size;
        job->copies = copies;
        job->out.fd = to;
        rewrite_all(job);
        errnum = job->out.errnum;
    }
    free(job);
    (void)munmap(bytes, (size_t)file.st_size);
    return errnum;
}
