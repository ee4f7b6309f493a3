// Specs from lambdas, and a log of the order in which children start and end.
#ifndef XTC_SUP_TEST_SUPPORT_H
#define XTC_SUP_TEST_SUPPORT_H

#include <algorithm>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {

using Specs = std::vector<xtc_child_spec_t>;

inline xtc_child_spec_t Spec(const char *name, Body body) {
    xtc_child_spec_t spec{};
    spec.name = name;
    spec.fn = Call;
    spec.arg = Keep(std::move(body));
    return spec;
}

inline xtc_child_spec_t Nested(const char *name, xtc_supervisor_t *sup) {
    xtc_child_spec_t spec{};
    spec.name = name;
    spec.fn = xtc_sup_main;
    spec.arg = sup;
    return spec;
}

// The restart period never ends, so that a slow machine counts restarts as a fast one does.
inline xtc_sup_opts_t Opts(xtc_restart_strategy_t strategy, int max_restarts = 0) {
    xtc_sup_opts_t opts = XTC_SUP_OPTS_DEFAULT;
    opts.strategy = strategy;
    opts.max_restarts = max_restarts;
    opts.period_ns = XTC_FOREVER;
    return opts;
}

inline xtc_supervisor_t *Start(const Specs &specs,
                               const xtc_sup_opts_t &opts = Opts(XTC_SUP_ONE_FOR_ONE)) {
    xtc_supervisor_t *sup = nullptr;
    EXPECT_OK(xtc_sup_start(xtc_loop_current(), &opts, specs.data(), static_cast<int>(specs.size()),
                            &sup));
    return sup;
}

inline xtc_sup_result_t Result(xtc_supervisor_t *sup) {
    xtc_sup_result_t result{};
    EXPECT_OK(xtc_sup_join_ex(sup, kPatience, &result));
    return result;
}

inline xtc_sup_result_t StopAndJoin(xtc_supervisor_t *sup) {
    EXPECT_OK(xtc_sup_stop(sup));
    return Result(sup);
}

// Waits until the child is running.
inline xtc_pid_t Find(xtc_supervisor_t *sup, const char *name) {
    xtc_pid_t pid = XTC_PID_NONE;
    EXPECT_TRUE(Eventually([&] { return xtc_sup_find_child(sup, name, &pid) == XTC_OK; }));
    return pid;
}

class Log {
  public:
    void Add(const std::string &event) {
        const std::lock_guard<std::mutex> lock(mutex_);
        text_ += (n_events_++ != 0 ? " " : "") + event;
    }

    // Waits for at least `n` events, and takes all that there are.
    std::string Take(int n) {
        EXPECT_TRUE(Eventually([&] {
            const std::lock_guard<std::mutex> lock(mutex_);
            return n_events_ >= n;
        }));
        const std::lock_guard<std::mutex> lock(mutex_);
        n_events_ = 0;
        return std::exchange(text_, "");
    }

    // Logs "+name", exits with the number that it is sent, and logs "-name" after a slow hook.
    xtc_child_spec_t Worker(const char *name, xtc_restart_policy_t policy = XTC_RESTART_PERMANENT) {
        xtc_child_spec_t spec = Spec(name, [this, name] {
            Add(std::string("+") + name);
            AtExit([this, name] {
                EXPECT_OK(xtc_proc_sleep(XTC_MS));
                Add(std::string("-") + name);
            });
            int reason = 0;
            EXPECT_OK(xtc_recv_into(&reason, sizeof reason, nullptr, XTC_FOREVER));
            xtc_exit_self(reason);
        });
        spec.policy = policy;
        return spec;
    }

  private:
    std::mutex mutex_;
    std::string text_;
    int n_events_ = 0;
};

} // namespace xtc_test

#endif
