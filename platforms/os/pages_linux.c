#include "platforms/os/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platforms/os/cancel.h"
#include "platforms/os/descriptors.h"

enum {
    ADVICE_GUARD_INSTALL = 102, /* MADV_GUARD_INSTALL, Linux 6.13 */
    ADVICE_GUARD_REMOVE = 103,
    CALL_PROCESS_MADVISE = 440, /* the system call's number, which is the same on every CPU */
    PIDFD_OF_CALLER = -10000,   /* PIDFD_SELF, Linux 6.15 */
    DEFAULT_MAX_MAP_COUNT = 65530,
    OVERCOMMIT_NEVER = 2,
    /* Only mappings of this size or more are worth the extra system calls of pages_map_sparse(). */
    PAGES_SPARSE_BYTES = 1 << 20,
};

static void *pages_mmap(size_t bytes, int protection) {
    void *start = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return start != MAP_FAILED ? start : NULL;
}

/*
 * Whether a range is locked in memory. It finds out by trying to discard the range, so the contents
 * must not be needed.
 */
static bool pages_are_locked(void *start, size_t bytes) {
    return madvise(start, bytes, MADV_DONTNEED) != 0 && errno == EINVAL;
}

/*
 * Maps pages that stay unpopulated until they are touched. After mlockall(MCL_FUTURE), the kernel
 * populates every new accessible mapping at once. So this maps with PROT_NONE, switches to locking
 * on fault, and only then allows access.
 */
static void *pages_map_sparse(size_t bytes) {
    void *start = pages_mmap(bytes, PROT_NONE);

    if (start == NULL) {
        return NULL;
    }
    if (pages_are_locked(start, bytes)) {
        (void)mlock2(start, bytes, MLOCK_ONFAULT);
    }
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0) {
        xtc__pages_unmap(start, bytes);
        return NULL;
    }
    return start;
}

void *xtc__pages_map(size_t bytes) {
    void *start = bytes >= PAGES_SPARSE_BYTES ? pages_map_sparse(bytes)
                                              : pages_mmap(bytes, PROT_READ | PROT_WRITE);

    if (start == NULL) {
        return NULL;
    }
    /*
     * With huge pages, one touch would allocate 2 MiB. A kernel that has none fails this call,
     * which is harmless.
     */
    (void)madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

/* Returns the number in a file of /proc/sys, or 0 if it cannot be read. */
static long pages_read_setting(const char *path) {
    XTC_HOLD_OFF_CANCEL;
    char text[24] = {0};
    int fd = xtc__os_open(path, O_RDONLY, 0);
    long value = 0;

    if (fd >= 0) {
        if (read(fd, text, sizeof text - 1) > 0) {
            value = strtol(text, NULL, 10);
        }
        (void)close(fd);
    }
    return value;
}

/* Maps a range that needs no memory, splits it in three and unmaps it. Returns 0 or an errno. */
static int pages_try_mapping(size_t bytes) {
    size_t page = xtc__page_size();
    char *start = pages_mmap(bytes, PROT_NONE);
    int errnum = start != NULL && mprotect(start + page, page, PROT_READ) == 0 ? 0 : errno;

    if (start != NULL) {
        xtc__pages_unmap(start, bytes);
    }
    return errnum;
}

/* This tries more than `bytes`, since malloc and the stack pool map more than they are asked for.
 */
const char *xtc__pages_refusal_cause(size_t bytes) {
    size_t tried = bytes + PAGES_SPARSE_BYTES;
    int errnum = tried > bytes ? pages_try_mapping(tried) : EINVAL;
    struct rlimit space;

    if (errnum == EAGAIN) {
        return " within RLIMIT_MEMLOCK, after mlockall()";
    }
    if (errnum == ENOMEM && getrlimit(RLIMIT_AS, &space) == 0 &&
        (rlim_t)pages_read_setting("/proc/self/statm") * xtc__page_size() + tried >
            space.rlim_cur) {
        return " within RLIMIT_AS, which counts all of each stack";
    }
    if (errnum == ENOMEM && pages_try_mapping(3 * xtc__page_size()) == ENOMEM) {
        return " since the program's mappings have reached vm.max_map_count";
    }
    if (errnum == 0 && pages_read_setting("/proc/sys/vm/overcommit_memory") == OVERCOMMIT_NEVER) {
        return " under vm.overcommit_memory=2, which charges each stack in full";
    }
    return "";
}

/*
 * The kernel merges only mappings that have the same advice. MADV_RANDOM is chosen because its only
 * effect here is to turn off read-ahead from swap.
 */
void xtc__pages_keep_apart(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_RANDOM);
}

void xtc__pages_discard(void *start, size_t bytes) {
    (void)madvise(start, bytes, MADV_DONTNEED);
}

static bool pages_advise_together(const struct iovec *ranges, size_t count, int advice) {
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        bytes += ranges[i].iov_len;
    }
    return syscall(CALL_PROCESS_MADVISE, PIDFD_OF_CALLER, ranges, count, advice, 0) == (long)bytes;
}

bool xtc__pages_discard_together(const struct iovec *ranges, size_t count) {
    return pages_advise_together(ranges, count, MADV_DONTNEED);
}

bool xtc__guard_regions_install_together(const struct iovec *ranges, size_t count) {
    return pages_advise_together(ranges, count, ADVICE_GUARD_INSTALL);
}

static int pages_install_guard(void *start, size_t bytes) {
    return madvise(start, bytes, ADVICE_GUARD_INSTALL) == 0 ? 0 : errno;
}

/*
 * The kernel refuses to install a guard region in locked memory, but allows an existing one to be
 * locked. So a locked range is unlocked first. All of it is locked again afterwards, so that it
 * merges with neighbours that were treated in the same way, and costs no extra mapping.
 */
int xtc__guard_region_install(void *start, size_t guard_bytes, size_t bytes) {
    int errnum = pages_install_guard(start, guard_bytes);

    if (errnum == EINVAL && pages_are_locked(start, guard_bytes) && munlock(start, bytes) == 0) {
        errnum = pages_install_guard(start, guard_bytes);
        /* This fails only if the program has since lost the right to lock as much as it has. */
        (void)mlock2(start, bytes, MLOCK_ONFAULT);
    }
    return errnum;
}

/* From Linux 6.14, a discard frees the page tables that it leaves empty. */
bool xtc__guard_regions_remove(void *start, size_t bytes) {
    if (pages_are_locked(start, bytes)) {
        return false;
    }
    (void)madvise(start, bytes, ADVICE_GUARD_REMOVE);
    xtc__pages_discard(start, bytes);
    return true;
}

bool xtc__guard_regions_work(void) {
    size_t bytes = xtc__page_size();
    void *page = xtc__pages_map(bytes);
    bool work;

    if (page == NULL) {
        return false;
    }
    /*
     * qemu-user accepts the advice but ignores it. So check that the page really faults, by passing
     * it to the kernel as a path.
     */
    work = xtc__guard_region_install(page, bytes, bytes) == 0 &&
           syscall(SYS_faccessat, AT_FDCWD, page, F_OK) != 0 && errno == EFAULT;
    xtc__pages_unmap(page, bytes);
    return work;
}

size_t xtc__mappings_max(void) {
    long count = pages_read_setting("/proc/sys/vm/max_map_count");

    return count > 0 ? (size_t)count : DEFAULT_MAX_MAP_COUNT;
}
