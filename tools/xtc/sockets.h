/* Finding programs' admin sockets. */
#ifndef XTC_TOOLS_XTC_SOCKETS_H
#define XTC_TOOLS_XTC_SOCKETS_H

#include <glob.h>
#include <stdbool.h>

struct socket_place {
    unsigned uid;    /* the program's */
    char usual[512]; /* where its socket is if it shares our /tmp */
    char own[512];   /* the same through its own root, as in a container */
};

/* False if there is no such process. */
bool sockets_of(int pid, struct socket_place *out);

/* All that the user may reach, dead ones included. Release them with globfree(). */
void sockets_list(glob_t *out);

#endif
