#include "platforms/unwind/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platforms/os/descriptors.h"

/*
 * A request to call `fn` for each segment of type `segment_type`, in the module whose code overlaps
 * the addresses from `start` to `end`.
 */
struct module_search {
    uintptr_t start, end;
    uint32_t segment_type;
    void (*fn)(const struct dl_phdr_info *module, const ElfW(Phdr) * header, void *user);
    void *user;
};

static int module_read_version(struct dl_phdr_info *module, size_t size, void *out) {
    (void)size;
    *(uint64_t *)out += module->dlpi_adds + module->dlpi_subs;
    return 1;
}

uint64_t xtc__modules_version(void) {
    uint64_t version = 1;

    (void)dl_iterate_phdr(module_read_version, &version);
    return version;
}

static int module_visit(struct dl_phdr_info *module, size_t size, void *arg) {
    const struct module_search *search = arg;
    const ElfW(Phdr) *end = module->dlpi_phdr + module->dlpi_phnum;
    bool has_address = false;

    (void)size;
    for (const ElfW(Phdr) *each = module->dlpi_phdr; each < end; each++) {
        uintptr_t start = module->dlpi_addr + each->p_vaddr;

        has_address |= each->p_type == PT_LOAD && (each->p_flags & PF_X) != 0 &&
                       start < search->end && search->start < start + each->p_memsz;
    }
    for (const ElfW(Phdr) *each = module->dlpi_phdr; has_address && each < end; each++) {
        if (each->p_type == search->segment_type) {
            search->fn(module, each, search->user);
        }
    }
    return has_address;
}

static void module_read_build_id(const struct dl_phdr_info *module, const ElfW(Phdr) * header,
                                 void *user) {
    const uint8_t *notes = (const uint8_t *)(module->dlpi_addr + header->p_vaddr);
    struct xtc__code_mapping *mapping = user;
    size_t mask = header->p_align == 8 ? 7 : 3;

    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header->p_memsz;) {
        ElfW(Nhdr) note;
        size_t value_at;

        memcpy(&note, notes + at, sizeof note);
        value_at = (at + sizeof note + note.n_namesz + mask) & ~mask;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            value_at + note.n_descsz <= header->p_memsz &&
            note.n_descsz <= sizeof mapping->build_id &&
            memcmp(notes + at + sizeof note, "GNU", 4) == 0) {
            memcpy(mapping->build_id, notes + value_at, note.n_descsz);
            mapping->build_id_size = (uint8_t)note.n_descsz;
        }
        at = (value_at + note.n_descsz + mask) & ~mask;
    }
}

/*
 * Parses a line of /proc/self/maps, "start-end r-xp offset device inode path". Returns false unless
 * it describes executable code from a file or the vDSO.
 */
static bool module_parse(char *line, struct xtc__code_mapping *out) {
    out->start = strtoull(line, &line, 16);
    out->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < 6 || line[3] != 'x') {
        return false;
    }
    out->offset = strtoull(line + 5, &line, 16);
    if ((line = strchr(line + 1, ' ')) == NULL) {
        return false;
    }
    out->inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    line[strcspn(line, "\n")] = '\0';
    out->path = line;
    return line[0] == '/' || strcmp(line, "[vdso]") == 0;
}

struct module_listener {
    void (*fn)(const struct xtc__code_mapping *mapping, void *user);
    void *user;
    bool is_past_program; /* false for the first module, which is the main program */
};

static int module_tell_segments(struct dl_phdr_info *module, size_t size, void *arg) {
    struct module_listener *listener = arg;
    const uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
    const char *path =
        listener->is_past_program ? module->dlpi_name : (const char *)getauxval(AT_EXECFN);

    listener->is_past_program = true;
    for (const ElfW(Phdr) *each = module->dlpi_phdr;
         path != NULL && each < module->dlpi_phdr + module->dlpi_phnum; each++) {
        uintptr_t start = module->dlpi_addr + each->p_vaddr;
        struct xtc__code_mapping mapping = {.start = start & ~page_mask,
                                            .end =
                                                (start + each->p_filesz + page_mask) & ~page_mask,
                                            .offset = each->p_offset & ~page_mask,
                                            .is_from_loader = true};
        struct module_search search = {mapping.start, mapping.end, PT_NOTE, module_read_build_id,
                                       &mapping};

        if (each->p_type == PT_LOAD && (each->p_flags & PF_X) != 0) {
            mapping.path = mapping.start == getauxval(AT_SYSINFO_EHDR) ? "[vdso]" : path;
            (void)module_visit(module, size, &search);
            listener->fn(&mapping, listener->user);
        }
    }
    return 0;
}

