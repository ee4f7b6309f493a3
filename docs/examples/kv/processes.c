#include "docs/examples/kv/processes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xtc_inspect.h>

#include "docs/examples/kv/reply.h"

static const char *state_of(const xtc_proc_info_t *info) {
    static const char *const waits[] = {
        [XTC_PARK_NONE] = "parked",     [XTC_PARK_FD] = "socket",
        [XTC_PARK_TIMER] = "timer",     [XTC_PARK_MAILBOX] = "mailbox",
        [XTC_PARK_AIO] = "file",        [XTC_PARK_BLOCKING] = "pool",
        [XTC_PARK_SYNC] = "lock",       [XTC_PARK_LWLOCK] = "lock",
        [XTC_PARK_LOCKMGR] = "lock",    [XTC_PARK_FUTURE] = "future",
        [XTC_PARK_CHANNEL] = "channel", [XTC_PARK_SELECT] = "select",
        [XTC_PARK_GROUP] = "group"};

    if (info->run_state != XTC_PROC_PARKED) {
        return info->run_state == XTC_PROC_RUNNING ? "running" : "ready";
    }
    return waits[(size_t)info->park_reason < sizeof waits / sizeof *waits ? info->park_reason : 0];
}

/* One that has ended since the snapshot has no name. */
static int add_process(const xtc_proc_info_t *info, void *out) {
    char name[XTC_PROC_NAME_MAX + 1], line[sizeof name + 128];
    int length;

    (void)xtc_proc_name(info->pid, name, sizeof name);
    length = snprintf(line, sizeof line,
                      "pid=%" PRIu64 " state=%s mailbox=%zu peak=%zu received=%" PRIu64 " name=%s",
                      info->pid, state_of(info), info->mbox_len, info->mbox_peak,
                      info->mbox_recv_total, name);
    kv_reply_bulk(out, (struct kv_bytes){line, (size_t)length});
    return 0;
}

/* The count is known last, so the array's header is added at the end and moved to the front. */
void kv_reply_processes(struct kv_buffer *out) {
    size_t start = out->len, end;
    int count = xtc_inspect_procs(add_process, out);
    char header[KV_INTEGER_TEXT_MAX + 3];

    if (count < 0) {
        kv_reply_error(out, "ERR no memory for the list");
        return;
    }
    end = out->len;
    kv_reply_array(out, (size_t)count);
    memcpy(header, out->data + end, out->len - end);
    memmove(out->data + start + (out->len - end), out->data + start, end - start);
    memcpy(out->data + start, header, out->len - end);
}
