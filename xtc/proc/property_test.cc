// Random programs over one to four loops, checked against what must hold for any program:
//  - messages from one sender arrive in order, with no gap and no repeat;
//  - every accepted message reaches a receiver that reads its mailbox to the end;
//  - a monitor gives exactly one DOWN unless it was ended in time, and all agree on the reason;
//  - every process that was spawned starts and ends once, and all memory comes back.
// A seed fixes each actor's choices but not the threads' timing. XTC_TEST_SEED repeats one seed.
#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kMaxActors = 32;
constexpr int kFirstActors = 6;
constexpr int kSteps = 60;

struct Letter {
    int from;
    int sequence;
};

struct Obituary {
    int actor;
    int reason;
};

struct World;

// The state of one process. It is off the stack, so it survives a kill and a hibernation.
class Actor {
  public:
    Actor(World &world, int id, uint64_t seed) : world_(world), id_(id), random_(seed) {}

    static void Spawn(World &world, Random &random, bool linked);

    void CheckAfterRun() const;

  private:
    static void Start(void *self);
    static void Continue(void *self);
    static void Finish(void *self);
    static void EndSend(void *self);

    Actor &AnyPeer();
    int64_t AnyTimeout() { return random_.OneIn(2) ? 0 : random_.Below(200) * XTC_US; }

    void Step();
    void SendLetter();
    bool ReadOne(int64_t timeout_ns);
    void Monitor();
    void Demonitor(uint64_t ref);
    void Hibernate();

    World &world_;
    const int id_;
    Random random_;

    // Shared with other actors. An audited actor closes a gate as it ends, waits for the senders
    // inside it and reads what is left. The others race their senders.
    std::atomic<xtc_pid_t> pid_{XTC_PID_NONE};
    std::atomic<bool> closed_{false};
    std::atomic<int> senders_inside_{0};
    bool audited() const { return id_ % 2 == 0; }

    // The actor's own until the run is over.
    int starts_ = 0;
    int ends_ = 0;
    int steps_left_ = kSteps;
    Actor *sending_to_ = nullptr;
    std::array<int, kMaxActors> accepted_by_{};
    std::array<int, kMaxActors> read_from_{};
    std::map<uint64_t, int> monitors_; // the target of each ref, until its DOWN is read
    std::vector<Obituary> obituaries_;
};

struct World {
    explicit World(uint64_t seed) : n_loops(1 + static_cast<int>(seed % 4)), exec(n_loops) {
        for (int id = 0; id < kMaxActors; id++) {
            actors.push_back(std::make_unique<Actor>(*this, id, seed * kMaxActors + id));
        }
    }

    int spawned() const { return std::min(claimed.load(std::memory_order_relaxed), kMaxActors); }

    int n_loops;
    std::atomic<int> claimed{0};
    std::vector<std::unique_ptr<Actor>> actors;
    Executor exec;
};

void Actor::Spawn(World &world, Random &random, bool linked) {
    const int id = world.claimed.fetch_add(1, std::memory_order_relaxed);
    if (id >= kMaxActors) {
        return;
    }
    Actor *actor = world.actors[id].get();
    const Options options = Options().Capacity(1 + random.Below(6)).Migratable(!random.OneIn(3));
    xtc_loop_t *loop = world.exec.loop(random.Below(world.n_loops));
    xtc_pid_t pid = XTC_PID_NONE;
    EXPECT_OK((linked ? xtc_proc_spawn_link : xtc_proc_spawn)(loop, Start, actor, &options, &pid));
    actor->pid_ = pid;
}

void Actor::Start(void *self) {
    auto &actor = *static_cast<Actor *>(self);
    actor.starts_++;
    actor.pid_ = xtc_self();
    EXPECT_OK(xtc_proc_at_exit(Finish, self));
    EXPECT_OK(xtc_proc_trap_exit(actor.random_.OneIn(2) ? 1 : 0));
    EXPECT_OK(xtc_proc_unwind_on_kill(actor.random_.OneIn(3) ? 1 : 0));
    Continue(self);
}

void Actor::Continue(void *self) {
    auto &actor = *static_cast<Actor *>(self);
    while (actor.steps_left_-- > 0) {
        actor.Step();
    }
}

void Actor::Finish(void *self) {
    auto &actor = *static_cast<Actor *>(self);
    actor.closed_ = true;
    while (actor.audited() && actor.senders_inside_ > 0) {
        actor.ReadOne(20 * XTC_US);
    }
    if (actor.audited()) {
        for (auto next = actor.monitors_.begin(); next != actor.monitors_.end();) {
            actor.Demonitor((next++)->first);
        }
        while (actor.ReadOne(0)) {
        }
        EXPECT_TRUE(actor.monitors_.empty()) << "a DOWN was neither cancelled nor queued";
    }
    actor.ends_++;
}

Actor &Actor::AnyPeer() {
    Actor &peer = *world_.actors[random_.Below(world_.spawned())];
    return peer.pid_ != XTC_PID_NONE ? peer : *this;
}

