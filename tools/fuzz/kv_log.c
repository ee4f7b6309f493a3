/*
 * The input describes a log file, piece by piece: plain bytes, zeros, or the body of a record that
 * gets good checksums. kv must open that file or refuse it, and open it after a repair.
 */
#include <fcntl.h>

#include "docs/examples/kv/log.h"
#include "docs/examples/kv/record.h"
#include "docs/examples/kv/repair.h"
#include "tools/fuzz/kv_simulation.h"

static void add_record(struct kv_buffer *file, struct input body, int64_t shift) {
    struct kv_buffer record = {0};

    kv_record_begin(&record);
    kv_buffer_append(&record, body.data, body.size);
    kv_record_end(&record, (int64_t)file->len + shift);
    kv_buffer_append(file, record.data, record.len);
    kv_buffer_free(&record);
}

static void add_piece(struct kv_buffer *file, struct input *input) {
    const uint8_t op = take_byte(input);
    const struct input piece = take_piece(input);
    const size_t amount = op >> 3;

    switch (op % 8) {
    case 0:
        kv_buffer_append(file, piece.data, piece.size);
        break;
    case 1:
        memset(kv_buffer_reserve(file, amount * 32 + 1), 0, amount * 32 + 1);
        file->len += amount * 32 + 1;
        break;
    case 2:
        file->len -= amount < file->len ? amount : file->len;
        break;
    case 3:
        kv_buffer_append(file, KV_FILE_HEADER, KV_FILE_HEADER_BYTES);
        break;
    default: /* 4 gives a record that has moved since it was written */
        add_record(file, piece, op % 8 == 4 ? (int64_t)amount : 0);
    }
}

/* Returns whether the file starts as a log does. */
static bool write_log(struct input input) {
    struct kv_buffer file = {0};
    bool has_header;
    int fd;

    while (input.size != 0) {
        add_piece(&file, &input);
    }
    EXPECT(xtc_aio_open("/data/kv.log", O_WRONLY | O_CREAT, 0600, &fd) == XTC_OK);
    EXPECT(file.len == 0 || xtc_aio_pwrite(fd, file.data, (uint32_t)file.len, 0) == (int)file.len);
    EXPECT(xtc_aio_close(fd) == XTC_OK);
    has_header = file.data != NULL && file.len >= KV_FILE_HEADER_BYTES &&
                 memcmp(file.data, KV_FILE_HEADER, KV_FILE_HEADER_BYTES) == 0;
    kv_buffer_free(&file);
    return has_header;
}

static bool log_opens(void) {
    struct kv_store store = {0};
    struct kv_log log;
    bool opens;

    EXPECT(xtc_arwlock_create(&store.lock) == XTC_OK);
    opens = kv_log_open(&log, &config, &store);
    EXPECT(!opens || kv_log_finish(&log));
    kv_log_close(&log);
    kv_store_clear(&store);
    xtc_arwlock_destroy(store.lock);
    return opens;
}

static void check(void *input) {
    const bool has_header = write_log(*(struct input *)input);

    EXPECT(log_opens() || kv_repair(&config) ? log_opens() : !has_header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    simulate(check, &(struct input){data, size});
    return 0;
}
