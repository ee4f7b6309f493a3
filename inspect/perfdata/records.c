/*
 * Writes the records of the data section. None ends in a `sample_id` trailer, because the event's
 * attributes do not ask for one.
 */
#include <errno.h>

#include "inspect/perfdata/writer.h"

enum {
    PD_RECORD_COMM = 3,
    PD_RECORD_SAMPLE = 9,
    PD_RECORD_MMAP2 = 10,
    PD_RECORD_LOST_SAMPLES = 13,
    PD_RECORD_FINISHED_ROUND = 68,
    PD_MISC_MMAP_BUILD_ID = 1 << 14,
    PD_MMAP2_FIXED_BYTES = 72,
    PD_SAMPLE_FIXED_BYTES = 56,
};

#define PD_CONTEXT_KERNEL ((uint64_t)-128)
#define PD_CONTEXT_USER ((uint64_t)-512)

_Static_assert(PD_SAMPLE_FIXED_BYTES + 8 * (2 + XTC_PERFDATA_FRAMES_MAX) <= UINT16_MAX,
               "a sample fits a record");

size_t xtc__pd_name_length(const char *name) {
    size_t length = strnlen(name, XTC_PERFDATA_NAME_MAX);

    for (int back = 0; back < 3 && ((uint8_t)name[length] & 0xc0) == 0x80; back++) {
        length--;
    }
    return length;
}

bool xtc__pd_accepts(xtc_perfdata_t *writer, const void *argument) {
    if (writer != NULL && argument == NULL) {
        xtc__pd_file_fail(&writer->file, EINVAL);
    }
    return writer != NULL && argument != NULL && writer->file.errnum == 0;
}

bool xtc__pd_accepts_module(xtc_perfdata_t *writer, const char *filename, uint8_t build_id_size) {
    if (!xtc__pd_accepts(writer, filename)) {
        return false;
    }
    if (build_id_size > XTC__PD_BUILD_ID_BYTES) {
        xtc__pd_file_fail(&writer->file, EINVAL);
    } else if (strnlen(filename, XTC_PERFDATA_PATH_MAX + 1) > XTC_PERFDATA_PATH_MAX) {
        xtc__pd_file_fail(&writer->file, ENAMETOOLONG);
    }
    return writer->file.errnum == 0;
}

static inline uint8_t *pd_begin_record(xtc_perfdata_t *writer, uint32_t type, uint16_t misc,
                                       size_t bytes) {
    return xtc__pd_put_head(xtc__pd_file_append(&writer->file, bytes), type, misc, bytes);
}

static inline uint8_t *pd_put_thread(uint8_t *at, uint32_t pid, uint32_t tid) {
    return xtc__pd_put(at, pid | (uint64_t)tid << 32, 8);
}

void xtc_perfdata_add_comm(xtc_perfdata_t *writer, const xtc_perfdata_comm_t *comm) {
    if (xtc__pd_accepts(writer, comm) && xtc__pd_accepts(writer, comm->comm)) {
        size_t length = xtc__pd_name_length(comm->comm);
        size_t padded = xtc__pd_padded(length, 8);
        uint8_t *at = pd_begin_record(writer, PD_RECORD_COMM, 0, 16 + padded);

        (void)xtc__pd_put_text(pd_put_thread(at, comm->pid, comm->tid), comm->comm, length, padded);
    }
}

