/* Finds the admin sockets of programs. */
#ifndef XTC_TOOLS_XTC_SOCKETS_H
#define XTC_TOOLS_XTC_SOCKETS_H

#include <glob.h>
#include <limits.h>
#include <stdbool.h>

struct socket_search {
    unsigned uid;              /* the program's effective uid */
    bool is_in_proc;           /* the program is listed in /proc */
    char usual[PATH_MAX + 32]; /* where the user would expect its socket */
    glob_t found;              /* the candidates; only connecting tells which is right */
};

/*
 * Finds the sockets that may belong to the process `pid`. Returns false if there is no such
 * process. Otherwise the caller releases `out->found` with globfree().
 */
bool sockets_of(int pid, struct socket_search *out);

/* Finds every socket that the user may reach, even dead ones. Release them with globfree(). */
void sockets_list(glob_t *out);

#endif
