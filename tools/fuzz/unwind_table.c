/*
 * The input is the segment that holds a module's .eh_frame_hdr and .eh_frame. Any rule may come of
 * it. The sanitizers check that the reader stays inside, and libFuzzer that it ends.
 */
#include "platforms/unwind/frame_rule.h"
#include "tools/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct input input = {data, size};
    const size_t header_at = take_byte(&input);
    const uintptr_t pc_offset = take_byte(&input);

    if (header_at < input.size) {
        const struct xtc__unwind_table table = {.header = input.data + header_at,
                                                .start = (uintptr_t)input.data,
                                                .end = (uintptr_t)input.data + input.size};

        (void)xtc__frame_rule_in(&table, (uintptr_t)table.header + pc_offset);
    }
    return 0;
}
