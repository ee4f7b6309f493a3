/*
 * Stands between kv and its file calls, in a build that renames them. Each call is noted in
 * $KV_FAULTS/calls, and misbehaves while a file such as $KV_FAULTS/fail-fsync exists.
 */
#undef xtc_aio_fdatasync
#undef xtc_aio_fsync
#undef xtc_aio_pwrite
#undef xtc_aio_rename
#undef xtc_aio_sync_dir

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xtc.h>

int faulty_fdatasync(int fd);
int faulty_fsync(int fd);
int faulty_pwrite(int fd, const void *buf, uint32_t len, int64_t offset);
int faulty_rename(const char *from, const char *to);
int faulty_sync_dir(const char *path);

static bool is_set(const char *fault, const char *call) {
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s-%s", getenv("KV_FAULTS"), fault, call);
    return access(path, F_OK) == 0;
}

static void note(const char *call) {
    char path[PATH_MAX];
    FILE *calls;

    snprintf(path, sizeof path, "%s/calls", getenv("KV_FAULTS"));
    if ((calls = fopen(path, "a")) == NULL) {
        abort();
    }
    fprintf(calls, "%s\n", call);
    fclose(calls);
}

static bool fails(const char *call) {
    note(call);
    while (is_set("hold", call)) {
        xtc_proc_sleep(XTC_MS);
    }
    if (is_set("kill", call)) {
        raise(SIGKILL);
    }
    if (is_set("crash", call)) {
        xtc_exit_self(XTC_E_NOMEM);
    }
    return is_set("fail", call);
}

/* A failure of the library's own, so that it leaves no errno of an earlier one behind. */
static int fail_without_errno(void) {
    return xtc_aio_rename(NULL, NULL);
}

int faulty_fdatasync(int fd) {
    return fails("fdatasync") ? -EIO : xtc_aio_fdatasync(fd);
}

int faulty_fsync(int fd) {
    return fails("fsync") ? -EIO : xtc_aio_fsync(fd);
}

int faulty_pwrite(int fd, const void *buf, uint32_t len, int64_t offset) {
    return fails("pwrite") ? -EIO : xtc_aio_pwrite(fd, buf, len, offset);
}

int faulty_rename(const char *from, const char *to) {
    return fails("rename") ? fail_without_errno() : xtc_aio_rename(from, to);
}

int faulty_sync_dir(const char *path) {
    return fails("sync_dir") ? fail_without_errno() : xtc_aio_sync_dir(path);
}
