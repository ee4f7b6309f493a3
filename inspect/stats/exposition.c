#include "inspect/stats/exposition.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/stats/figures.h"
#include "inspect/stats/metric.h"
#include "inspect/stats/remembered.h"
#include "platforms/os/cancel.h"
#include "xtc/base/error.h"
#include "xtc/base/writer.h"
#include "xtc/mem/block.h"

/*
 * Returns the text, from malloc(). If memory runs out, it sets the error of `call` and returns
 * NULL.
 */
static char *exposition_make(const char *call, size_t *size) {
    char *text = NULL;
    FILE *out;
    bool is_whole;

    xtc__runtime_enter();
    *size = 0;
    out = open_memstream(&text, size);
    is_whole = out != NULL && xtc__figures_print(out) && xtc__remembered_print(out);
    if (out != NULL) {
        xtc__metrics_print(out);
        is_whole = is_whole && ferror(out) == 0;
        is_whole = fclose(out) == 0 && is_whole && text != NULL;
    }
    if (!is_whole) {
        free(text);
        (void)xtc__mem_fail(call, *size, ENOMEM);
        return NULL;
    }
    return text;
}

int xtc__metrics_write(const char *call, int fd,
                       int (*put)(int fd, const void *data, size_t size)) {
    size_t size;
    char *text = exposition_make(call, &size);
    int errnum;

    if (text == NULL) {
        return XTC_E_NOMEM;
    }
    errnum = put(fd, text, size);
    free(text);
    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(XTC_E_IO, errnum, call, "cannot write to descriptor %d", fd);
}

int xtc_metrics_dump_prometheus(int fd) {
    XTC_HOLD_OFF_CANCEL;
    return xtc__metrics_write(__func__, fd, xtc__write_all);
}

int xtc_metrics_text(char **text, size_t *size) {
    XTC_HOLD_OFF_CANCEL;
    size_t length;
    char *made;

    if (text == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    made = exposition_make(__func__, &length);
    *text = made != NULL ? xtc__alloc(__func__, length + 1) : NULL;
    if (*text != NULL) {
        memcpy(*text, made, length + 1);
    }
    if (size != NULL) {
        *size = *text != NULL ? length : 0;
    }
    free(made);
    return *text != NULL ? XTC_OK : XTC_E_NOMEM;
}