void xtc_perfdata_add_mmap2(xtc_perfdata_t *writer, const xtc_perfdata_mmap2_t *mmap2) {
    size_t id_bytes = 0;
    size_t length;
    uint16_t misc;
    uint8_t *at;

    if (!xtc__pd_accepts(writer, mmap2) ||
        !xtc__pd_accepts_module(writer, mmap2->filename,
                                mmap2->has_build_id ? mmap2->build_id_size : 0)) {
        return;
    }
    misc = mmap2->pid == UINT32_MAX ? XTC__PD_KERNEL : XTC__PD_USER;
    writer->has_kernel |= misc == XTC__PD_KERNEL;
    if (mmap2->has_build_id) {
        misc |= PD_MISC_MMAP_BUILD_ID;
        id_bytes = mmap2->build_id_size != 0 ? mmap2->build_id_size : XTC__PD_BUILD_ID_BYTES;
    }
    length = strlen(mmap2->filename);
    at = pd_begin_record(writer, PD_RECORD_MMAP2, misc,
                         PD_MMAP2_FIXED_BYTES + xtc__pd_padded(length, 8));
    at = pd_put_thread(at, mmap2->pid, mmap2->tid);
    at = xtc__pd_put(at, mmap2->addr, 8);
    at = xtc__pd_put(at, mmap2->len, 8);
    at = xtc__pd_put(at, mmap2->pgoff, 8);
    /* Without a build id, the next 24 bytes stand for a device and an inode, and are left zero. */
    at = xtc__pd_put(at, id_bytes, 4);
    at = xtc__pd_put_text(at, mmap2->build_id, id_bytes, XTC__PD_BUILD_ID_BYTES);
    at = xtc__pd_put(at, mmap2->prot, 4);
    at = xtc__pd_put(at, mmap2->flags, 4);
    (void)xtc__pd_put_text(at, mmap2->filename, length, xtc__pd_padded(length, 8));
}

static inline uint8_t *pd_put_chain(uint8_t *at, uint64_t marker, const uint64_t *ips,
                                    size_t count) {
    if (count != 0) {
        at = xtc__pd_put(at, marker, 8);
    }
    for (size_t i = 0; i < count; i++) {
        at = xtc__pd_put(at, ips[i], 8);
    }
    return at;
}

static size_t pd_at_most(size_t count, size_t limit) {
    return count < limit ? count : limit;
}

void xtc_perfdata_add_sample(xtc_perfdata_t *writer, const xtc_perfdata_sample_t *sample) {
    size_t n_kernel, n_user, n_entries;
    uint8_t *at;

    if (!xtc__pd_accepts(writer, sample) ||
        (sample->n_kernel_ips != 0 && !xtc__pd_accepts(writer, sample->kernel_ips)) ||
        (sample->n_user_ips != 0 && !xtc__pd_accepts(writer, sample->user_ips))) {
        return;
    }
    n_kernel = pd_at_most(sample->n_kernel_ips, XTC_PERFDATA_FRAMES_MAX);
    n_user = pd_at_most(sample->n_user_ips, XTC_PERFDATA_FRAMES_MAX - n_kernel);
    n_entries = n_kernel + (n_kernel != 0) + n_user + (n_user != 0);
    writer->has_kernel |= n_kernel != 0 || sample->ip >> 63 != 0;
    /* The kernel has the upper half of the address space. */
    at = pd_begin_record(writer, PD_RECORD_SAMPLE,
                         sample->ip >> 63 != 0 ? XTC__PD_KERNEL : XTC__PD_USER,
                         PD_SAMPLE_FIXED_BYTES + 8 * n_entries);
    at = xtc__pd_put(at, sample->ip, 8);
    at = pd_put_thread(at, sample->pid, sample->tid);
    at = xtc__pd_put(at, sample->time, 8);
    at = xtc__pd_put(at, sample->cpu, 8);
    at = xtc__pd_put(at, sample->period, 8);
    at = xtc__pd_put(at, n_entries, 8);
    at = pd_put_chain(at, PD_CONTEXT_KERNEL, sample->kernel_ips, n_kernel);
    (void)pd_put_chain(at, PD_CONTEXT_USER, sample->user_ips, n_user);
}

void xtc_perfdata_add_finished_round(xtc_perfdata_t *writer) {
    if (xtc__pd_accepts(writer, writer)) {
        (void)pd_begin_record(writer, PD_RECORD_FINISHED_ROUND, 0, 8);
    }
}

void xtc_perfdata_add_lost(xtc_perfdata_t *writer, uint64_t n_samples) {
    if (xtc__pd_accepts(writer, writer) && n_samples != 0) {
        (void)xtc__pd_put(pd_begin_record(writer, PD_RECORD_LOST_SAMPLES, 0, 16), n_samples, 8);
    }
}
