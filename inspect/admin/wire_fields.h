/* Reading and writing the fields of a record, as wire.h describes them. */
#ifndef XTC_INSPECT_ADMIN_WIRE_FIELDS_H
#define XTC_INSPECT_ADMIN_WIRE_FIELDS_H

#include <string.h>

#include "inspect/admin/wire.h"

/* When writing, it appends `value`. When reading, it returns the next number, or 0 at the end. */
static inline uint64_t xtc__wire_number(struct xtc__wire *wire, uint64_t value) {
    uint8_t *at = wire->at;
    uint64_t read = 0;

    if (!wire->is_reading) {
        for (; value >= 0x80; value >>= 7) {
            *at++ = (uint8_t)(value | 0x80);
        }
        *at++ = (uint8_t)value;
    }
    for (unsigned shift = 0; wire->is_reading && at < wire->end && shift < 64; shift += 7) {
        read |= (uint64_t)(*at & 0x7f) << shift;
        if ((*at++ & 0x80) == 0) {
            break;
        }
    }
    wire->at = at;
    return read;
}

/* Reads or writes one numeric field. It only reads `field` when the body is being written. */
#define XTC__WIRE_FIELD(wire, field)                                                               \
    ((wire)->is_reading ? (void)((field) = (__typeof__(field))xtc__wire_number(wire, 0))           \
                        : (void)xtc__wire_number(wire, (uint64_t)(field)))

static inline void xtc__wire_text(struct xtc__wire *wire, char *text, size_t cap) {
    size_t length = wire->is_reading ? 0 : strlen(text);

    XTC__WIRE_FIELD(wire, length);
    if (wire->is_reading) {
        length = length < (size_t)(wire->end - wire->at) ? length : (size_t)(wire->end - wire->at);
        memcpy(text, wire->at, length < cap ? length : cap - 1);
        text[length < cap ? length : cap - 1] = '\0';
    } else {
        memcpy(wire->at, text, length);
    }
    wire->at += length;
}

/*
 * Reads or writes a count followed by that many numbers. A reader keeps the first `cap` of them,
 * and returns how many it kept.
 */
static inline int xtc__wire_list(struct xtc__wire *wire, uint64_t *numbers, int count, int cap) {
    uint64_t wanted = (uint64_t)count;
    int i = 0;

    XTC__WIRE_FIELD(wire, wanted);
    for (; (uint64_t)i < wanted && (!wire->is_reading || wire->at < wire->end); i++) {
        uint64_t spare;
        uint64_t *number = i < cap ? &numbers[i] : &spare;

        if (wire->is_reading) {
            *number = xtc__wire_number(wire, 0);
        } else {
            (void)xtc__wire_number(wire, numbers[i]);
        }
    }
    return i < cap ? i : cap;
}

#endif