/*
 * This prefers the kernel's list, which has absolute paths and marks deleted files. It falls back
 * on the loader's list where /proc is unavailable, as in a chroot().
 */
int xtc__modules_each(void (*fn)(const struct xtc__code_mapping *mapping, void *user), void *user) {
    FILE *maps = xtc__os_open_stream("/proc/self/maps");
    char *line = NULL;
    size_t cap = 0;

    if (maps == NULL && (errno == ENOENT || errno == EACCES)) {
        return dl_iterate_phdr(module_tell_segments, &(struct module_listener){fn, user, false});
    }
    if (maps == NULL) {
        return errno;
    }
    while (getline(&line, &cap, maps) > 0) {
        struct xtc__code_mapping mapping = {0};

        if (module_parse(line, &mapping)) {
            struct module_search search = {mapping.start, mapping.end, PT_NOTE,
                                           module_read_build_id, &mapping};

            (void)dl_iterate_phdr(module_visit, &search);
            fn(&mapping, user);
        }
    }
    free(line);
    (void)fclose(maps);
    return 0;
}

bool xtc__modules_is_deleted(const struct xtc__code_mapping *mapping) {
    static const char mark[] = " (deleted)";
    size_t length = strlen(mapping->path);

    return length >= sizeof mark && strcmp(mapping->path + length - (sizeof mark - 1), mark) == 0;
}

static bool module_is_same_file(const char *first, const char *second) {
    struct stat one, other;

    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

/*
 * Stores in `out` a path under the directory `proc` that leads to a mapping's file. map_files is
 * the last resort, since only root may follow its links.
 */
static void module_find_file(const char *proc, const struct xtc__code_mapping *mapping,
                             char out[PATH_MAX + 32]) {
    char program[PATH_MAX] = "";

    (void)snprintf(out, PATH_MAX + 32, "%s/exe", proc);
    if (readlink(out, program, sizeof program - 1) > 0 && strcmp(program, mapping->path) == 0) {
        return;
    }
    (void)snprintf(out, PATH_MAX + 32, "%s/root%s", proc, mapping->path);
    if (mapping->path[0] != '/' || access(out, F_OK) != 0) {
        (void)snprintf(out, PATH_MAX + 32, "%s/map_files/%" PRIxPTR "-%" PRIxPTR, proc,
                       mapping->start, mapping->end);
    }
}

int xtc__modules_open_displaced(int pid, const struct xtc__code_mapping *mapping, int *fd) {
    const char *path = mapping->path;
    char proc[24] = "/proc/self", real[PATH_MAX + 32];
    int errnum;

    *fd = -1;
    if (pid != 0) {
        (void)snprintf(proc, sizeof proc, "/proc/%d", pid);
    }
    module_find_file(proc, mapping, real);
    if (path[0] == '[' || (path[0] == '/' && module_is_same_file(real, path)) ||
        (*fd = xtc__os_open(real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0)) >= 0) {
        return 0;
    }
    errnum = errno;
    /*
     * The failure is not an error for code that was generated at run time, which has no file. Nor
     * is it one if some file exists at the path, since that may be the right file.
     */
    return strncmp(path, "/memfd:", 7) == 0 || strncmp(path, "/dev/zero", 9) == 0 ||
                   (path[0] == '/' && access(path, F_OK) == 0)
               ? 0
               : errnum;
}

struct module_table_user {
    uintptr_t address;
    xtc__unwind_table_fn fn;
    void *user;
};

static void module_pass_table(const struct dl_phdr_info *module, const ElfW(Phdr) * header,
                              void *arg) {
    const struct module_table_user *table_user = arg;
    struct xtc__unwind_table table = {.header =
                                          (const uint8_t *)(module->dlpi_addr + header->p_vaddr)};

    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *each = &module->dlpi_phdr[i];
        const uintptr_t start = module->dlpi_addr + each->p_vaddr;
        const size_t bytes = each->p_type == PT_LOAD ? each->p_memsz : 0;

        if ((uintptr_t)table.header - start < bytes) {
            table.start = start;
            table.end = start + bytes;
        }
        table.code_end = table_user->address - start < bytes ? start + bytes : table.code_end;
    }
    if (table.end != 0) {
        table_user->fn(&table, table_user->user);
    }
}

void xtc__modules_with_unwind_table(uintptr_t address, xtc__unwind_table_fn fn, void *user) {
    struct module_search search = {address, address + 1, PT_GNU_EH_FRAME, module_pass_table,
                                   &(struct module_table_user){address, fn, user}};

    (void)dl_iterate_phdr(module_visit, &search);
}
