/* The input is the segment that holds a module's .eh_frame_hdr and .eh_frame. */
#include "platforms/unwind/frame_rule.h"
#include "tools/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct input input = {data, size};
    const size_t header_at = take_byte(&input);
    const uintptr_t pc_offset = take_byte(&input);

    if (header_at < input.size) {
        const struct xtc__unwind_table table = {input.data + header_at, (uintptr_t)input.data,
                                                (uintptr_t)input.data + input.size};
        const struct xtc__frame_rule rule =
            xtc__frame_rule_in(&table, (uintptr_t)table.header + pc_offset);

        EXPECT(rule.base >= XTC__FRAME_UNKNOWN && rule.base <= XTC__FRAME_FROM_FP);
    }
    return 0;
}
