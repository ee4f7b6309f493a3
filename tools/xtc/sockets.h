/* Finding programs' admin sockets. */
#ifndef XTC_TOOLS_XTC_SOCKETS_H
#define XTC_TOOLS_XTC_SOCKETS_H

#include <glob.h>
#include <limits.h>
#include <stdbool.h>

struct socket_search {
    unsigned uid;              /* the program's */
    bool is_in_proc;           /* /proc describes it */
    char usual[PATH_MAX + 32]; /* where the user would expect its socket */
    glob_t found;              /* the sockets that may be its; only a connection tells */
};

/* False if there is no such process. Otherwise release `found` with globfree(). */
bool sockets_of(int pid, struct socket_search *out);

/* All that the user may reach, dead ones included. Release them with globfree(). */
void sockets_list(glob_t *out);

#endif
