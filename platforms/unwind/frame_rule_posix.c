/*
 * Reads .eh_frame: DWARF 5's call frame information (section 6.4), in the form that the Linux
 * Standard Base specifies. Only the frame's base, the return address and the frame pointer are
 * tracked. Every read is held to the table's segment, since looking at a stack must not crash a
 * program that has a library with a damaged table.
 *
 * libgcc's unwinder cannot be used instead: it works only on the calling thread's own stack, and
 * takes locks.
 */
#include "platforms/unwind/frame_rule.h"

#include <string.h>

#if defined(__x86_64__)
enum { CFI_FP = 6, CFI_SP = 7 };
#else
enum { CFI_FP = 29, CFI_SP = 31 };
#endif

enum {
    CFI_SAVED_STATES = 8,
    CFI_INDEX_ENCODING = 0x3b, /* signed 32 bits from the start of the header */
    /* These stand for an offset or register that is undefined, or whose rule is not supported. */
    CFI_UNDEFINED = INT32_MIN,
    CFI_TOO_HARD = INT32_MAX,
};

struct cfi_state {
    int64_t base_register, size, return_offset, fp_offset;
};

struct cfi_reader {
    const struct xtc__unwind_table *table;
    uintptr_t at, end; /* the next byte, and the end of the current entry */
    bool has_strayed;  /* it has tried to read outside the segment */
    uintptr_t location, target;
    uint64_t code_unit, return_register;
    int64_t data_unit;
    uint8_t address_encoding;
    bool has_augmentation;
    struct cfi_state now, initial, saved[CFI_SAVED_STATES];
    int n_saved;
};

/* Every read goes through this. Outside the segment it gives 0. */
static uint64_t cfi_fixed(struct cfi_reader *reader, size_t bytes) {
    const struct xtc__unwind_table *table = reader->table;
    uint64_t value = 0; /* both CPUs are little-endian */

    if (reader->at < table->start || reader->at > table->end || table->end - reader->at < bytes) {
        reader->has_strayed = true;
        return 0;
    }
    memcpy(&value, (const void *)reader->at, bytes);
    reader->at += bytes;
    return value;
}

static uint8_t cfi_byte(struct cfi_reader *reader) {
    return (uint8_t)cfi_fixed(reader, 1);
}

