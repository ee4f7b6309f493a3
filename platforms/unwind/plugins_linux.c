/*
 * The dynamic loader keeps a list of the loaded libraries for debuggers (<link.h>), and dlopen()
 * appends to it. The libraries that the program started with come first and are never unloaded. The
 * last of those is the *anchor*. The plug-ins are whatever follows it, and xtc__plugins_flag() is
 * the address of its `l_next`.
 *
 * The loader changes the list under a lock that dl_iterate_phdr() also holds, so the list is walked
 * only inside that call. Elsewhere it is only compared with a saved copy, and a link is followed
 * only if the copy has it too.
 */
#include "platforms/unwind/plugins.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "platforms/cpu/sanitizer.h"
#include "platforms/unwind/modules.h"

/* Weak, because before glibc 2.34 these are in libdl. A program that has plug-ins has that too. */
static __typeof__(dlopen) plugins_dlopen __attribute__((weakref("dlopen")));
static __typeof__(dlsym) plugins_dlsym __attribute__((weakref("dlsym")));
static __typeof__(dladdr) plugins_dladdr __attribute__((weakref("dladdr")));
static __typeof__(dlclose) plugins_dlclose __attribute__((weakref("dlclose")));
static __typeof__(dlerror) plugins_dlerror __attribute__((weakref("dlerror")));

/* Atomic: the anchor, or a dummy record if the loader has no list. NULL until first needed. */
static const struct link_map *plugins_anchor;

static const ElfW(Dyn) * plugins_tag(const ElfW(Dyn) * from, ElfW(Sxword) tag) {
    while (from != NULL && from->d_tag != DT_NULL && from->d_tag != tag) {
        from++;
    }
    return from != NULL && from->d_tag == tag ? from : NULL;
}

/* Whether `user` names `path` as a library that it needs. */
static bool plugins_is_needed_by(const struct link_map *user, const char *path) {
    const ElfW(Dyn) *table = plugins_tag(user->l_ld, DT_STRTAB);
    const char *slash = strrchr(path, '/');
    const char *names;

    if (table == NULL) {
        return false;
    }
    /* Some loaders have added the library's base to this address, and some have not. */
    names =
        (const char *)(table->d_un.d_ptr + (table->d_un.d_ptr < user->l_addr ? user->l_addr : 0));
    for (const ElfW(Dyn) *need = plugins_tag(user->l_ld, DT_NEEDED); need != NULL;
         need = plugins_tag(need + 1, DT_NEEDED)) {
        const char *name = names + need->d_un.d_val;

        if (strcmp(name, path) == 0 || (slash != NULL && strcmp(name, slash + 1) == 0)) {
            return true;
        }
    }
    return false;
}

/*
 * Whether a library that comes after the loader in the list was loaded at start-up. That is so if
 * it is the vDSO, or if an earlier library depends on it.
 */
static bool plugins_is_permanent(const struct link_map *library) {
    bool is_permanent = library->l_addr == getauxval(AT_SYSINFO_EHDR);

    for (const struct link_map *user = library->l_prev; !is_permanent && user != NULL;
         user = user->l_prev) {
        is_permanent = plugins_is_needed_by(user, library->l_name);
    }
    return is_permanent;
}

/*
 * A callback of dl_iterate_phdr() that finds the anchor. It runs only for the first module, which
 * is the main program.
 */
static int plugins_find_anchor(struct dl_phdr_info *program, size_t size, void *out) {
    const ElfW(Dyn) *entry = NULL;
    const struct r_debug *debug;
    const struct link_map *anchor;

    (void)size;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type == PT_DYNAMIC) {
            entry =
                plugins_tag((void *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr), DT_DEBUG);
        }
    }
    debug = entry != NULL ? (const struct r_debug *)entry->d_un.d_ptr : NULL;
    if (debug == NULL || debug->r_map == NULL) {
        return 1;
    }
    /* Whatever precedes the loader was there at the start, including what was preloaded. */
    anchor = debug->r_map;
    for (const struct link_map *each = anchor; each != NULL; each = each->l_next) {
        anchor = debug->r_ldbase != 0 && each->l_addr == debug->r_ldbase ? each : anchor;
    }
    while (anchor->l_next != NULL && plugins_is_permanent(anchor->l_next)) {
        anchor = anchor->l_next;
    }
    *(const struct link_map **)out = anchor;
    return 1;
}

