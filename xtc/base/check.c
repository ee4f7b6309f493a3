#include "xtc/base/check.h"

#include <stdlib.h>

#include "xtc/base/report.h"
#include "xtc/base/text.h"

void xtc__panic(const char *function, const char *what) {
    char line[512] = "internal error in ";

    xtc__text_add(line, sizeof line, function);
    xtc__text_add(line, sizeof line, ": ");
    xtc__text_add(line, sizeof line, what);
    xtc__report_to_stderr(line);
    abort();
}
