// Holds channels and select to a sequential model, under random kills, timeouts and closes.
//
// A simulation never interrupts a turn, so the model can take each step in the same turn as the
// library does. It then says exactly what every call must return.
#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr size_t kChannels = 3;
constexpr int kActors = 6;
constexpr int kSteps = 40;
constexpr uint64_t kSeeds = 400;

struct Case {
    size_t chan;
    bool sends;
    int64_t item;
};

struct Outcome {
    size_t which;
    int rc;
    int64_t item;
};

struct Operation {
    std::vector<Case> cases;
    std::optional<Outcome> outcome;
};

class Model {
  public:
    struct Channel {
        size_t cap = 0;
        bool is_closed = false;
        std::deque<int64_t> items;
    };

    bool IsReady(const Case &each) const {
        const Channel &chan = chans[each.chan];
        return chan.is_closed || Partner(each).has_value() ||
               (each.sends ? chan.items.size() < chan.cap : !chan.items.empty());
    }

    // Carries out a case that is ready.
    Outcome Apply(const Case &each, size_t which) {
        Channel &chan = chans[each.chan];
        if (chan.is_closed && (each.sends || chan.items.empty())) {
            return {which, XTC_E_CLOSED, each.item};
        }
        const std::optional<Waiting> partner = Partner(each);
        if (each.sends || partner) {
            chan.items.push_back(each.sends ? each.item : partner->of->cases[partner->which].item);
        }
        const int64_t front = chan.items.front();
        if (!each.sends || partner) {
            chan.items.pop_front();
        }
        if (partner) {
            const Case &theirs = partner->of->cases[partner->which];
            Finish(*partner, XTC_OK, theirs.sends ? theirs.item : front);
        }
        return {which, XTC_OK, each.sends ? each.item : front};
    }

    // Receivers are failed before senders, which decides a select that has both.
    void Close(size_t chan) {
        chans[chan].is_closed = true;
        for (const bool sends : {true, false}) {
            while (const std::optional<Waiting> waiter = Partner({chan, sends, 0})) {
                Finish(*waiter, XTC_E_CLOSED, waiter->of->cases[waiter->which].item);
            }
        }
    }

    std::array<Channel, kChannels> chans;
    std::list<Operation *> waiting; // oldest first

  private:
    struct Waiting {
        Operation *of;
        size_t which;
    };

    std::optional<Waiting> Partner(const Case &each) const {
        for (Operation *other : waiting) {
            for (size_t i = 0; i < other->cases.size(); i++) {
                if (other->cases[i].chan == each.chan && other->cases[i].sends != each.sends) {
                    return Waiting{other, i};
                }
            }
        }
        return std::nullopt;
    }

    void Finish(const Waiting &waiter, int rc, int64_t item) {
        waiter.of->outcome = Outcome{waiter.which, rc, item};
        waiting.remove(waiter.of);
    }
};

class Trial {
  public:
    explicit Trial(std::map<int, int> &tally) : tally_(tally) {
        for (Model::Channel &chan : model_.chans) {
            chan.cap = xtc_sim_rand(3);
            chans_.emplace_back(chan.cap);
        }
    }

    void Act() {
        xtc_proc_unwind_on_kill(1);
        pids_.push_back(xtc_self());
        for (int step = 0; step < kSteps; step++) {
            xtc_yield(); // renews the budget, so that the next call does not yield before it acts
            const uint64_t roll = xtc_sim_rand(150);
            if (xtc_proc_killed(nullptr) != 0 || testing::Test::HasFailure()) {
                return;
            }
            if (roll == 0) {
                Close(xtc_sim_rand(kChannels));
            } else if (roll <= 2) {
                xtc_exit_pid(pids_[xtc_sim_rand(pids_.size())], 9);
            } else {
                Operate();
            }
        }
    }

  private:
    void Close(size_t chan) {
        EXPECT_EQ(xtc_chan_close(chans_[chan]),
                  model_.chans[chan].is_closed ? XTC_E_CLOSED : XTC_OK);
        model_.Close(chan);
    }

    Outcome Call(const std::vector<Case> &cases, int64_t timeout_ns) {
        std::array<int64_t, 3> items{};
        std::array<xtc_case_t, 3> real{};
        size_t which = 0;
        int rc = XTC_OK;
        for (size_t i = 0; i < cases.size(); i++) {
            items[i] = cases[i].item;
            real[i] = cases[i].sends ? xtc_case_send(chans_[cases[i].chan], &items[i])
                                     : xtc_case_recv(chans_[cases[i].chan], &items[i]);
        }
        if (cases.size() > 1) {
            rc = xtc_select(real.data(), cases.size(), &which, timeout_ns);
        } else {
            rc = cases[0].sends ? xtc_chan_send(chans_[cases[0].chan], items.data(), timeout_ns)
                                : xtc_chan_recv(chans_[cases[0].chan], items.data(), timeout_ns);
        }
        for (size_t i = 0; i < cases.size(); i++) {
            EXPECT_TRUE((i == which && rc == XTC_OK) || items[i] == cases[i].item);
        }
        return {which, rc, which < cases.size() ? items[which] : 0};
    }

    void Operate() {
        Operation op;
        for (uint64_t n = 1 + xtc_sim_rand(3); n != 0; n--) {
            const size_t chan = xtc_sim_rand(kChannels);
            op.cases.push_back({chan, xtc_sim_rand(2) == 0, ++last_item_});
        }
        const auto timeout_ns = static_cast<int64_t>(xtc_sim_rand(4) * 3 * XTC_US);
        const bool is_ready = std::any_of(op.cases.begin(), op.cases.end(),
                                          [&](const Case &each) { return model_.IsReady(each); });
        if (!is_ready && timeout_ns != 0) {
            model_.waiting.push_back(&op);
        }
        const Outcome got = Call(op.cases, timeout_ns);
        model_.waiting.remove(&op);
        if (is_ready) {
            ASSERT_TRUE(got.which < op.cases.size() && model_.IsReady(op.cases[got.which]));
            op.outcome = model_.Apply(op.cases[got.which], got.which);
        }
        if (op.outcome) {
            EXPECT_EQ(got.rc, op.outcome->rc);
            EXPECT_EQ(got.which, op.outcome->which);
            EXPECT_EQ(got.item, op.outcome->item);
        } else {
            EXPECT_EQ(got.rc, xtc_proc_killed(nullptr) != 0 ? XTC_E_ABORTED : XTC_E_AGAIN);
        }
        for (size_t i = 0; i < kChannels; i++) {
            EXPECT_EQ(xtc_chan_len(chans_[i]), model_.chans[i].items.size());
        }
        tally_[got.rc] += !is_ready;
    }

    Model model_;
    std::deque<Chan> chans_;
    std::vector<xtc_pid_t> pids_;
    int64_t last_item_ = 0;
    std::map<int, int> &tally_;
};

TEST(ChanModel, EveryCallReturnsWhatTheModelSays) {
    std::map<int, int> n_waits_by_result;
    for (uint64_t seed = 1; seed <= kSeeds && !HasFailure(); seed++) {
        SCOPED_TRACE(seed);
        Simulation sim(2, seed);
        Trial trial(n_waits_by_result);
        for (int i = 0; i < kActors; i++) {
            Spawn(
                sim.loop(i % 2), [&] { trial.Act(); }, Options().Migratable(i % 3 == 0));
        }
        sim.Run();
    }
    for (const int rc : {XTC_OK, XTC_E_AGAIN, XTC_E_CLOSED, XTC_E_ABORTED}) {
        EXPECT_GT(n_waits_by_result[rc], 10) << rc;
    }
}

} // namespace
} // namespace xtc_test
