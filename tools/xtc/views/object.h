/* One executable file of the program's, and what its debug information says of an address. */
#ifndef XTC_TOOLS_XTC_VIEWS_OBJECT_H
#define XTC_TOOLS_XTC_VIEWS_OBJECT_H

#include "tools/xtc/client.h"

/* The texts are from malloc, and not escaped. */
struct place {
    char *function;
    char *file; /* or NULL */
    int line;
};

struct object;

/* NULL if no file with the module's build id can be read. */
struct object *object_open(int pid, const struct module *module);
void object_close(struct object *object);

/* The functions at `address`, the innermost inlined one first. Returns how many, which may be 0. */
size_t object_places(struct object *object, uintptr_t address, struct place **out);

#endif
