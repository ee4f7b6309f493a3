#include "inspect/prof/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "inspect/perfdata/copies.h"
#include "platforms/os/descriptors.h"
#include "platforms/unwind/modules.h"

/* The wait for the folder's lock is limited, because any program may hold it for any time. */
enum { DESTINATION_LOCK_WAIT_MS = 500 };

struct destination_code {
    struct xtc__destination *to;
    struct xtc__pd_copy *copies;
};

static int destination_make_absolute(char out[PATH_MAX], const char *path) {
    size_t used;

    out[0] = '\0';
    if (path[0] != '/' && getcwd(out, PATH_MAX) == NULL) {
        return errno;
    }
    used = strlen(out);
    return (size_t)snprintf(out + used, PATH_MAX - used, "%s%s", used != 0 ? "/" : "", path) <
                   PATH_MAX - used
               ? 0
               : ENAMETOOLONG;
}

int xtc__destination_open(struct xtc__destination *to, const char *path, bool is_shared, int *fd) {
    int errnum = xtc__pd_draft_locate(&to->draft, path);

    errnum = errnum != 0 ? errnum : destination_make_absolute(to->path, path);
    errnum = errnum != 0 ? errnum : xtc__pd_draft_make(&to->draft, fd);
    if (errnum != 0) {
        return errnum;
    }
    (void)unlinkat(to->draft.folder_fd, to->draft.hidden_name, 0);
    to->is_shared = is_shared;
    to->note[0] = '\0';
    if (stat(path, &to->before) != 0) {
        memset(&to->before, 0, sizeof to->before);
    }
    return 0;
}

static void destination_keep_code(const struct xtc__code_mapping *mapping, void *user) {
    struct destination_code *code = user;
    xtc_perfdata_mmap2_t record = {.addr = mapping->start,
                                   .len = mapping->end - mapping->start,
                                   .build_id_size = mapping->build_id_size,
                                   .filename = mapping->path};
    int fd = -1;
    int errnum =
        xtc__modules_is_deleted(mapping) ? xtc__modules_open_displaced(0, mapping, &fd) : 0;

    if (fd >= 0) {
        memcpy(record.build_id, mapping->build_id, sizeof record.build_id);
        errnum = xtc__pd_copies_add(&code->copies, code->to->path, &record, fd);
        (void)close(fd);
    }
    if (errnum != 0) {
        (void)snprintf(code->to->note, sizeof code->to->note,
                       "the profile has no symbols for %.300s, which cannot be copied: %s",
                       mapping->path, strerror(errnum));
    }
}

/*
 * If the file at the path has changed since our profile began, another program wrote it. This
 * renames that file to the first free one of PATH.1, PATH.2 and so on. Returns 0 or an errno.
 */
static int destination_set_aside(struct xtc__destination *to) {
    const struct xtc__pd_draft *draft = &to->draft;
    struct stat found;
    char name[PATH_MAX];
    int number = 0;

    if (fstatat(draft->folder_fd, draft->name, &found, 0) != 0 ||
        (found.st_ino == to->before.st_ino && found.st_size == to->before.st_size &&
         found.st_mtime == to->before.st_mtime)) {
        return 0;
    }
    do {
        (void)snprintf(name, sizeof name, "%s.%d", draft->name, ++number);
    } while (fstatat(draft->folder_fd, name, &found, AT_SYMLINK_NOFOLLOW) == 0);
    if (renameat(draft->folder_fd, draft->name, draft->folder_fd, name) != 0) {
        return errno;
    }
    (void)snprintf(to->note, sizeof to->note,
                   "another program wrote the same profile, and its file is now %.300s; "
                   "%%p in XTC_PROFILE gives each its own",
                   name);
    return 0;
}

static int destination_write(struct xtc__destination *to, int from,
                             const struct xtc__pd_copy *copies) {
    int fd = -1;
    int errnum = xtc__pd_draft_make(&to->draft, &fd);

    if (errnum != 0) {
        return errnum;
    }
    errnum = xtc__pd_rewrite(from, fd, copies);
    if (errnum == 0 && to->is_shared) {
        /*
         * One Ctrl-C ends a whole group of programs at once, so they take turns by locking the
         * folder. Closing the folder's descriptor releases the lock.
         */
        for (int ms = 0; flock(to->draft.folder_fd, LOCK_EX | LOCK_NB) != 0 &&
                         errno == EWOULDBLOCK && ms < DESTINATION_LOCK_WAIT_MS;
             ms++) {
            (void)poll(NULL, 0, 1);
        }
        errnum = destination_set_aside(to);
    }
    return xtc__pd_draft_finish(&to->draft, fd, errnum);
}

/*
 * Writes the profile in /tmp, for a program that can no longer write at the intended path, such as
 * after a setuid().
 */
static void destination_write_elsewhere(struct xtc__destination *to, int from,
                                        const struct xtc__pd_copy *copies) {
    char path[64];
    bool is_written;
    int fd;

    (void)snprintf(path, sizeof path, "/tmp/xtc-profile-%d-XXXXXX", (int)getpid());
    if ((fd = xtc__os_above_stdio(mkstemp(path))) < 0) {
        return;
    }
    is_written = xtc__pd_rewrite(from, fd, copies) == 0;
    if (close(fd) != 0 || !is_written) {
        (void)unlink(path);
        return;
    }
    (void)snprintf(to->note, sizeof to->note, "the profile is in %s, not in %.300s", path,
                   to->path);
}

int xtc__destination_fill(struct xtc__destination *to, int fd) {
    struct destination_code code = {to, NULL};
    int errnum;

    (void)xtc__modules_each(destination_keep_code, &code);
    errnum = destination_write(to, fd, code.copies);
    if (errnum == EACCES || errnum == EPERM || errnum == ENOENT) {
        destination_write_elsewhere(to, fd, code.copies);
    }
    xtc__pd_copies_free(code.copies);
    return errnum;
}

void xtc__destination_close(struct xtc__destination *to) {
    xtc__pd_draft_release(&to->draft);
}
