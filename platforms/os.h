/* Small calls that each system spells its own way. */
#ifndef XTC_PLATFORMS_OS_H
#define XTC_PLATFORMS_OS_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct pollfd;

/* Names the calling thread for ps, top and debuggers. At most 15 bytes. */
void xtc__os_name_thread(const char *name);

/* getenv(), but NULL in a set-uid program and for an empty value. */
const char *xtc__os_setting(const char *name);

/* poll() in nanoseconds. Returns its count or a negative errno. */
int xtc__os_poll(struct pollfd *fds, size_t count, int64_t timeout_ns);

/* A descriptor, `in`, that any thread can make readable. */
struct xtc__doorbell {
    int in, out;
};

int xtc__doorbell_open(struct xtc__doorbell *doorbell);        /* 0 or an errno */
void xtc__doorbell_ring(const struct xtc__doorbell *doorbell); /* errno is kept */
void xtc__doorbell_clear(const struct xtc__doorbell *doorbell);
void xtc__doorbell_close(const struct xtc__doorbell *doorbell);

XTC_END_DECLS

#endif