static uint64_t cfi_leb(struct cfi_reader *reader, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;

    do {
        byte = cfi_byte(reader);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while ((byte & 0x80) != 0);
    return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static int64_t cfi_offset(struct cfi_reader *reader, bool is_signed) {
    return (int64_t)(cfi_leb(reader, is_signed) * (uint64_t)reader->data_unit);
}

/* Reads an encoded pointer's raw value, without adding the base that its encoding names. */
static uint64_t cfi_encoded(struct cfi_reader *reader, uint8_t encoding) {
    switch (encoding & 7) {
    case 1:
        return cfi_leb(reader, false);
    case 2:
        return cfi_fixed(reader, 2);
    case 3:
        return cfi_fixed(reader, 4);
    default:
        return cfi_fixed(reader, 8);
    }
}

static void cfi_skip_block(struct cfi_reader *reader) {
    uint64_t bytes = cfi_leb(reader, false);

    reader->has_strayed |= reader->at + bytes < reader->at;
    reader->at += bytes;
}

static void cfi_set(struct cfi_reader *reader, uint64_t reg, int64_t offset) {
    if (reg == reader->return_register) {
        reader->now.return_offset = offset;
    } else if (reg == CFI_FP) {
        reader->now.fp_offset = offset;
    }
}

static void cfi_restore(struct cfi_reader *reader, uint64_t reg) {
    cfi_set(reader, reg, reg == CFI_FP ? reader->initial.fp_offset : reader->initial.return_offset);
}

/*
 * Executes an instruction that sets the rule of the register in its first operand. Returns false if
 * `op` is not such an instruction.
 */
static bool cfi_step_register(struct cfi_reader *reader, uint8_t op) {
    uint64_t reg = cfi_leb(reader, false);

    switch (op) {
    case 0x05: /* offset_extended */
    case 0x11: /* offset_extended_sf */
        cfi_set(reader, reg, cfi_offset(reader, op == 0x11));
        return true;
    case 0x06: /* restore_extended */
        cfi_restore(reader, reg);
        return true;
    case 0x07: /* undefined */
    case 0x08: /* same_value */
        cfi_set(reader, reg, op == 0x07 ? CFI_UNDEFINED : 0);
        return true;
    case 0x09: /* register */
    case 0x14: /* val_offset */
    case 0x15: /* val_offset_sf */
        (void)cfi_leb(reader, false);
        cfi_set(reader, reg, CFI_TOO_HARD);
        return true;
    case 0x10: /* expression */
    case 0x16: /* val_expression */
        cfi_skip_block(reader);
        cfi_set(reader, reg, CFI_TOO_HARD);
        return true;
    default:
        return false;
    }
}

static bool cfi_step_extended(struct cfi_reader *reader, uint8_t op) {
    struct cfi_state *now = &reader->now;

    switch (op) {
    case 0x00: /* nop */
    case 0x2d: /* AARCH64_negate_ra_state */
        return true;
    case 0x02: /* advance_loc1, 2 and 4 */
    case 0x03:
    case 0x04:
        reader->location += cfi_fixed(reader, (size_t)1 << (op - 2)) * reader->code_unit;
        return true;
    case 0x0a: /* remember_state */
        reader->saved[reader->n_saved % CFI_SAVED_STATES] = *now;
        return ++reader->n_saved <= CFI_SAVED_STATES;
    case 0x0b: /* restore_state */
        *now = reader->n_saved > 0 ? reader->saved[reader->n_saved - 1] : *now;
        return reader->n_saved-- > 0;
    case 0x0c: /* def_cfa */
    case 0x0d: /* def_cfa_register */
    case 0x12: /* def_cfa_sf */
        now->base_register = (int64_t)cfi_leb(reader, false);
        if (op != 0x0d) {
            now->size = op == 0x0c ? (int64_t)cfi_leb(reader, false) : cfi_offset(reader, true);
        }
        return true;
    case 0x0e: /* def_cfa_offset */
    case 0x13: /* def_cfa_offset_sf */
        now->size = op == 0x0e ? (int64_t)cfi_leb(reader, false) : cfi_offset(reader, true);
        return true;
    case 0x0f: /* def_cfa_expression */
        cfi_skip_block(reader);
        now->base_register = CFI_TOO_HARD;
        return true;
    case 0x2e: /* GNU_args_size */
        (void)cfi_leb(reader, false);
        return true;
    default:
        return cfi_step_register(reader, op);
    }
}

/* Executes instructions until the target address is passed. Returns false at an unknown one. */
static bool cfi_run(struct cfi_reader *reader) {
    while (!reader->has_strayed && reader->at < reader->end && reader->location <= reader->target) {
        uint8_t op = cfi_byte(reader);
        uint8_t operand = op & 0x3f;

        if (op >> 6 == 1) { /* advance_loc */
            reader->location += operand * reader->code_unit;
        } else if (op >> 6 == 2) { /* offset */
            cfi_set(reader, operand, cfi_offset(reader, false));
        } else if (op >> 6 == 3) { /* restore */
            cfi_restore(reader, operand);
        } else if (!cfi_step_extended(reader, op)) {
            return false;
        }
    }
    return !reader->has_strayed;
}

static bool cfi_open_entry(struct cfi_reader *reader, uintptr_t entry) {
    uint64_t bytes;

    reader->at = entry;
    bytes = cfi_fixed(reader, 4);
    reader->end = reader->at + (bytes != UINT32_MAX ? bytes : 0);
    return reader->end != reader->at;
}

/*
 * Reads a common information entry (CIE), which a group of functions shares, and executes its
 * initial instructions.
 */
static bool cfi_read_common(struct cfi_reader *reader, uintptr_t entry) {
    char augmentation[8] = "";
    const char *letters = augmentation;
    uint8_t version;

    if (!cfi_open_entry(reader, entry) || cfi_fixed(reader, 4) != 0) {
        return false;
    }
    version = cfi_byte(reader);
    for (size_t i = 0; (augmentation[i] = (char)cfi_byte(reader)) != '\0'; i++) {
        if (i == sizeof augmentation - 1) {
            return false;
        }
    }
    reader->code_unit = cfi_leb(reader, false);
    reader->data_unit = (int64_t)cfi_leb(reader, true);
    reader->return_register = version == 1 ? cfi_fixed(reader, 1) : cfi_leb(reader, false);
    reader->has_augmentation = letters[0] == 'z';
    if (reader->has_augmentation) {
        uint64_t bytes = cfi_leb(reader, false);
        uintptr_t end = reader->at + bytes;

        for (letters++; *letters == 'R' || *letters == 'P' || *letters == 'L'; letters++) {
            uint8_t encoding = cfi_byte(reader);

            reader->address_encoding = *letters == 'R' ? encoding : reader->address_encoding;
            if (*letters == 'P') {
                (void)cfi_encoded(reader, encoding);
            }
        }
        reader->at = end;
    }
    return version <= 3 && (reader->has_augmentation || letters[0] == '\0') && cfi_run(reader);
}

/*
 * Searches .eh_frame_hdr for the last function that starts at or before the target. Returns its
 * frame description entry (FDE), or 0.
 */
static uintptr_t cfi_search(struct cfi_reader *reader) {
    const uintptr_t header = reader->at = (uintptr_t)reader->table->header;
    const uint8_t version = cfi_byte(reader);
    const uint8_t pointer_encoding = cfi_byte(reader);
    const uint8_t count_encoding = cfi_byte(reader);
    uintptr_t found = 0, pairs;
    uint64_t high;

    if (version != 1 || cfi_byte(reader) != CFI_INDEX_ENCODING) {
        return 0;
    }
    (void)cfi_encoded(reader, pointer_encoding);
    high = cfi_encoded(reader, count_encoding);
    pairs = reader->at;
    for (uint64_t low = 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uintptr_t start;

        reader->at = pairs + middle * 8;
        start = header + (uintptr_t)(int32_t)cfi_fixed(reader, 4);
        if (start <= reader->target) {
            reader->location = start;
            found = header + (uintptr_t)(int32_t)cfi_fixed(reader, 4);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static bool cfi_read(struct cfi_reader *reader) {
    uintptr_t entry = cfi_search(reader);
    uint32_t distance;

    if (entry == 0 || !cfi_open_entry(reader, entry)) {
        return false;
    }
    distance = (uint32_t)cfi_fixed(reader, 4);
    if (!cfi_read_common(reader, entry + 4 - distance)) {
        return false;
    }
    reader->initial = reader->now;
    (void)cfi_open_entry(reader, entry);
    reader->at += 4;
    (void)cfi_encoded(reader, reader->address_encoding);
    if (reader->target - reader->location >= cfi_encoded(reader, reader->address_encoding)) {
        return false;
    }
    if (reader->has_augmentation) {
        cfi_skip_block(reader);
    }
    return cfi_run(reader);
}

static bool cfi_is_plain(int64_t offset) {
    return offset > CFI_UNDEFINED && offset < CFI_TOO_HARD;
}

struct xtc__frame_rule xtc__frame_rule_in(const struct xtc__unwind_table *table, uintptr_t pc) {
    struct cfi_reader reader = {.table = table, .target = pc};
    const struct cfi_state *now = &reader.now;
    const bool is_read = cfi_read(&reader);

    if (is_read && now->return_offset == CFI_UNDEFINED) {
        return (struct xtc__frame_rule){.base = XTC__FRAME_ROOT};
    }
    if (is_read && (now->base_register == CFI_SP || now->base_register == CFI_FP) &&
        cfi_is_plain(now->size) && cfi_is_plain(now->return_offset) &&
        cfi_is_plain(now->fp_offset)) {
        return (struct xtc__frame_rule){
            now->base_register == CFI_SP ? XTC__FRAME_FROM_SP : XTC__FRAME_FROM_FP,
            (int32_t)now->size, (int32_t)now->return_offset, (int32_t)now->fp_offset};
    }
    return (struct xtc__frame_rule){.base = XTC__FRAME_UNKNOWN};
}

struct cfi_query {
    uintptr_t pc;
    struct xtc__frame_rule rule;
};

static void cfi_answer(const struct xtc__unwind_table *table, void *user) {
    struct cfi_query *query = user;

    query->rule = xtc__frame_rule_in(table, query->pc);
}

struct xtc__frame_rule xtc__frame_rule_at(uintptr_t pc) {
    struct cfi_query query = {.pc = pc};

    xtc__modules_with_unwind_table(pc, cfi_answer, &query);
    return query.rule;
}
