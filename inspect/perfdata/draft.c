#include "inspect/perfdata/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/perfdata/file.h"

enum { PD_DRAFT_TRIES = 1000 };

/* A symbolic link is followed. Only a regular file may be replaced, never /dev/null or a pipe. */
int xtc__pd_draft_locate(struct xtc__pd_draft *draft, const char *path) {
    struct stat status;
    char *slash;

    *draft = (struct xtc__pd_draft){.folder_fd = -1, .replaces = stat(path, &status) == 0};
    if (draft->replaces ? !S_ISREG(status.st_mode) : errno != ENOENT || path[0] == '\0') {
        return !draft->replaces ? errno : S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    }
    draft->name = draft->replaces ? realpath(path, NULL) : strdup(path);
    if (draft->name == NULL) {
        return errno;
    }
    slash = strrchr(draft->name, '/');
    if (slash != NULL) {
        *slash = '\0';
    }
    path = slash == NULL ? "." : slash == draft->name ? "/" : draft->name;
    draft->folder_fd = xtc__pd_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (slash != NULL) {
        memmove(draft->name, slash + 1, strlen(slash + 1) + 1);
    }
    return draft->folder_fd < 0 ? errno : draft->name[0] == '\0' ? EISDIR : 0;
}

int xtc__pd_draft_make(struct xtc__pd_draft *draft, int *fd) {
    for (int n = 0; n < PD_DRAFT_TRIES; n++) {
        (void)snprintf(draft->hidden_name, sizeof draft->hidden_name, ".perfdata-%ld-%d.part",
                       (long)getpid(), n);
        *fd = xtc__pd_open(draft->folder_fd, draft->hidden_name, O_RDWR | O_CREAT | O_EXCL);
        if (*fd >= 0 || errno != EEXIST) {
            return *fd >= 0 ? 0 : errno;
        }
    }
    return EEXIST;
}

int xtc__pd_draft_finish(struct xtc__pd_draft *draft, int fd, int errnum) {
    /*
     * Without the fsync(), a power cut could lose both the old file and the new. If there is no old
     * file to lose, it is not worth the wait.
     */
    if (errnum == 0 && draft->replaces && fsync(fd) != 0) {
        errnum = errno;
    }
    if (close(fd) != 0 && errno != EINTR && errnum == 0) {
        errnum = errno;
    }
    if (errnum == 0 &&
        renameat(draft->folder_fd, draft->hidden_name, draft->folder_fd, draft->name) != 0) {
        errnum = errno;
    }
    if (errnum != 0) {
        (void)unlinkat(draft->folder_fd, draft->hidden_name, 0);
    }
    return errnum;
}

void xtc__pd_draft_release(struct xtc__pd_draft *draft) {
    if (draft->folder_fd >= 0) {
        (void)close(draft->folder_fd);
    }
    free(draft->name);
    *draft = (struct xtc__pd_draft){.folder_fd = -1};
}
