/* Fetches a profile in such a way that its symbols can be read where this command runs. */
#ifndef XTC_TOOLS_XTC_PROFILE_H
#define XTC_TOOLS_XTC_PROFILE_H

#include "tools/xtc/client.h"

/*
 * Like client_end_profile(). It also makes a copy, beside `path`, of each file of code that is not
 * where the profile says, because it has been replaced or is in a container. If `path` is NULL, it
 * makes no copies.
 */
int profile_fetch(struct client *client, FILE *out, const char *path);

#endif
