// All that a test of the runtime needs.
#ifndef XTC_TESTING_TESTING_H
#define XTC_TESTING_TESTING_H

#include "xtc/testing/checks.h"
#include "xtc/testing/host.h"
#include "xtc/testing/io.h"
#include "xtc/testing/runtime.h"
#include "xtc/testing/sim.h"

#endif
