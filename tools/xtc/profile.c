#include "tools/xtc/profile.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "inspect/perfdata/copies.h"
#include "platforms/unwind/modules.h"
#include "tools/xtc/command.h"
#include "tools/xtc/connection.h"
#include "tools/xtc/text/output.h"

struct keeping {
    int pid;
    const char *path;
    struct xtc__pd_copy *copies;
};

static int keep_code(const struct module *module, void *user) {
    struct keeping *keeping = user;
    struct xtc__code_mapping mapping = {
        .start = module->start, .end = module->end, .path = module->path};
    xtc_perfdata_mmap2_t record = {.addr = module->start,
                                   .len = module->end - module->start,
                                   .build_id_size = module->build_id_size,
                                   .filename = module->path};
    int fd;
    int errnum = xtc__modules_open_displaced(keeping->pid, &mapping, &fd);

    if (fd >= 0) {
        memcpy(record.build_id, module->build_id, sizeof record.build_id);
        errnum = xtc__pd_copies_add(&keeping->copies, keeping->path, &record, fd);
        (void)close(fd);
    }
    return errnum == 0
               ? EXIT_OK
               : complain(EXIT_OK, "no symbols for %s, which cannot be copied: %s%s", module->path,
                          strerror(errnum), fd < 0 && geteuid() != 0 ? "; root can" : "");
}

static int fetch_rewritten(struct client *client, FILE *out, const struct xtc__pd_copy *copies) {
    FILE *original = tmpfile();
    int errnum = original != NULL ? 0 : errno;
    int code = original != NULL ? client_end_profile(client, original) : EXIT_OK;

    if (original != NULL && code == EXIT_OK) {
        errnum = (fflush(original) | ferror(original)) != 0
                     ? errno
                     : xtc__pd_rewrite(fileno(original), fileno(out), copies);
        (void)fseek(out, 0, SEEK_END);
    }
    if (original != NULL) {
        (void)fclose(original);
    }
    return errnum == 0
               ? code
               : connection_fail(EXIT_FAILED, "cannot write the profile: %s", strerror(errnum));
}

int profile_fetch(struct client *client, FILE *out, const char *path) {
    struct keeping keeping = {client_pid(client), path, NULL};
    int code;

    /*
     * A failure here is ignored, since a program that cannot list its code may still have a
     * profile.
     */
    if (path != NULL && keeping.pid != 0) {
        (void)client_modules(client, keep_code, &keeping);
    }
    if (keeping.copies == NULL) {
        return client_end_profile(client, out);
    }
    code = fetch_rewritten(client, out, keeping.copies);
    xtc__pd_copies_free(keeping.copies);
    return code != EXIT_OK
               ? code
               : complain(EXIT_OK, "the profile needs the copies of its code in %s.code", path);
}
