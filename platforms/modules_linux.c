#include "platforms/modules.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "platforms/descriptors.h"

/* For the segments of one type in the module whose code meets a range of addresses. */
struct module_search {
    uintptr_t start, end;
    uint32_t segment_type;
    void (*fn)(const uint8_t *segment, const ElfW(Phdr) * header, void *user);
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
            search->fn((const uint8_t *)(module->dlpi_addr + each->p_vaddr), each, search->user);
        }
    }
    return has_address;
}

static void module_read_build_id(const uint8_t *notes, const ElfW(Phdr) * header, void *user) {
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

/* A line reads "start-end r-xp offset device inode path". False if it is not a file's code. */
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

/* The kernel's list has whole paths and file offsets, which the loader's lacks. */
int xtc__modules_each(void (*fn)(const struct xtc__code_mapping *mapping, void *user), void *user) {
    FILE *maps = xtc__os_open_stream("/proc/self/maps");
    char *line = NULL;
    size_t cap = 0;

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

struct module_table_user {
    void (*fn)(const uint8_t *table, void *user);
    void *user;
};

static void module_pass_table(const uint8_t *table, const ElfW(Phdr) * header, void *arg) {
    const struct module_table_user *table_user = arg;

    (void)header;
    table_user->fn(table, table_user->user);
}

void xtc__modules_with_unwind_table(uintptr_t address, void (*fn)(const uint8_t *table, void *user),
                                    void *user) {
    struct module_search search = {address, address + 1, PT_GNU_EH_FRAME, module_pass_table,
                                   &(struct module_table_user){fn, user}};

    (void)dl_iterate_phdr(module_visit, &search);
}
