/*
 * Matching call sites on x86-64. Instructions are not decoded, only searched for byte patterns.
 * Bytes that merely look like a jump can at worst make a call count as possible.
 */
#include "platforms/unwind/call_site.h"

#include <string.h>

#include "platforms/unwind/modules.h"

enum { SITE_CALL = 0xe8, SITE_CALL_BYTES = 5 };

/*
 * The bounds of the function that contains `address`. Both are 0 if there is no such function, or
 * if it is the last of its module, whose end is unknown.
 */
struct site_function {
    uintptr_t address;
    uintptr_t start, end;
};

static uintptr_t site_relative(const uint8_t *field, const uint8_t *base) {
    int32_t offset;

    memcpy(&offset, field, sizeof offset);
    return (uintptr_t)base + (uintptr_t)(intptr_t)offset;
}

/*
 * Finds a function's bounds in .eh_frame_hdr, which lists where each function starts. Only the
 * encoding that every linker uses is supported.
 */
static void site_search(const struct xtc__unwind_table *table, void *user) {
    static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
    struct site_function *function = user;
    const size_t room = table->end - (uintptr_t)table->header;
    const uint8_t *header = table->header;
    const uint8_t *pairs = header + 12;
    uint32_t count, low = 0;

    if (room < 12 || memcmp(header, usual, sizeof usual) != 0) {
        return;
    }
    memcpy(&count, header + 8, sizeof count);
    if (count > (room - 12) / 8) {
        return;
    }
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (site_relative(pairs + (size_t)middle * 8, header) <= function->address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low != 0 && low != count) {
        function->start = site_relative(pairs + (size_t)(low - 1) * 8, header);
        function->end = site_relative(pairs + (size_t)low * 8, header);
        function->end = function->end < table->code_end ? function->end : table->code_end;
    }
}

static struct site_function site_function_at(uintptr_t address) {
    struct site_function function = {.address = address};

    xtc__modules_with_unwind_table(address, site_search, &function);
    return function;
}

static bool site_is_in(struct site_function function, uintptr_t address) {
    return address >= function.start && address < function.end;
}

/*
 * Whether `from` may jump to `to`, either by a tail call or because `to` is a part of `from` that
 * the compiler has moved elsewhere.
 */
static bool site_may_jump(struct site_function from, struct site_function to) {
    const uint8_t *end = (const uint8_t *)from.end;

    for (const uint8_t *at = (const uint8_t *)from.start; at + 2 <= end; at++) {
        bool is_indirect = at[0] == 0xff && (at[1] & 0x38) == 0x20;
        bool is_short = at[0] == 0xeb && (uintptr_t)(at + 2 + (int8_t)at[1]) == to.start;
        bool is_near = (at[0] == 0xe9 || (at[0] & 0xf0) == 0x80) && at + 5 <= end &&
                       site_is_in(to, site_relative(at + 1, at + 5));

        if ((is_indirect && (at[1] == 0x25 || at[1] >= 0xe0)) || is_short || is_near) {
            return true;
        }
    }
    return false;
}

enum xtc__call_match xtc__call_site_match(uintptr_t return_address, uintptr_t pc) {
    const uint8_t *after = (const uint8_t *)return_address;
    struct site_function wanted = site_function_at(pc);
    struct site_function called = {0};

    if (after[-SITE_CALL_BYTES] == SITE_CALL) {
        called = site_function_at(site_relative(after - 4, after));
    }
    if (wanted.start != 0 && called.address == wanted.start) {
        return XTC__CALL_EXACT;
    }
    if (site_is_in(wanted, return_address - 1)) {
        return XTC__CALL_ELSEWHERE; /* left by a finished call that the function itself made */
    }
    return called.start == 0 || called.start != called.address || site_may_jump(called, wanted)
               ? XTC__CALL_POSSIBLE
               : XTC__CALL_ELSEWHERE;
}