static const struct link_map *plugins_get_anchor(void) {
    static const struct link_map no_list;
    const struct link_map *anchor = XTC_PEEK(&plugins_anchor);

    if (XTC_UNLIKELY(anchor == NULL)) {
        anchor = &no_list;
        (void)dl_iterate_phdr(plugins_find_anchor, (void *)&anchor);
        XTC_POKE(&plugins_anchor, anchor);
    }
    return anchor;
}

const void *const *xtc__plugins_flag(void) {
    return (const void *const *)&plugins_get_anchor()->l_next;
}

static int plugins_list(struct dl_phdr_info *program, size_t size, void *out) {
    struct xtc__plugins *seen = out;

    (void)program, (void)size;
    seen->count = 0;
    for (const struct link_map *each = XTC_PEEK(&plugins_anchor)->l_next; each != NULL;
         each = each->l_next, seen->count++) {
        if (seen->count < XTC__PLUGINS_LISTED_MAX) {
            seen->records[seen->count] = each;
        }
        seen->last_dynamic = each->l_ld;
    }
    return 1;
}

/*
 * Whether the list after `at` is the same as `seen`. It takes no lock. A record is read only just
 * after it was found in the list. If another thread's dlclose() frees it in between, the value that
 * is read is only compared, and never dereferenced.
 */
static bool plugins_match(const struct link_map *at, const struct xtc__plugins *seen) {
    for (size_t i = 0; i < seen->count; i++) {
        if (XTC_PEEK(&at->l_next) != seen->records[i]) {
            return false;
        }
        at = seen->records[i];
    }
    return XTC_PEEK(&at->l_next) == NULL &&
           (seen->count == 0 || XTC_PEEK(&at->l_ld) == seen->last_dynamic);
}

bool xtc__plugins_changed(struct xtc__plugins *seen) {
    const struct link_map *anchor = plugins_get_anchor();

    /* Under a sanitizer, compare versions instead, since plugins_match() may read freed memory. */
    if (seen->count > (XTC_UNDER_SANITIZER ? 0 : XTC__PLUGINS_LISTED_MAX)
            ? seen->version == xtc__modules_version()
            : plugins_match(anchor, seen)) {
        return false;
    }
    seen->version = xtc__modules_version();
    (void)dl_iterate_phdr(plugins_list, seen);
    return true;
}

struct plugins_search {
    size_t n_to_skip;
    char *path; /* from malloc */
};

static bool plugins_include(ElfW(Addr) base) {
    const struct link_map *each = XTC_PEEK(&plugins_anchor)->l_next;

    while (each != NULL && each->l_addr != base) {
        each = each->l_next;
    }
    return each != NULL;
}

static int plugins_name_next_with_tls(struct dl_phdr_info *library, size_t size, void *arg) {
    struct plugins_search *search = arg;

    (void)size;
    if (library->dlpi_tls_modid == 0 || !plugins_include(library->dlpi_addr) ||
        search->n_to_skip-- != 0) {
        return 0;
    }
    search->path = strdup(library->dlpi_name);
    return 1;
}

/*
 * Returns the address of `symbol` if the library at `path` itself defines it, and then leaves the
 * library open so that it stays loaded. The check is needed because dlsym() also searches a
 * library's dependencies.
 */
static void *plugins_keep_if_defines(const char *path, const char *symbol) {
    void *library = plugins_dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *address = library != NULL ? plugins_dlsym(library, symbol) : NULL;
    Dl_info definer;

    if (address != NULL && plugins_dladdr(address, &definer) != 0 &&
        strcmp(definer.dli_fname, path) == 0) {
        return address;
    }
    if (library != NULL) {
        (void)plugins_dlclose(library);
    }
    (void)plugins_dlerror(); /* clears the error, so that the program does not see it */
    return NULL;
}

void *xtc__plugins_find_with_tls(const char *symbol) {
    void *address = NULL;

    (void)plugins_get_anchor();
    /* Find one plug-in per iteration, since dlopen() inside dl_iterate_phdr() could deadlock. */
    for (size_t index = 0; address == NULL && plugins_dlopen != NULL; index++) {
        struct plugins_search search = {.n_to_skip = index};

        (void)dl_iterate_phdr(plugins_name_next_with_tls, &search);
        if (search.path == NULL) {
            break;
        }
        address = plugins_keep_if_defines(search.path, symbol);
        free(search.path);
    }
    return address;
}
