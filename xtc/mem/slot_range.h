/*
 * A simulation's own part of each slot table. It is emptied when the simulation ends, so the next
 * one gets the same tokens, and those are never a real process's or timer's.
 */
#ifndef XTC_MEM_SLOT_RANGE_H
#define XTC_MEM_SLOT_RANGE_H

#include "xtc/mem/slots.h"

XTC_BEGIN_DECLS

/* Zeroed but for `number`, which is below XTC__SLOT_RANGES and no other range has. */
struct xtc__slot_range {
    int number;
    size_t n_issued; /* and not given back from inside */
    struct {
        struct xtc__free *free;
        uint32_t n_made;
        size_t slot_bytes;
    } tables[XTC__SLOT_TABLES];
};

/* As xtc__slot_alloc(). */
int xtc__slot_range_alloc(struct xtc__slot_range *range, enum xtc__slot_kind kind,
                          size_t slot_bytes, uint16_t tag, const char *call, void **out);

/* `range` is the caller's, or NULL. A slot of another is only counted as given back. */
void xtc__slot_range_free(struct xtc__slot_range *range, enum xtc__slot_kind kind,
                          struct xtc__slot *slot);

/* False if slots have left the simulation and may be in use, so the number must never be again. */
bool xtc__slot_range_empty(struct xtc__slot_range *range);

XTC_END_DECLS

#endif
