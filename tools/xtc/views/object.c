#include "tools/xtc/views/object.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/xtc/views/memory.h"

struct object {
    Dwfl *session;
    Dwfl_Module *module;
};

/*
 * Finds how far the loader has moved the file's addresses. Returns false if the mapping covers none
 * of the file's code.
 */
static bool find_bias(int fd, const struct module *module, GElf_Addr *bias) {
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool is_found = false;
    GElf_Phdr header;

    for (int i = 0; elf != NULL && !is_found && gelf_getphdr(elf, i, &header) != NULL; i++) {
        is_found = header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0 &&
                   header.p_offset < module->offset + (module->end - module->start) &&
                   module->offset < header.p_offset + header.p_filesz;
        *bias = module->start - module->offset - (header.p_vaddr - header.p_offset);
    }
    (void)elf_end(elf);
    return is_found;
}

static bool has_build_id(Dwfl_Module *found, const struct module *module) {
    const unsigned char *bytes = NULL;
    GElf_Addr address;

    return module->build_id_size == 0 ||
           (dwfl_module_build_id(found, &bytes, &address) == module->build_id_size &&
            memcmp(bytes, module->build_id, module->build_id_size) == 0);
}

/*
 * Opens the file at `path` if it matches the module, and otherwise returns NULL. It frees `path`.
 */
static struct object *open_path(char *path, const struct module *module) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    struct object *object = zeroed(1, sizeof *object);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    GElf_Addr bias = 0;

    object->session = must(dwfl_begin(&callbacks));
    if (fd >= 0 && find_bias(fd, module, &bias)) {
        object->module = dwfl_report_elf(object->session, module->path, path, fd, bias, true);
    }
    if (object->module == NULL && fd >= 0) {
        (void)close(fd);
    }
    free(path);
    if (object->module == NULL || dwfl_report_end(object->session, NULL, NULL) != 0 ||
        !has_build_id(object->module, module)) {
        object_close(object);
        return NULL;
    }
    return object;
}

/*
 * Several paths are tried, because the program may be in a container, and its file may have been
 * replaced since it started.
 */
struct object *object_open(int pid, const struct module *module) {
    char *exe = formatted("/proc/%d/exe", pid);
    char target[4096] = "";
    struct object *object = NULL;

    (void)unsetenv("DEBUGINFOD_URLS"); /* or libdw would use the network */
    (void)elf_version(EV_CURRENT);
    if (readlink(exe, target, sizeof target - 1) > 0 && strcmp(target, module->path) == 0 &&
        strstr(target, " (deleted)") != NULL) {
        return open_path(exe, module);
    }
    free(exe);
    if (module->path[0] == '/' && module->build_id_size != 0) {
        object = open_path(formatted("%s", module->path), module);
    }
    object = object != NULL ? object
                            : open_path(formatted("/proc/%d/root%s", pid, module->path), module);
    /* This link is the only way to reach a deleted library, and only root may follow it. */
    object = object != NULL ? object
                            : open_path(formatted("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                  module->start, module->end),
                                        module);
    /* The executable may have been replaced since the program listed its code. */
    if (object == NULL && module->build_id_size != 0) {
        object = open_path(formatted("/proc/%d/exe", pid), module);
    }
    return object != NULL ? object : open_path(formatted("%s", module->path), module);
}

void object_close(struct object *object) {
    if (object != NULL) {
        dwfl_end(object->session);
        free(object);
    }
}

/*
 * Returns a symbol's name without any suffix, and demangled, from malloc(). libstdc++ is loaded
 * only on demand: anyone with C++ programs has it, and the command need not depend on it.
 */
static char *readable_name(const char *symbol) {
    static char *(*demangle)(const char *, char *, size_t *, int *);
    static bool has_tried_loading;
    char *name = must(strndup(symbol, strcspn(symbol, "@.")));
    char *plain;

    if (strncmp(name, "_Z", 2) == 0 && !has_tried_loading) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

        has_tried_loading = true;
        *(void **)&demangle = library != NULL ? dlsym(library, "__cxa_demangle") : NULL;
    }
    plain = strncmp(name, "_Z", 2) == 0 && demangle != NULL ? demangle(name, NULL, NULL, &(int){0})
                                                            : NULL;
    if (plain != NULL) {
        free(name);
    }
    return plain != NULL ? plain : name;
}

