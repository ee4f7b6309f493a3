#include "inspect/perfdata/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/perfdata/draft.h"
#include "inspect/perfdata/file.h"

/*
 * Makes a folder, or checks that an existing one belongs to this user. Profiles are often written
 * to /tmp, where somebody else may have taken the name.
 */
static int pd_make_own_folder(const char *path) {
    struct stat found;

    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &found) != 0) {
        return errno;
    }
    return S_ISDIR(found.st_mode) && found.st_uid == geteuid() ? 0 : EEXIST;
}

/*
 * Builds the path of a copy, and makes its folders. Each version of a file gets its own folder, so
 * the copy can keep its name without replacing a copy that an older profile needs.
 */
static int pd_make_copy_path(char path[XTC_PERFDATA_PATH_MAX + 1], const char *profile_path,
                             const char *original, const struct stat *file) {
    const char *slash = strrchr(original, '/');
    const char *name = slash != NULL ? slash + 1 : original;
    const char *mark = strstr(name, " (deleted)");
    size_t folder_end = strlen(profile_path) + strlen(".code");
    char *version_end;
    int errnum;

    if (snprintf(path, XTC_PERFDATA_PATH_MAX + 1, "%s.code/%llu-%lld/%.*s", profile_path,
                 (unsigned long long)file->st_ino, (long long)file->st_ctime,
                 (int)(mark != NULL ? (size_t)(mark - name) : strlen(name)),
                 name) > XTC_PERFDATA_PATH_MAX) {
        return ENAMETOOLONG;
    }
    version_end = strrchr(path, '/');
    path[folder_end] = *version_end = '\0';
    errnum = pd_make_own_folder(path);
    path[folder_end] = '/';
    errnum = errnum != 0 ? errnum : pd_make_own_folder(path);
    *version_end = '/';
    return errnum;
}

static int pd_copy_bytes(int from, int to, off_t size) {
    char buffer[16 << 10];
    int errnum = 0;

    for (off_t done = 0; done < size && errnum == 0;) {
        ssize_t n = pread(from, buffer, sizeof buffer, done);

        errnum = n > 0   ? xtc__pd_write_at(to, buffer, (size_t)n, (uint64_t)done)
                 : n < 0 ? errno
                         : EIO;
        done += n;
    }
    return errnum;
}

static int pd_copy_file(int from, off_t size, const char *path) {
    struct xtc__pd_draft draft;
    int to = -1;
    int errnum = xtc__pd_draft_locate(&draft, path);

    if (errnum == 0 && (errnum = xtc__pd_draft_make(&draft, &to)) == 0) {
        errnum = xtc__pd_draft_finish(&draft, to, pd_copy_bytes(from, to, size));
    }
    xtc__pd_draft_release(&draft);
    return errnum;
}

int xtc__pd_copies_add(struct xtc__pd_copy **copies, const char *profile_path,
                       const xtc_perfdata_mmap2_t *mapping, int fd) {
    char path[XTC_PERFDATA_PATH_MAX + 1], magic[4];
    struct xtc__pd_copy *copy;
    struct stat file;
    int errnum;

    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) ||
        pread(fd, magic, sizeof magic, 0) != sizeof magic || memcmp(magic, "\177ELF", 4) != 0) {
        return 0;
    }
    if ((errnum = pd_make_copy_path(path, profile_path, mapping->filename, &file)) != 0 ||
        (errnum = pd_copy_file(fd, file.st_size, path)) != 0) {
        return errnum;
    }
    if ((copy = malloc(sizeof *copy + strlen(path) + 1)) == NULL) {
        return ENOMEM;
    }
    copy->next = *copies;
    copy->mapping = *mapping;
    copy->mapping.filename = memcpy(copy->path, path, strlen(path) + 1);
    *copies = copy;
    return 0;
}

void xtc__pd_copies_free(struct xtc__pd_copy *copies) {
    for (struct xtc__pd_copy *next; copies != NULL; copies = next) {
        next = copies->next;
        free(copies);
    }
}
