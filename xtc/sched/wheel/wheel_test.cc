#include "xtc/sched/wheel/wheel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

namespace {

class Wheel {
  public:
    Wheel() : wheel_(std::make_unique<xtc__wheel>()) { xtc__wheel_init(wheel_.get()); }
    xtc__wheel *get() { return wheel_.get(); }
    std::vector<xtc__wheel_node *> Advance(int64_t now_ns) {
        std::vector<xtc__wheel_node *> due;
        xtc__wheel_advance(get(), now_ns);
        while (wheel_->due != nullptr) {
            due.push_back(wheel_->due);
            xtc__wheel_remove(get(), wheel_->due);
        }
        return due;
    }

  private:
    std::unique_ptr<xtc__wheel> wheel_;
};

TEST(Wheel, FiresAtTheNanosecondOnEitherSideOfEveryBoundary) {
    for (int bit = 8; bit < 63; bit++) {
        for (int64_t offset : {-1, 0, 1, 300}) {
            const int64_t deadline = (int64_t{1} << bit) + offset;
            Wheel wheel;
            xtc__wheel_node node{};
            wheel.Advance((int64_t{1} << bit) - 100);
            xtc__wheel_insert(wheel.get(), &node, deadline);
            EXPECT_TRUE(wheel.Advance(deadline - 1).empty()) << deadline;
            EXPECT_EQ(wheel.get()->earliest_ns, deadline);
            EXPECT_EQ(wheel.Advance(deadline).size(), 1U) << deadline;
            EXPECT_EQ(wheel.get()->earliest_ns, INT64_MAX);
        }
    }
}

TEST(Wheel, EqualDeadlinesFireInOrderOfInsertionFromDifferentLevels) {
    Wheel wheel;
    std::vector<xtc__wheel_node> nodes(30);
    std::vector<xtc__wheel_node *> expected;
    const int64_t deadline = (int64_t{1} << 31) - 1;
    for (size_t i = 0; i < nodes.size(); i++) {
        wheel.Advance(deadline - (deadline >> i));
        xtc__wheel_insert(wheel.get(), &nodes[i], deadline);
        expected.push_back(&nodes[i]);
    }
    EXPECT_EQ(wheel.Advance(deadline), expected);
}

TEST(Wheel, ANodeThatIsDueCanStillBeRemoved) {
    Wheel wheel;
    xtc__wheel_node nodes[3] = {};
    for (int i = 0; i < 3; i++) {
        xtc__wheel_insert(wheel.get(), &nodes[i], 10 + i);
    }
    xtc__wheel_advance(wheel.get(), 100);
    xtc__wheel_remove(wheel.get(), &nodes[1]);
    EXPECT_EQ(wheel.get()->due, &nodes[0]);
    EXPECT_EQ(nodes[0].next, &nodes[2]);
    EXPECT_EQ(nodes[1].link, nullptr);
}

TEST(Wheel, ALargeBucketMovesDownAFewNodesAtATime) {
    Wheel wheel;
    std::vector<xtc__wheel_node> nodes(2000);
    for (size_t i = 0; i < nodes.size(); i++) {
        const auto turn = static_cast<int64_t>(i * 7919 % nodes.size());
        xtc__wheel_insert(wheel.get(), &nodes[i], 5000000000 + turn * 10000);
    }
    size_t n_fired = 0;
    while (wheel.get()->earliest_ns != INT64_MAX) {
        const std::vector<xtc__wheel_node> before = nodes;
        const int64_t now =
            std::max<int64_t>(wheel.get()->earliest_ns,
                              static_cast<int64_t>(wheel.get()->tick << XTC__WHEEL_TICK_BITS));
        for (const xtc__wheel_node *node : wheel.Advance(now)) {
            ASSERT_EQ(node->deadline_ns, now);
            n_fired++;
        }
        int n_touched = 0;
        for (size_t i = 0; i < nodes.size(); i++) {
            n_touched += nodes[i].link != before[i].link ? 1 : 0;
        }
        ASSERT_LE(n_touched, 6 * XTC__WHEEL_LARGE_BUCKET) << now;
    }
    EXPECT_EQ(n_fired, nodes.size());
}

TEST(Wheel, ALargeBucketThatIsNeverDueAsksForNoWake) {
    Wheel wheel;
    std::vector<xtc__wheel_node> nodes(100);
    for (xtc__wheel_node &node : nodes) {
        xtc__wheel_insert(wheel.get(), &node, INT64_MAX);
    }
    EXPECT_EQ(wheel.get()->earliest_ns, INT64_MAX);
    EXPECT_TRUE(wheel.Advance(1000000).empty());
    EXPECT_EQ(wheel.get()->earliest_ns, INT64_MAX);
}

TEST(Wheel, AgreesWithASortedMap) {
    for (uint64_t seed = 1; seed <= 200; seed++) {
        SCOPED_TRACE(seed);
        std::mt19937_64 random(seed);
        auto span = [&](int bits) {
            return static_cast<int64_t>(random() % (uint64_t{2} << random() % bits));
        };
        Wheel wheel;
        std::vector<xtc__wheel_node> nodes(seed % 2 == 0 ? 64 : 500);
        std::map<std::pair<int64_t, uint64_t>, xtc__wheel_node *> model;
        int64_t now = span(60);
        int64_t cluster = now;
        for (int step = 0; step < 1000; step++) {
            xtc__wheel_node *node = &nodes[random() % nodes.size()];
            if (random() % 4 == 0) {
                std::vector<xtc__wheel_node *> expected;
                now += span(34);
                for (; !model.empty() && model.begin()->first.first <= now;
                     model.erase(model.begin())) {
                    expected.push_back(model.begin()->second);
                }
                ASSERT_EQ(wheel.Advance(now), expected);
                for (size_t n = 0; wheel.get()->earliest_ns <= now && random() % 64 != 0; n++) {
                    ASSERT_LE(n, model.size()); // or its loop would spin
                    ASSERT_TRUE(wheel.Advance(now).empty());
                }
            } else if (node->link != nullptr) {
                model.erase({node->deadline_ns, node->order});
                xtc__wheel_remove(wheel.get(), node);
            } else {
                const int64_t past = std::max<int64_t>(0, now - span(20));
                cluster = cluster > now ? cluster : now + span(42);
                const int64_t near = random() % 2 == 0 ? cluster + span(24) : now + span(40);
                const int64_t future = random() % 50 == 0 ? INT64_MAX : near;
                xtc__wheel_insert(wheel.get(), node, random() % 10 == 0 ? past : future);
                model[{node->deadline_ns, node->order}] = node;
            }
            if (!model.empty()) {
                ASSERT_LE(wheel.get()->earliest_ns, model.begin()->first.first);
            }
        }
    }
}

} // namespace
