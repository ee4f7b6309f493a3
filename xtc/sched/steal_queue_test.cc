#include "xtc/sched/steal_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

namespace {

// The queue never looks behind its pointers, so numbers stand in for tasks.
xtc__task *Task(uintptr_t number) {
    return reinterpret_cast<xtc__task *>(number);
}

TEST(StealQueue, IsFirstInFirstOutAndRefusesWhenFull) {
    xtc__steal_queue queue{};
    for (uintptr_t i = 1; i <= XTC__STEAL_QUEUE_SLOTS; i++) {
        ASSERT_TRUE(xtc__steal_queue_push(&queue, Task(i)));
    }
    EXPECT_FALSE(xtc__steal_queue_push(&queue, Task(999)));
    for (uintptr_t i = 1; i <= XTC__STEAL_QUEUE_SLOTS; i++) {
        ASSERT_EQ(xtc__steal_queue_pop(&queue), Task(i));
    }
    EXPECT_EQ(xtc__steal_queue_pop(&queue), nullptr);
}

TEST(StealQueue, AThiefTakesTheOlderHalfRoundedUp) {
    for (size_t count : {0, 1, 2, 5, 256}) {
        xtc__steal_queue queue{};
        xtc__task *taken[XTC__STEAL_MAX];
        for (uintptr_t i = 1; i <= count; i++) {
            xtc__steal_queue_push(&queue, Task(i));
        }
        const size_t half = xtc__steal_queue_steal(&queue, taken);
        ASSERT_EQ(half, (count + 1) / 2);
        for (size_t i = 0; i < half; i++) {
            EXPECT_EQ(taken[i], Task(i + 1));
        }
        EXPECT_EQ(xtc__steal_queue_count(&queue), count - half);
    }
}

TEST(StealQueue, EachTaskIsTakenOnceAmongAnOwnerAndThieves) {
    constexpr uintptr_t kTasks = 200000;
    xtc__steal_queue queue{};
    std::atomic<bool> over{false};
    std::vector<uintptr_t> got[3];
    auto steal = [&](std::vector<uintptr_t> *own) {
        xtc__task *taken[XTC__STEAL_MAX];
        while (!over) {
            const size_t count = xtc__steal_queue_steal(&queue, taken);
            for (size_t i = 0; i < count; i++) {
                own->push_back(reinterpret_cast<uintptr_t>(taken[i]));
            }
        }
    };
    auto pop = [&] {
        xtc__task *task = xtc__steal_queue_pop(&queue);
        if (task != nullptr) {
            got[0].push_back(reinterpret_cast<uintptr_t>(task));
        }
        return task != nullptr;
    };
    std::thread first(steal, &got[1]);
    std::thread second(steal, &got[2]);
    for (uintptr_t next = 1; next <= kTasks;) {
        if (!xtc__steal_queue_push(&queue, Task(next)) || ++next % 3 == 0) {
            pop();
        }
    }
    while (pop()) {
    }
    over = true;
    first.join();
    second.join();

    std::vector<uintptr_t> all;
    for (const auto &own : got) {
        EXPECT_TRUE(std::is_sorted(own.begin(), own.end()));
        all.insert(all.end(), own.begin(), own.end());
    }
    std::sort(all.begin(), all.end());
    std::vector<uintptr_t> expected(kTasks);
    std::iota(expected.begin(), expected.end(), 1);
    EXPECT_TRUE(all == expected);
}

} // namespace
