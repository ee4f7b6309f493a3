#include "platforms/os/usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "platforms/os/cancel.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/pages.h"

enum { USAGE_TEXT_BYTES = 256, USAGE_PAGES_AT_ONCE = 64 };

/* Reads the start of the file whose path is in `text`, in place of that path. */
static bool usage_read(char text[USAGE_TEXT_BYTES]) {
    XTC_HOLD_OFF_CANCEL;
    int fd = xtc__os_open(text, O_RDONLY, 0);
    ssize_t length = fd >= 0 ? read(fd, text, USAGE_TEXT_BYTES - 1) : -1;

    if (fd >= 0) {
        (void)close(fd);
    }
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool usage_read_thread(int thread_id, const char *file, char text[USAGE_TEXT_BYTES]) {
    (void)snprintf(text, USAGE_TEXT_BYTES, "/proc/self/task/%d/%s", thread_id, file);
    return usage_read(text);
}

static int64_t usage_second_number(const char *text) {
    const char *space = strchr(text, ' ');

    return space != NULL ? strtoll(space, NULL, 10) : -1;
}

/* In `stat`, the state's letter follows the thread's name, which is in parentheses. */
static bool usage_is_asleep(int thread_id) {
    char text[USAGE_TEXT_BYTES];
    const char *name_end = usage_read_thread(thread_id, "stat", text) ? strrchr(text, ')') : NULL;

    return name_end != NULL &&
           (strncmp(name_end, ") S", 3) == 0 || strncmp(name_end, ") D", 3) == 0);
}

/*
 * The file contains either "running", or a system call's number and arguments followed by the stack
 * pointer and the program counter.
 */
bool xtc__os_thread_is_blocked(int thread_id, struct xtc__blocked *out) {
    char text[USAGE_TEXT_BYTES], *last;

    *out = (struct xtc__blocked){.syscall = XTC__BLOCKED_UNKNOWN};
    if (!usage_read_thread(thread_id, "syscall", text)) {
        return usage_is_asleep(thread_id);
    }
    if ((last = strrchr(text, ' ')) == NULL) {
        return false;
    }
    out->syscall = (int)strtol(text, NULL, 10);
    out->pc = strtoull(last, NULL, 16);
    *last = '\0';
    last = strrchr(text, ' ');
    out->sp = last != NULL ? strtoull(last, NULL, 16) : 0;
    return last != NULL;
}

#define USAGE_SYSCALL(name)                                                                        \
    case SYS_##name:                                                                               \
        return #name

const char *xtc__os_syscall_name(int syscall) {
    switch (syscall) {
        /* clang-format off */
    USAGE_SYSCALL(read); USAGE_SYSCALL(readv); USAGE_SYSCALL(pread64); USAGE_SYSCALL(preadv);
    USAGE_SYSCALL(write); USAGE_SYSCALL(writev); USAGE_SYSCALL(pwrite64); USAGE_SYSCALL(pwritev);
    USAGE_SYSCALL(openat); USAGE_SYSCALL(close); USAGE_SYSCALL(unlinkat); USAGE_SYSCALL(renameat);
    USAGE_SYSCALL(newfstatat); USAGE_SYSCALL(getdents64); USAGE_SYSCALL(ftruncate);
    USAGE_SYSCALL(fallocate); USAGE_SYSCALL(fsync); USAGE_SYSCALL(fdatasync); USAGE_SYSCALL(sync);
    USAGE_SYSCALL(msync); USAGE_SYSCALL(flock); USAGE_SYSCALL(fcntl); USAGE_SYSCALL(ioctl);
    USAGE_SYSCALL(sendfile); USAGE_SYSCALL(connect); USAGE_SYSCALL(accept); USAGE_SYSCALL(accept4);
    USAGE_SYSCALL(recvfrom); USAGE_SYSCALL(recvmsg); USAGE_SYSCALL(sendto); USAGE_SYSCALL(sendmsg);
    USAGE_SYSCALL(ppoll); USAGE_SYSCALL(pselect6); USAGE_SYSCALL(epoll_pwait); USAGE_SYSCALL(futex);
    USAGE_SYSCALL(nanosleep); USAGE_SYSCALL(clock_nanosleep); USAGE_SYSCALL(wait4);
    USAGE_SYSCALL(waitid); USAGE_SYSCALL(clone); USAGE_SYSCALL(rt_sigtimedwait);
    USAGE_SYSCALL(mmap); USAGE_SYSCALL(munmap); USAGE_SYSCALL(madvise); USAGE_SYSCALL(mprotect);
#ifdef __x86_64__
    USAGE_SYSCALL(open); USAGE_SYSCALL(unlink); USAGE_SYSCALL(rename); USAGE_SYSCALL(poll);
    USAGE_SYSCALL(select); USAGE_SYSCALL(epoll_wait); USAGE_SYSCALL(pause); USAGE_SYSCALL(vfork);
#endif
        /* clang-format on */
    default:
        return NULL;
    }
}

/*
 * The clock's id is what pthread_getcpuclockid() gives. That call would need the thread to stay
 * alive meanwhile, whereas this one just fails if it has ended.
 */
int64_t xtc__os_thread_cpu_ns(int thread_id) {
    enum { CLOCK_OF_THREAD = 6, CLOCK_ID_SHIFT = 3 };
    struct timespec used;

    return clock_gettime((clockid_t)(~(unsigned)thread_id << CLOCK_ID_SHIFT | CLOCK_OF_THREAD),
                         &used) == 0
               ? used.tv_sec * INT64_C(1000000000) + used.tv_nsec
               : -1;
}

int64_t xtc__os_thread_cpu_wait_ns(int thread_id) {
    char text[USAGE_TEXT_BYTES];

    return usage_read_thread(thread_id, "schedstat", text) ? usage_second_number(text) : -1;
}

int64_t xtc__os_own_page_faults(void) {
    struct rusage usage;

    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_minflt : -1;
}

/* This uses the calling thread's entry, since the program's is empty once main() has ended. */
int64_t xtc__os_resident_bytes(void) {
    char text[USAGE_TEXT_BYTES] = "/proc/thread-self/statm";

    return usage_read(text) ? usage_second_number(text) * (int64_t)xtc__page_size() : -1;
}

/* Since Linux 6.2 the directory's size is the count, which saves listing it. */
int64_t xtc__os_n_descriptors(void) {
    XTC_HOLD_OFF_CANCEL;
    static const char path[] = "/proc/thread-self/fd";
    int64_t count = -1; /* the listing has a descriptor of its own */
    struct stat found;
    DIR *listing;

    if (stat(path, &found) == 0 && found.st_size != 0) {
        return found.st_size;
    }
    if ((listing = opendir(path)) == NULL) {
        return errno == EMFILE ? sysconf(_SC_OPEN_MAX) : -1;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        count += entry->d_name[0] != '.';
    }
    (void)closedir(listing);
    return count;
}

/* Does what mincore() does. The top bit of a page's entry says that it is present. */
static bool usage_read_page_map(uintptr_t start, size_t n_pages, unsigned char *is_resident) {
    XTC_HOLD_OFF_CANCEL;
    uint64_t entries[USAGE_PAGES_AT_ONCE];
    size_t bytes = n_pages * sizeof *entries;
    int fd = xtc__os_open("/proc/thread-self/pagemap", O_RDONLY, 0);
    bool is_read =
        fd >= 0 && pread(fd, entries, bytes, (off_t)(start / xtc__page_size() * sizeof *entries)) ==
                       (ssize_t)bytes;

    if (fd >= 0) {
        (void)close(fd);
    }
    for (size_t i = 0; i < n_pages && is_read; i++) {
        is_resident[i] = (unsigned char)(entries[i] >> 63);
    }
    return is_read;
}

/* mincore() needs no descriptor, but systemd's usual filter kills a program that calls it. */
uintptr_t xtc__os_first_resident(uintptr_t start, size_t bytes) {
    bool is_filtered = prctl(PR_GET_SECCOMP) > 0;
    size_t page_bytes = xtc__page_size();
    uintptr_t end = start + bytes;
    unsigned char is_resident[USAGE_PAGES_AT_ONCE];

    for (uintptr_t at = start; at < end;) {
        size_t n_pages = (end - at + page_bytes - 1) / page_bytes;

        n_pages = n_pages < sizeof is_resident ? n_pages : sizeof is_resident;
        if (is_filtered ? !usage_read_page_map(at, n_pages, is_resident)
                        : mincore((void *)at, n_pages * page_bytes, is_resident) != 0) {
            break;
        }
        for (size_t i = 0; i < n_pages; i++, at += page_bytes) {
            if ((is_resident[i] & 1) != 0) {
                return at;
            }
        }
    }
    return end;
}
