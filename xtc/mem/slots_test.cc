#include "xtc/mem/slots.h"

#include <atomic>
#include <random>
#include <set>
#include <utility>

#include "xtc/mem/test_support.h"

namespace xtc_test {
namespace {

constexpr xtc__slot_kind kKind = XTC__SLOTS_TIMERS;

struct Slot {
    xtc__slot base;
    uint64_t owner;
};

Slot *Take(uint16_t tag = 0) {
    void *slot = nullptr;
    EXPECT_EQ(xtc__slot_alloc(kKind, sizeof(Slot), tag, "xtc_caller", &slot), XTC_OK);
    return static_cast<Slot *>(slot);
}

void Give(Slot *slot) {
    xtc__slot_free(kKind, sizeof(Slot), slot);
}

void *Find(uint64_t token) {
    return xtc__slot_find(kKind, sizeof(Slot), token);
}

using Slots = AccountTest;

TEST_F(Slots, ATokenFindsItsSlotWhateverItsTag) {
    Slot *slot = Take(0xbeef);
    EXPECT_EQ(slot->base.token >> XTC__TOKEN_TAG_SHIFT, 0xbeefU);
    EXPECT_EQ(Find(slot->base.token), slot);
    EXPECT_EQ(Used(), static_cast<int64_t>(sizeof(Slot)));
    Give(slot);
}

TEST_F(Slots, AReusedSlotHasTheNextGenerationAndKeepsItsContents) {
    Slot *slot = Take(0xffff);
    const uint64_t stale = slot->base.token;
    slot->owner = 42;
    Give(slot);
    EXPECT_EQ(Find(stale), slot);
    ASSERT_EQ(Take(1), slot);
    EXPECT_EQ(slot->base.token >> XTC__TOKEN_TAG_SHIFT, 1U);
    EXPECT_EQ(xtc__token_generation(slot->base.token), xtc__token_generation(stale) + 1);
    EXPECT_EQ(std::exchange(slot->owner, 0), 42U);
    Give(slot);
}

TEST_F(Slots, WhatNeverWasATokenFindsNothing) {
    Slot *slot = Take();
    EXPECT_EQ(Find(0), nullptr);
    EXPECT_EQ(Find(slot->base.token & ~uint64_t{XTC__GENERATION_MAX}), nullptr);
    EXPECT_EQ(Find(UINT64_MAX), nullptr);
    EXPECT_EQ(xtc__slot_find(XTC__SLOTS_RELATIONS, sizeof(Slot), slot->base.token), nullptr);
    Give(slot);
}

TEST_F(Slots, IndexesGoPastSixteenBits) {
    std::vector<Slot *> slots(140000);
    std::generate(slots.begin(), slots.end(), [] { return Take(); });
    EXPECT_EQ(std::set<Slot *>(slots.begin(), slots.end()).size(), slots.size());
    for (Slot *slot : slots) {
        ASSERT_EQ(Find(slot->base.token), slot);
        ASSERT_EQ(slot->owner, 0U);
        Give(slot);
    }
}

TEST_F(Slots, ASlotIsRetiredAtTheGenerationLimit) {
    constexpr uint32_t kLimit = 1000000; // above what any other test reaches
    Slot *slot = Take();
    slot->base.token += kLimit - 1 - xtc__token_generation(slot->base.token);
    xtc__slots_limit_generations(kKind, kLimit);
    Give(slot);
    EXPECT_EQ(Take(), slot);
    Give(slot);
    Slot *other = Take();
    EXPECT_NE(other, slot);
    xtc__slots_limit_generations(kKind, 0);
    Give(other);
}

TEST_F(Slots, TheLastGenerationDoesNotSpillIntoTheIndex) {
    Slot *slot = Take();
    slot->base.token = (slot->base.token | XTC__GENERATION_MAX) - 1;
    Give(slot);
    ASSERT_EQ(Take(), slot);
    EXPECT_EQ(Find(slot->base.token), slot);
    Give(slot);
    Slot *other = Take();
    EXPECT_NE(other, slot);
    Give(other);
}

TEST_F(Slots, TheCapRefusesASlot) {
    AllowOnly(sizeof(Slot));
    Slot *slot = Take();
    void *refused = nullptr;
    EXPECT_EQ(xtc__slot_alloc(kKind, sizeof(Slot), 0, "xtc_caller", &refused), XTC_E_NOMEM);
    EXPECT_TRUE(LastErrorHas("xtc_caller: 40 more bytes would pass the memory cap"));
    Give(slot);
}

TEST_F(Slots, SlotsFreedByThreadsThatExitedAreUsedAgain) {
    const uint32_t made_before = xtc__slot_tables[kKind].n_made;
    std::set<Slot *> distinct;
    std::vector<Slot *> slots(1000);
    for (int round = 0; round < 50; round++) {
        OnThreads(1,
                  [&](int) { std::generate(slots.begin(), slots.end(), [] { return Take(); }); });
        distinct.insert(slots.begin(), slots.end());
        OnThreads(1, [&](int) { std::for_each(slots.begin(), slots.end(), Give); });
    }
    EXPECT_LE(distinct.size(), slots.size() + 4 * XTC__SLOT_BATCH);
    EXPECT_LE(xtc__slot_tables[kKind].n_made - made_before, slots.size() + 4 * XTC__SLOT_BATCH);
}

TEST_F(Slots, ThreadsNeverShareASlotOrAToken) {
    std::vector<std::atomic<Slot *>> shelf(512);
    std::vector<std::vector<uint64_t>> tokens(4);
    OnThreads(4, [&](int seed) {
        std::mt19937_64 random(seed);
        for (int step = 0; step < 20000; step++) {
            Slot *made = Take();
            ASSERT_EQ(made->owner, 0U) << "seed " << seed;
            made->owner = tokens[seed].emplace_back(made->base.token);
            if (Slot *taken = shelf[random() % shelf.size()].exchange(made)) {
                ASSERT_EQ(std::exchange(taken->owner, 0), taken->base.token) << "seed " << seed;
                Give(taken);
            }
        }
    });
    for (Slot *slot : shelf) {
        slot->owner = 0;
        Give(slot);
    }
    std::set<uint64_t> distinct;
    for (const std::vector<uint64_t> &some : tokens) {
        distinct.insert(some.begin(), some.end());
    }
    EXPECT_EQ(distinct.size(), 80000U);
}

TEST_F(Slots, AForkedChildFindsNoInheritedTokenAndMakesNewOnes) {
    Slot *slot = Take();
    const uint64_t inherited = slot->base.token;
    EXPECT_TRUE(HoldsInChild([&] {
        Slot *fresh = Take();
        return Find(inherited) == nullptr && Find(fresh->base.token) == fresh;
    }));
    EXPECT_EQ(Find(inherited), slot);
    Give(slot);
}

} // namespace
} // namespace xtc_test
