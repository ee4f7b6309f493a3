/* Adds the mapping record that perf needs to find the kernel's symbols. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspect/perfdata/writer.h"

/* An address below the kernel and all its modules, for use when their real ones are hidden. */
#if defined(__x86_64__)
#define PD_KERNEL_BASE UINT64_C(0xffffffff80000000)
#else
#define PD_KERNEL_BASE UINT64_C(0xffff000000000000)
#endif

/*
 * Finds the bounds of the kernel's code in a kallsyms file, whose lines are like "ffffffff81000000
 * T _text". A reader without the privilege sees every address as 0.
 */
static void pd_find_kernel_text(const char *path, uint64_t *start, uint64_t *end) {
    int fd = xtc__pd_open(AT_FDCWD, path, O_RDONLY);
    FILE *symbols = fd >= 0 ? fdopen(fd, "r") : NULL;
    char line[640];

    while (symbols != NULL && (*start == 0 || *end == 0) && fgets(line, sizeof line, symbols)) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        const char *name = strlen(rest) > 3 ? rest + 3 : "";

        if (strcmp(name, "_text\n") == 0) {
            *start = address;
        } else if (strcmp(name, "_etext\n") == 0) {
            *end = address;
        }
    }
    if (symbols != NULL) {
        (void)fclose(symbols);
    } else if (fd >= 0) {
        (void)close(fd);
    }
}

int xtc__pd_add_kernel_from(xtc_perfdata_t *writer, const char *kallsyms_path) {
    xtc_perfdata_mmap2_t kernel = {.pid = UINT32_MAX,
                                   .addr = PD_KERNEL_BASE,
                                   .len = UINT64_MAX - PD_KERNEL_BASE,
                                   .prot = PROT_READ | PROT_EXEC,
                                   .filename = "[kernel.kallsyms]_text"};
    uint64_t start = 0;
    uint64_t end = 0;

    if (writer == NULL) {
        return xtc__pd_result(EINVAL);
    }
    pd_find_kernel_text(kallsyms_path, &start, &end);
    /* perf moves its symbols so that _text is at `pgoff`, unless that is 0. */
    if (start != 0 && end > start) {
        kernel.addr = kernel.pgoff = start;
        kernel.len = end - start;
    }
    xtc_perfdata_add_mmap2(writer, &kernel);
    return xtc__pd_result(writer->file.errnum);
}

int xtc_perfdata_add_kernel_mmap(xtc_perfdata_t *writer) {
    return xtc__pd_add_kernel_from(writer, "/proc/kallsyms");
}
