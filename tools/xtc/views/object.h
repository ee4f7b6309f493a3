/* Finds the function, file and line of an address in one of the program's files of code. */
#ifndef XTC_TOOLS_XTC_VIEWS_OBJECT_H
#define XTC_TOOLS_XTC_VIEWS_OBJECT_H

#include "tools/xtc/client.h"

/* A position in the source code. The strings are from malloc(), and are not escaped. */
struct place {
    char *function;
    char *file; /* or NULL */
    int line;
    bool is_among_libxtc; /* it has no file, and lies between two of the library's functions */
};

struct object;

/* Opens a module's file. Returns NULL if no file with the module's build id can be read. */
struct object *object_open(int pid, const struct module *module);
void object_close(struct object *object);

/*
 * Stores the functions at `address` in an array from malloc(), with the innermost inlined one
 * first. Returns how many there are, which may be 0.
 */
size_t object_places(struct object *object, uintptr_t address, struct place **out);

#endif
