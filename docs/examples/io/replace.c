/* replace.c: replaces a file so that a crash leaves either the old text or the new. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static int replace(void *arg) {
    const char *text = arg;
    struct stat status;
    int fd;

    check(xtc_aio_open("settings.new", O_WRONLY | O_CREAT | O_TRUNC, 0600, &fd));
    for (uint32_t done = 0, size = (uint32_t)strlen(text); done < size;) {
        int n = xtc_aio_pwrite(fd, text + done, size - done, done);

        check(n);
        done += (uint32_t)n;
    }
    check(xtc_aio_fdatasync(fd));
    check(xtc_aio_fstat(fd, &status));
    check(xtc_aio_close(fd));
    check(xtc_aio_rename("settings.new", "settings"));
    check(xtc_aio_sync_dir("."));
    printf("%d bytes are safe\n", (int)status.st_size);

    check(xtc_aio_unlink("settings"));
    if (xtc_aio_open("settings", O_RDONLY, 0, &fd) != XTC_OK) {
        puts(xtc_last_error());
    }
    return 0;
}

int main(void) {
    char folder[] = "/tmp/replace-XXXXXX";
    char text[] = "colour = blue\n";

    if (mkdtemp(folder) == NULL || chdir(folder) != 0) {
        perror(folder);
        return 1;
    }
    check(xtc_main(replace, text, NULL));
    return rmdir(folder);
}
