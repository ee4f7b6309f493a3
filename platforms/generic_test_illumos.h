/*
 * Declares the one illumos function that futex_illumos.c needs, so that generic_test.cc can run
 * that file on Linux.
 */
#ifndef XTC_PLATFORMS_GENERIC_TEST_ILLUMOS_H
#define XTC_PLATFORMS_GENERIC_TEST_ILLUMOS_H

#include <semaphore.h>
#include <time.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

int sem_reltimedwait_np(sem_t *semaphore, const struct timespec *timeout);

XTC_END_DECLS

#endif