/*
 * Finds the compilation unit that contains `address`. clang writes no table of the units' address
 * ranges, and without one each unit has to be checked.
 */
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

    if (unit == NULL || dwarf_haspc(unit, address - *bias) != 1) {
        for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias)) != NULL &&
                          dwarf_haspc(unit, address - *bias) != 1;) {
        }
    }
    return unit;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *name_of(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

    name = name != NULL ? name : dwarf_diename(die);
    return name != NULL ? name : "?";
}

struct places {
    struct place *all;
    size_t count;
    const char *file; /* with `line`, the position for the next place that is added */
    int line;
};

static void add_place(struct places *places, const char *symbol) {
    const char *file = places->file;

    /* Bazel's builds record their paths with this prefix. */
    file = file != NULL && strncmp(file, "/proc/self/cwd/", 15) == 0 ? file + 15 : file;
    file = file != NULL && strncmp(file, "./", 2) == 0 ? file + 2 : file;
    places->all = with_room(places->all, places->count, sizeof *places->all);
    places->all[places->count++] = (struct place){
        readable_name(symbol), file != NULL ? must(strdup(file)) : NULL, places->line, false};
}

enum { SCOPES_MAX = 128 };

/*
 * Stores the debug entries that contain `address`, outermost first, and returns how many.
 * dwarf_getscopes() will not do, because it gives up on a function that was inlined from another
 * unit, as happens with link-time optimisation.
 */
static int find_scopes(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *out, int room) {
    Dwarf_Die child;

    for (int rc = room > 0 ? dwarf_child(parent, &child) : 1; rc == 0;
         rc = dwarf_siblingof(&child, &child)) {
        int count =
            dwarf_tag(&child) == DW_TAG_namespace ? find_scopes(&child, address, out, room - 1) : 0;

        if (count != 0) {
            return count;
        }
        if (dwarf_haspc(&child, address) == 1) {
            *out = child;
            return 1 + find_scopes(&child, address, out + 1, room - 1);
        }
    }
    return 0;
}

/*
 * Adds the functions that are inlined at `address`. It leaves `places->file` and `places->line` at
 * the position in the function that they were all inlined into.
 */
static void add_inlined(struct places *places, Dwarf_Die *unit, Dwarf_Addr address) {
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    Dwarf_Die scopes[SCOPES_MAX];
    int n_scopes = find_scopes(unit, address, scopes, SCOPES_MAX);
    Dwarf_Files *files = NULL;

    if (line != NULL && dwarf_lineno(line, &places->line) == 0) {
        places->file = dwarf_linesrc(line, NULL, NULL);
    }
    (void)dwarf_getsrcfiles(unit, &files, NULL);
    for (int i = n_scopes - 1; i >= 0 && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i--) {
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            add_place(places, name_of(&scopes[i]));
            places->file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
            places->line = (int)number_of(&scopes[i], DW_AT_call_line);
        }
    }
}

/*
 * The library's static functions have no prefix, and often no debug information. But a linker keeps
 * the functions of a file together, so the nearest ones that are global or prefixed are its own.
 * Link-time optimisation mixes them with the program's, which must then have debug information.
 */
static bool lies_among_libxtc(Dwfl_Module *module, GElf_Addr address) {
    GElf_Addr below = 0, above = UINT64_MAX, at = 0;
    bool is_below_ours = false, is_above_ours = false, has_main = false;

    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &at, NULL, NULL, NULL);
        bool is_ours = name != NULL && strncmp(name, "xtc_", 4) == 0;

        if (name == NULL || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
            (!is_ours && GELF_ST_BIND(symbol.st_info) == STB_LOCAL)) {
            continue;
        }
        has_main = has_main || strcmp(name, "main") == 0;
        if (at <= address && at >= below) {
            below = at;
            is_below_ours = is_ours;
        } else if (at > address && at < above) {
            above = at;
            is_above_ours = is_ours;
        }
    }
    return is_below_ours && is_above_ours &&
           (!has_main || dwfl_module_getdwarf(module, &at) != NULL);
}

size_t object_places(struct object *object, uintptr_t address, struct place **out) {
    struct places places = {0};
    Dwarf_Addr bias = 0;
    GElf_Off offset = 0;
    GElf_Sym found;
    const char *symbol =
        dwfl_module_addrinfo(object->module, address, &offset, &found, NULL, NULL, NULL);
    Dwarf_Die *unit = find_unit(object->module, address, &bias);

    if (symbol != NULL && (offset < found.st_size || offset == 0)) {
        if (unit != NULL) {
            add_inlined(&places, unit, address - bias);
        }
        add_place(&places, symbol);
        places.all->is_among_libxtc = unit == NULL && lies_among_libxtc(object->module, address);
    }
    *out = places.all;
    return places.count;
}
