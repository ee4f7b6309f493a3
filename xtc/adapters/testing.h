// For the tests that run beside a real server (//tools/backends).
#ifndef XTC_ADAPTERS_TESTING_H
#define XTC_ADAPTERS_TESTING_H

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {

inline std::string ServerSetting(const std::string &name) {
    const char *value = std::getenv(("SERVER_" + name).c_str());
    return value != nullptr ? value : "";
}

class BesideServer : public OnBackend {
  protected:
    void SetUp() override {
        if (ServerSetting("PORT").empty()) {
            GTEST_SKIP() << "there is no server: " << ServerSetting("MISSING");
        }
        OnBackend::SetUp();
    }
};

class Deadline {
  public:
    explicit Deadline(int64_t timeout_ns) { EXPECT_OK(xtc_deadline_push(timeout_ns)); }
    ~Deadline() { EXPECT_OK(xtc_deadline_pop()); }
    Deadline(const Deadline &) = delete;
    Deadline &operator=(const Deadline &) = delete;
};

inline bool EventuallyWaitsFor(xtc_pid_t pid, const std::string &label) {
    return Eventually([&] {
        const xtc_proc_detail_t detail = DetailOf(pid);
        return detail.waits_for == XTC_WAITS_LABELLED && detail.wait_text == label;
    });
}

// The last error has this code, and this text in it.
inline testing::AssertionResult LastErrorIs(int code, std::string_view part) {
    return xtc_last_code() == code
               ? Mentions(xtc_last_error(), part)
               : testing::AssertionFailure() << xtc_last_code() << ", " << xtc_last_error();
}

// Takes connections, and never answers.
struct SilentServer {
    SilentServer() { EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, socket.Out())); }

    std::string port() const { return std::to_string(socket.Port()); }

    Socket socket;
};

inline std::string ClosedPort() {
    return SilentServer().port();
}

template <class Item> class Pool {
  public:
    explicit Pool(const xtc_pool_opts_t &opts) { EXPECT_OK(xtc_pool_create(&opts, &pool_)); }
    ~Pool() { xtc_pool_destroy(pool_); }
    Pool(const Pool &) = delete;
    Pool &operator=(const Pool &) = delete;

    // Returns NULL after a failure.
    Item *Get() const {
        void *item = nullptr;
        (void)xtc_pool_get(pool_, &item, kPatience);
        return static_cast<Item *>(item);
    }

    Item *PutAndGet(Item *item) const {
        Put(item);
        return Get();
    }

    void Put(Item *item) const { EXPECT_OK(xtc_pool_put(pool_, item)); }

  private:
    xtc_pool_t *pool_ = nullptr;
};

// Expects that exit() does not run OpenSSL's clean-up, in a program that has OpenSSL loaded.
inline void ExpectOpensslToOutlastExit() {
    const auto at_clean_up =
        reinterpret_cast<int (*)(void (*)())>(dlsym(RTLD_DEFAULT, "OPENSSL_atexit"));
    const auto start =
        reinterpret_cast<int (*)(uint64_t, const void *)>(dlsym(RTLD_DEFAULT, "OPENSSL_init_ssl"));
    if (at_clean_up == nullptr || start == nullptr) {
        GTEST_SKIP() << "the library does not use OpenSSL here";
    }
    const auto leave = [&] {
        start(0, nullptr); // as the library does before its first handshake
        at_clean_up([] { _exit(1); });
        exit(0);
    };
    EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
}

} // namespace xtc_test

#endif
