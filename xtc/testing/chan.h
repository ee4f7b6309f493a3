// Channels of numbers, and lambdas as a group's children.
#ifndef XTC_TESTING_CHAN_H
#define XTC_TESTING_CHAN_H

#include <utility>

#include "xtc/testing/checks.h"
#include "xtc/testing/runtime.h"

namespace xtc_test {

// Its items have 8 bytes, as a pointer does.
class Chan {
  public:
    explicit Chan(size_t cap, const char *name = nullptr) {
        xtc_chan_opts_t opts{};
        opts.name = name;
        EXPECT_OK(xtc_chan_create(sizeof(int64_t), cap, &opts, &chan_));
    }
    ~Chan() { xtc_chan_destroy(chan_); }
    Chan(const Chan &) = delete;
    Chan &operator=(const Chan &) = delete;

    operator xtc_chan_t *() const { return chan_; }

    int Put(int64_t number, int64_t timeout_ns = kPatience) const {
        return xtc_chan_send(chan_, &number, timeout_ns);
    }

    // Returns the item, or the error. So items should not be negative.
    int64_t Take(int64_t timeout_ns = kPatience) const {
        int64_t number = 0;
        const int rc = xtc_chan_recv(chan_, &number, timeout_ns);
        return rc == XTC_OK ? number : rc;
    }

  private:
    xtc_chan_t *chan_ = nullptr;
};

inline xtc_group_t *NewGroup(const xtc_group_opts_t &opts = {}) {
    xtc_group_t *group = nullptr;
    EXPECT_OK(xtc_group_create(&opts, &group));
    return group;
}

// Returns the result of xtc_group_spawn(). `fn` is freed when it returns.
inline int SpawnChild(xtc_group_t *group, std::function<int()> fn) {
    auto *kept = new std::function<int()>(std::move(fn));
    const int rc = xtc_group_spawn(
        group,
        [](void *arg) {
            auto *own = static_cast<std::function<int()> *>(arg);
            const int result = (*own)();
            delete own;
            return result;
        },
        kept);
    if (rc != XTC_OK) {
        delete kept;
    }
    return rc;
}

// Spawns a monitored process, and returns once it has parked.
inline Child SpawnParked(Body body, const Options &options = {}) {
    const Child child = SpawnMonitored(std::move(body), options);
    EXPECT_TRUE(Eventually([&] { return IsParked(child.pid); }));
    return child;
}

inline xtc_proc_detail_t DetailOf(xtc_pid_t pid) {
    xtc_proc_detail_t detail{};
    EXPECT_OK(xtc_proc_detail(pid, &detail));
    return detail;
}

} // namespace xtc_test

#endif
