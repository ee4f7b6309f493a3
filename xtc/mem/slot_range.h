/*
 * Slot ranges: the part of each slot table that is set aside for one simulation. A range is emptied
 * when its simulation ends, so that the next simulation gets the same tokens. Those tokens never
 * equal the token of a real process or timer.
 */
#ifndef XTC_MEM_SLOT_RANGE_H
#define XTC_MEM_SLOT_RANGE_H

#include "xtc/mem/slots.h"

/*
 * To initialise a range, zero it and set `number`, which must be below XTC__SLOT_RANGES and differ
 * from that of every other range in use.
 */
struct xtc__slot_range {
    int number;
    size_t n_issued; /* slots allocated, minus those that the simulation itself has freed */
    struct {
        struct xtc__free *free;
        uint32_t n_made;
        size_t slot_bytes;
    } tables[XTC__SLOT_TABLES];
};

/* Like xtc__slot_alloc(), but takes the slot from `range`. */
int xtc__slot_range_alloc(struct xtc__slot_range *range, enum xtc__slot_kind kind,
                          size_t slot_bytes, uint16_t tag, const char *call, void **out);

/*
 * Frees a slot that belongs to some range. `range` is that of the caller's simulation, or NULL
 * outside one. A slot of any other range is only counted as freed, and is not reused.
 */
void xtc__slot_range_free(struct xtc__slot_range *range, enum xtc__slot_kind kind,
                          struct xtc__slot *slot);

/*
 * Empties the range for the next simulation. Returns false if some slots have not been freed. They
 * may still be in use outside the simulation, so the range's number must then never be used again.
 */
bool xtc__slot_range_empty(struct xtc__slot_range *range);

#endif
