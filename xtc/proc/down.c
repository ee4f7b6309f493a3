#include "xtc/proc/down.h"

#include <string.h>

#include "xtc/base/error.h"

struct __attribute__((packed)) down_payload {
    uint8_t tag;
    uint64_t ref;
    xtc_pid_t pid;
    int reason;
    uint8_t kind;
};

struct __attribute__((packed)) exit_payload {
    uint8_t tag;
    int reason;
    xtc_pid_t pid;
    uint8_t kind;
};

_Static_assert(sizeof(struct down_payload) == XTC_SIGNAL_SIZE_MAX, "the documented layout");

struct xtc__block *xtc__signal_alloc(const char *call) {
    return xtc__block_alloc(call, XTC_SIGNAL_SIZE_MAX);
}

void xtc__signal_fill(struct xtc__block *message, const xtc_down_info_t *info) {
    struct down_payload as_down = {'D', info->ref, info->pid, info->reason, (uint8_t)info->kind};
    struct exit_payload as_exit = {'E', info->reason, info->pid, (uint8_t)info->kind};
    size_t size = info->ref != 0 ? sizeof as_down : sizeof as_exit;

    /*
     * A block that has no size class is charged by its size, so a change of size changes the
     * charge.
     */
    if (message->class_bytes == 0) {
        (void)xtc__mem_charge_shared((int64_t)size - (int64_t)message->size, false);
    }
    message->size = size;
    memcpy(xtc__block_data(message), info->ref != 0 ? (void *)&as_down : &as_exit, message->size);
    message->from = info->pid;
    message->kind = XTC__BLOCK_SIGNAL;
}

static int down_unpack(const char *call, const uint8_t *bytes, size_t size, xtc_down_info_t *out) {
    struct down_payload as_down;
    struct exit_payload as_exit;

    if (bytes == NULL || out == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the message or the output is NULL");
    }
    if (size == sizeof as_down && bytes[0] == 'D') {
        memcpy(&as_down, bytes, size);
        *out = (xtc_down_info_t){as_down.pid, as_down.kind, as_down.reason, as_down.ref, {0}};
    } else if (size == sizeof as_exit && bytes[0] == 'E') {
        memcpy(&as_exit, bytes, size);
        *out = (xtc_down_info_t){as_exit.pid, as_exit.kind, as_exit.reason, 0, {0}};
    } else {
        return xtc__fail(XTC_E_INVAL, call, "the message is not a DOWN or an EXIT");
    }
    return XTC_OK;
}

int xtc_down_unpack(const void *bytes, size_t size, xtc_down_info_t *out) {
    return down_unpack(__func__, bytes, size, out);
}

static int down_decode(const char *call, const void *msg, size_t size, xtc_down_info_t *out) {
    xtc_down_info_t info;
    int rc = down_unpack(call, msg, size, out != NULL ? &info : NULL);

    if (rc != XTC_OK) {
        return rc;
    }
    if (xtc__block_of(msg)->kind != XTC__BLOCK_SIGNAL) {
        return xtc__fail(XTC_E_INVAL, call, "the message only looks like a DOWN or an EXIT");
    }
    *out = info;
    return XTC_OK;
}

int xtc_down_decode_ex(const void *msg, size_t size, xtc_down_info_t *out) {
    return down_decode(__func__, msg, size, out);
}

int xtc_down_decode(const void *msg, size_t size, xtc_pid_t *pid, int *reason) {
    xtc_down_info_t info;
    int rc = down_decode(__func__, msg, size, &info);

    if (rc != XTC_OK) {
        return rc;
    }
    if (info.ref == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the message is an EXIT; use xtc_down_decode_ex");
    }
    if (pid != NULL) {
        *pid = info.pid;
    }
    if (reason != NULL) {
        *reason = info.reason;
    }
    return XTC_OK;
}
