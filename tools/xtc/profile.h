/* Fetching a profile, so that its symbols can be read where this command runs. */
#ifndef XTC_TOOLS_XTC_PROFILE_H
#define XTC_TOOLS_XTC_PROFILE_H

#include "tools/xtc/client.h"

/*
 * client_end_profile(), and a copy beside `path` of each file of code that is not where the profile
 * says: it has been replaced, or lies in a container. A NULL `path` makes no copies.
 */
int profile_fetch(struct client *client, FILE *out, const char *path);

#endif