void Actor::Step() {
    const int choice = random_.Below(100);
    if (choice < 35) {
        SendLetter();
    } else if (choice < 65) {
        ReadOne(AnyTimeout());
    } else if (choice < 70) {
        xtc_proc_sleep(AnyTimeout());
    } else if (choice < 76) {
        Spawn(world_, random_, random_.OneIn(3));
    } else if (choice < 84) {
        Monitor();
    } else if (choice < 87 && !monitors_.empty()) {
        Demonitor(monitors_.begin()->first);
    } else if (choice < 90) {
        xtc_link(AnyPeer().pid_);
    } else if (choice < 93) {
        EXPECT_OK(xtc_unlink(AnyPeer().pid_));
    } else if (choice < 96) {
        Hibernate();
    } else if (choice < 98) {
        EXPECT_OK(xtc_mask_enter());
        ReadOne(AnyTimeout());
        xtc_mask_leave();
    } else if (choice < 99) {
        xtc_exit_pid(AnyPeer().pid_, random_.Below(3) - 1);
    } else if (random_.OneIn(2)) {
        xtc_exit_self(random_.Below(3));
    }
}

void Actor::EndSend(void *self) {
    static_cast<Actor *>(self)->sending_to_->senders_inside_--;
}

void Actor::SendLetter() {
    Actor &peer = AnyPeer();
    sending_to_ = &peer;
    peer.senders_inside_++;
    EXPECT_OK(xtc_defer_push(EndSend, this));
    if (!peer.audited() || !peer.closed_) {
        const Letter letter = {id_, accepted_by_.at(peer.id_)};
        const int result = random_.OneIn(2)
                               ? xtc_send(peer.pid_, &letter, sizeof letter)
                               : xtc_send_wait(peer.pid_, &letter, sizeof letter, AnyTimeout());
        accepted_by_.at(peer.id_) += result == XTC_OK ? 1 : 0;
        EXPECT_TRUE(result == XTC_OK || result == XTC_E_AGAIN || result == XTC_E_ABORTED ||
                    (result == XTC_E_INVAL && !peer.audited()))
            << xtc_last_error();
    }
    EXPECT_OK(xtc_defer_pop(1));
}

bool Actor::ReadOne(int64_t timeout_ns) {
    const Stopwatch watch;
    xtc_msg_t msg{};
    const int result = xtc_recv_ex(&msg, timeout_ns);
    if (result != XTC_OK) {
        EXPECT_TRUE(result == XTC_E_AGAIN ? watch.ElapsedNs() >= timeout_ns
                                          : result == XTC_E_ABORTED)
            << result;
        return false;
    }
    xtc_down_info_t signal{};
    if (xtc_down_decode_ex(msg.data, msg.size, &signal) == XTC_OK && signal.ref != 0) {
        const auto monitor = monitors_.find(signal.ref);
        if (monitor == monitors_.end()) {
            ADD_FAILURE() << "a DOWN came twice, or after its monitor was ended";
        } else {
            EXPECT_EQ(signal.pid, world_.actors[monitor->second]->pid_);
            if (signal.kind != XTC_DOWN_KIND_NOPROC) {
                obituaries_.push_back({monitor->second, signal.reason});
            }
            monitors_.erase(monitor);
        }
    } else if (msg.is_signal == 0 && msg.size == sizeof(Letter)) {
        const auto *letter = static_cast<Letter *>(msg.data);
        EXPECT_EQ(msg.from, world_.actors.at(letter->from)->pid_);
        EXPECT_EQ(letter->sequence, read_from_.at(letter->from)++);
    }
    xtc_free(msg.data);
    return true;
}

void Actor::Monitor() {
    const Actor &peer = AnyPeer();
    uint64_t ref = 0;
    if (&peer != this) {
        EXPECT_OK(xtc_monitor(peer.pid_, &ref));
        EXPECT_TRUE(monitors_.emplace(ref, peer.id_).second) << "a ref was issued twice";
    }
}

void Actor::Demonitor(uint64_t ref) {
    const int result = xtc_demonitor(ref);
    if (result == XTC_OK) {
        monitors_.erase(ref);
    } else {
        EXPECT_EQ(result, XTC_E_NOTFOUND);
    }
}

void Actor::Hibernate() {
    EXPECT_OK(xtc_send_after(xtc_self(), "", 0, AnyTimeout(), nullptr));
    EXPECT_EQ(xtc_proc_hibernate(Continue, this), XTC_E_ABORTED);
}

void Actor::CheckAfterRun() const {
    EXPECT_EQ(starts_, 1);
    EXPECT_EQ(ends_, 1);
    for (const auto &other : world_.actors) {
        const int accepted = other->accepted_by_.at(id_);
        if (audited()) {
            EXPECT_EQ(read_from_.at(other->id_), accepted);
        } else {
            EXPECT_LE(read_from_.at(other->id_), accepted);
        }
        for (const Obituary &mine : obituaries_) {
            for (const Obituary &theirs : other->obituaries_) {
                EXPECT_TRUE(mine.actor != theirs.actor || mine.reason == theirs.reason);
            }
        }
    }
}

TEST(RandomProgram, KeepsTheInvariants) {
    const Reports quiet;
    const int64_t before = MemoryUsed();
    for (const uint64_t seed : Seeds(kSanitized ? 40 : 300)) {
        World world(seed);
        Random random(seed);
        for (int i = 0; i < kFirstActors; i++) {
            Actor::Spawn(world, random, false);
        }
        world.exec.Run();
        for (int id = 0; id < world.spawned(); id++) {
            world.actors[id]->CheckAfterRun();
        }
        world.exec.Finish();
        EXPECT_EQ(MemoryUsed(), before);
        ASSERT_FALSE(HasFailure()) << "XTC_TEST_SEED=" << seed;
    }
}

} // namespace
} // namespace xtc_test
