// libxtc for C++17: objects that release themselves, callables, and exceptions for failures.
//
//  - A failure throws xtc::error. A kill throws xtc::cancelled from the next wait, so destructors
//    run. If that is caught and dropped, the wait after it throws it again.
//  - While an exception unwinds the stack, waits ignore kills and deadlines, so a destructor may
//    wait. One that can also run at a normal end of its scope needs an xtc::mask to be as safe.
//  - An exception that leaves a process ends it with reason 1, and is reported with its what().
//  - Each call has the contract of the C call that it is named after. All of <xtc.h> works beside
//    it, and get() returns the handle for that.
#ifndef XTC_HPP
#define XTC_HPP

#include "xtc.h" // beside this file, also in the amalgamation

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace xtc {

// ---- Failures ----

class error : public std::runtime_error {
  public:
    // Takes its text from the caller's last error.
    explicit error(int result, xtc_stream_t from = 0)
        : std::runtime_error(xtc_last_error()), code_(result), errnum_(xtc_last_errno()),
          stream_(from) {}

    int code() const noexcept { return code_; }              // an XTC_E_ code
    int errnum() const noexcept { return errnum_; }          // the errno behind it, or 0
    xtc_stream_t stream() const noexcept { return stream_; } // the one that failed, or 0

  private:
    int code_, errnum_;
    xtc_stream_t stream_;
};

// It is no std::exception, so that a handler for errors lets it pass.
struct cancelled {};

// Returns the result of a C call, or throws if that is negative.
inline int check(int result, xtc_stream_t from = 0) {
    if (result >= 0) {
        return result;
    }
    if (result == XTC_E_ABORTED && xtc_proc_killed(nullptr) != 0) {
        throw cancelled{};
    }
    throw error(result, from);
}

namespace detail {

struct immovable {
    immovable() = default;
    immovable(const immovable &) = delete;
    immovable &operator=(const immovable &) = delete;
};

} // namespace detail

// Holds kills and deadlines off for as long as it lives.
class mask : detail::immovable {
  public:
    mask() noexcept : is_entered_(xtc_self() != XTC_PID_NONE && xtc_mask_enter() == XTC_OK) {}
    ~mask() {
        if (is_entered_) {
            (void)xtc_mask_leave();
        }
    }

  private:
    bool is_entered_;
};

namespace detail {

// Makes a C call that may wait. During unwinding, a throw would end the program.
template <class Call> int wait(Call call) {
    if (std::uncaught_exceptions() == 0) {
        return call();
    }
    const mask clean_up;
    return call();
}

// Runs the body of a process, and ends the process if an exception leaves it.
template <class Body> void run_process(Body body) {
    char cause[256];
    try {
        body();
        return;
    } catch (const cancelled &) {
        return;
    } catch (const std::exception &thrown) {
        (void)std::snprintf(cause, sizeof cause, "uncaught exception: %s", thrown.what());
    } catch (...) {
        (void)std::snprintf(cause, sizeof cause, "uncaught exception of an unknown type");
    }
    (void)xtc_exit_because(1, cause);
}

} // namespace detail

// ---- Time ----

// Any std::chrono duration converts to one. The default never ends.
class timeout {
  public:
    constexpr timeout() noexcept = default;

    template <class Rep, class Period>
    constexpr timeout(std::chrono::duration<Rep, Period> length) noexcept
        : ns_(length <= length.zero() ? 0
              : std::chrono::duration<double>(length).count() >= 9e9 // would overflow
                  ? XTC_FOREVER
                  : std::chrono::ceil<std::chrono::nanoseconds>(length).count()) {}

    constexpr int64_t ns() const noexcept { return ns_; }

  private:
    int64_t ns_ = XTC_FOREVER;
};

inline constexpr timeout forever{};

inline void sleep(timeout length) {
    check(detail::wait([&] { return xtc_proc_sleep(length.ns()); }));
}

// While it lives, a wait past it throws an xtc::error with the code XTC_E_DEADLINE.
class deadline : detail::immovable {
  public:
    explicit deadline(timeout from_now) { check(xtc_deadline_push(from_now.ns())); }
    ~deadline() { (void)xtc_deadline_pop(); }
};

class span : detail::immovable {
  public:
    explicit span(const char *name, uint64_t wanted_id = 0) {
        check(xtc_span_begin(name, wanted_id));
        id_ = xtc_span_id();
    }
    ~span() { (void)xtc_span_end(); }

    uint64_t id() const { return id_; }

  private:
    uint64_t id_ = 0;
};

// ---- Processes ----

// Runs `fn` as xtc_main() does. It may return an int or nothing; a cancel makes the result 0.
template <class Fn> int main(Fn fn, const xtc_main_opts_t &opts = {}) {
    const auto start = [](void *arg) {
        int result = 0;
        detail::run_process([&] {
            if constexpr (std::is_void_v<std::invoke_result_t<Fn &>>) {
                (*static_cast<Fn *>(arg))();
            } else {
                result = (*static_cast<Fn *>(arg))();
            }
        });
        return result;
    };
    return xtc_main(start, &fn, &opts);
}

// Starts `fn` as a process, by default on the caller's loop. Nothing waits for it; a group does.
// It is inlined so that the tools can name the line that calls it.
template <class Fn>
[[gnu::always_inline]] inline xtc_pid_t spawn(Fn fn, const xtc_proc_opts_t &opts = {},
                                              xtc_loop_t *loop = xtc_loop_current()) {
    const auto start = [](void *arg) {
        (void)xtc_proc_unwind_on_kill(1);
        detail::run_process([&] { (*std::unique_ptr<Fn>(static_cast<Fn *>(arg)))(); });
    };
    auto kept = std::make_unique<Fn>(std::move(fn));
    xtc_pid_t pid = XTC_PID_NONE;
    check(xtc_proc_spawn(loop, start, kept.get(), &opts, &pid));
    (void)kept.release();
    return pid;
}

// Its destructor cancels and joins, so declare it after whatever its children use.
class group : detail::immovable {
  public:
    explicit group(const xtc_group_opts_t &opts = {}) { check(xtc_group_create(&opts, &group_)); }
    ~group() {
        if (!is_joined_) {
            cancel();
            (void)xtc_group_join(group_);
        }
    }

    // Returns false, and does not call `fn`, if the group is cancelled; join() then has the cause.
    template <class Fn> bool spawn(Fn fn) {
        static_assert(std::is_void_v<std::invoke_result_t<Fn &>>, "a child fails by throwing");
        auto kept = std::make_unique<child<Fn>>(child<Fn>{this, std::move(fn)});
        const int result =
            detail::wait([&] { return xtc_group_spawn(group_, run_child<Fn>, kept.get()); });
        if (result == XTC_E_ABORTED && xtc_proc_killed(nullptr) == 0) {
            return false;
        }
        check(result);
        (void)kept.release();
        return true;
    }

    void cancel() noexcept { (void)xtc_group_cancel(group_); }

    // Waits for every child, and rethrows the first exception that left one.
    void join() {
        const int result = detail::wait([&] { return xtc_group_join(group_); });
        is_joined_ = is_joined_ || xtc_self() == owner_;
        if (result == child_threw && first_ != nullptr) {
            std::rethrow_exception(first_);
        }
        if (result > 0) { // a child's exit reason
            throw error(result);
        }
        check(result);
    }

    xtc_group_t *get() const noexcept { return group_; }

  private:
    static constexpr int child_threw = INT32_MIN;

    template <class Fn> struct child {
        group *parent;
        Fn fn;
    };

    template <class Fn> static int run_child(void *arg) {
        const std::unique_ptr<child<Fn>> self(static_cast<child<Fn> *>(arg));
        try {
            self->fn();
            return 0;
        } catch (const cancelled &) {
            return XTC_E_ABORTED;
        } catch (...) {
            if (!self->parent->has_first_.exchange(true)) {
                self->parent->first_ = std::current_exception();
            }
            return child_threw;
        }
    }

    xtc_group_t *group_ = nullptr;
    xtc_pid_t owner_ = xtc_self();
    bool is_joined_ = false;
    std::atomic<bool> has_first_{false};
    std::exception_ptr first_;
};

// ---- Locks, for std::lock_guard, std::unique_lock and std::shared_lock ----

class mutex : detail::immovable {
  public:
    mutex() { check(xtc_amutex_create(&mutex_)); }
    ~mutex() { xtc_amutex_destroy(mutex_); }

    void lock() {
        check(detail::wait([&] { return xtc_amutex_lock(mutex_, XTC_FOREVER); }));
    }
    bool try_lock() {
        const int result = xtc_amutex_try_lock(mutex_);
        return result != XTC_E_AGAIN && result != XTC_E_DEADLK && check(result) == XTC_OK;
    }
    void unlock() noexcept { (void)xtc_amutex_unlock(mutex_); }

    xtc_amutex_t *get() const noexcept { return mutex_; }

  private:
    xtc_amutex_t *mutex_ = nullptr;
};

class shared_mutex : detail::immovable {
  public:
    shared_mutex() { check(xtc_arwlock_create(&lock_)); }
    ~shared_mutex() { xtc_arwlock_destroy(lock_); }

    void lock() { (void)take(xtc_arwlock_wrlock, XTC_FOREVER); }
    bool try_lock() { return take(xtc_arwlock_wrlock, 0); }
    void unlock() noexcept { (void)xtc_arwlock_unlock(lock_); }
    void lock_shared() { (void)take(xtc_arwlock_rdlock, XTC_FOREVER); }
    bool try_lock_shared() { return take(xtc_arwlock_rdlock, 0); }
    void unlock_shared() noexcept { unlock(); }

    xtc_arwlock_t *get() const noexcept { return lock_; }

  private:
    bool take(int (*call)(xtc_arwlock_t *, int64_t), int64_t timeout_ns) {
        const int result = detail::wait([&] { return call(lock_, timeout_ns); });
        const bool is_busy = result == XTC_E_AGAIN || (result == XTC_E_DEADLK && timeout_ns == 0);
        return !is_busy && check(result) == XTC_OK;
    }

    xtc_arwlock_t *lock_ = nullptr;
};

// For a set-up that waits. In the initialiser of a function-local static, or in std::call_once, a
// second process that arrives meanwhile would block its whole loop.
class once {
  public:
    // Calls `fn` unless a call has returned before. Other callers wait. After a throw, one retries.
    template <class Fn> void call(Fn &&fn) {
        if (!is_done_.load(std::memory_order_acquire)) {
            const std::lock_guard<mutex> turn(mutex_);
            if (!is_done_.load(std::memory_order_relaxed)) {
                std::forward<Fn>(fn)();
                is_done_.store(true, std::memory_order_release);
            }
        }
    }

  private:
    std::atomic<bool> is_done_{false};
    mutex mutex_;
};

// ---- Select ----

namespace detail {

// A case has a C case and a timeout, and acts on the result if it is chosen.
template <class Fn> struct ready_case {
    xtc_case_t ready;
    int64_t timeout_ns;
    bool accepts_closed;
    Fn fn;

    xtc_case_t prepare() { return ready; }
    void finish(int result) {
        check(accepts_closed && result == XTC_E_CLOSED ? XTC_OK : result);
        fn();
    }
};

template <class T, class Fn> struct recv_case {
    static constexpr int64_t timeout_ns = XTC_FOREVER;
    xtc_chan_t *from;
    Fn fn;
    std::optional<T> item;

    xtc_case_t prepare() {
        item.reset();
        return xtc_case_recv(from, &item);
    }
    void finish(int result) {
        check(result == XTC_E_CLOSED ? XTC_OK : result);
        fn(std::move(item));
    }
};

template <class T, class Fn> struct send_case {
    static constexpr int64_t timeout_ns = XTC_FOREVER;
    xtc_chan_t *to;
    Fn fn;
    std::optional<T> &item;

    xtc_case_t prepare() { return xtc_case_send(item ? to : nullptr, &item); }
    void finish(int result) {
        check(result);
        item.reset();
        fn();
    }
};

} // namespace detail

// Cases for select(), beside those of a channel and a stream. after(0s, fn) is Go's `default`.
template <class Fn> detail::ready_case<Fn> after(timeout length, Fn fn) {
    return {xtc_case_t{}, length.ns(), false, std::move(fn)};
}

template <class Fn> detail::ready_case<Fn> on_draining(Fn fn) {
    return {xtc_case_draining(), XTC_FOREVER, true, std::move(fn)};
}

// For xtc_case_mail(), xtc_case_fd() or xtc_case_future().
template <class Fn> detail::ready_case<Fn> on(xtc_case_t ready, Fn fn) {
    return {ready, XTC_FOREVER, false, std::move(fn)};
}

// Carries out one ready case, calls its function, and returns its index.
template <class... Cases> std::size_t select(Cases &&...cases) {
    constexpr std::size_t count = sizeof...(Cases);
    xtc_case_t prepared[count] = {cases.prepare()...};
    // As an unsigned number, XTC_FOREVER is the longest.
    const uint64_t timeouts[count] = {static_cast<uint64_t>(cases.timeout_ns)...};
    const uint64_t *soonest = std::min_element(timeouts, timeouts + count);
    std::size_t which = count;
    int result = detail::wait(
        [&] { return xtc_select(prepared, count, &which, static_cast<int64_t>(*soonest)); });

    if (which == count) {
        result = check(result == XTC_E_AGAIN ? XTC_OK : result);
        which = static_cast<std::size_t>(soonest - timeouts);
    }
    std::size_t index = 0;
    ((index++ == which ? cases.finish(result) : void()), ...);
    return which;
}

// ---- Channels ----

// Items are moved, and nothing is allocated for one. A timeout throws, with the code XTC_E_AGAIN.
template <class T> class chan : detail::immovable {
    using slot = std::optional<T>;
    static_assert(std::is_nothrow_move_constructible_v<T> && alignof(slot) <= 16,
                  "send this type in a std::unique_ptr");

  public:
    explicit chan(std::size_t capacity = 0, const char *name = nullptr) {
        xtc_chan_opts_t opts{};
        opts.name = name;
        if constexpr (!std::is_trivially_copyable_v<slot>) {
            opts.drop = [](void *item) { static_cast<slot *>(item)->reset(); };
            opts.move = [](void *to, void *from) {
                new (to) slot(std::move(*static_cast<slot *>(from)));
                static_cast<slot *>(from)->reset();
            };
        }
        check(xtc_chan_create(sizeof(slot), capacity, &opts, &chan_));
    }
    ~chan() { xtc_chan_destroy(chan_); }

    // On a closed channel it throws, with the code XTC_E_CLOSED.
    void send(T value, timeout limit = forever) {
        slot item(std::move(value));
        check(detail::wait([&] { return xtc_chan_send(chan_, &item, limit.ns()); }));
    }

    // Returns false, and drops the value, if the channel is full or closed.
    bool try_send(T value) {
        slot item(std::move(value));
        const int result = detail::wait([&] { return xtc_chan_send(chan_, &item, 0); });
        return result != XTC_E_AGAIN && result != XTC_E_CLOSED && check(result) == XTC_OK;
    }

    // The result is empty once the channel is closed and has no more items.
    std::optional<T> recv(timeout limit = forever) {
        slot item;
        const int result = detail::wait([&] { return xtc_chan_recv(chan_, &item, limit.ns()); });
        check(result == XTC_E_CLOSED ? XTC_OK : result);
        return item;
    }

    void close() noexcept { (void)xtc_chan_close(chan_); }
    std::size_t size() const noexcept { return xtc_chan_len(chan_); }

    // Cases for select(). The first calls `fn` with what recv() would return. The second empties
    // `item` if it sends it, and is never ready while that is empty.
    template <class Fn> detail::recv_case<T, Fn> on_recv(Fn fn) {
        return {chan_, std::move(fn), std::nullopt};
    }
    template <class Fn> detail::send_case<T, Fn> on_send(std::optional<T> &item, Fn fn) {
        return {chan_, std::move(fn), item};
    }

    // Its items are of the type std::optional<T>.
    xtc_chan_t *get() const noexcept { return chan_; }

  private:
    xtc_chan_t *chan_ = nullptr;
};

// ---- Streams and servers ----

// It closes the stream when it is destroyed, as does the end of the process that owns that.
class stream {
  public:
    static constexpr std::size_t default_max = 64 << 10;

    stream() noexcept = default;
    explicit stream(xtc_stream_t token) noexcept : token_(token) {}
    stream(stream &&other) noexcept : token_(other.release()) {}
    stream &operator=(stream other) noexcept {
        std::swap(token_, other.token_);
        return *this;
    }
    ~stream() { close(); }

    static stream connect(const std::string &host, int port, timeout limit = forever) {
        xtc_stream_t token = 0;
        check(detail::wait(
            [&] { return xtc_stream_connect(host.c_str(), port, nullptr, limit.ns(), &token); }));
        return stream(token);
    }

    static stream from_fd(int fd) {
        xtc_stream_t token = 0;
        check(xtc_stream_from_fd(fd, &token));
        return stream(token);
    }

    // Returns how many bytes it read, which is 0 at the end.
    std::size_t read(void *buf, std::size_t cap, timeout limit = forever) {
        std::size_t n = 0;
        run([&] { return xtc_stream_read(token_, buf, cap, &n, limit.ns()); });
        return n;
    }

    void read_exact(void *buf, std::size_t len, timeout limit = forever) {
        run([&] { return xtc_stream_read_exact(token_, buf, len, limit.ns()); });
    }

    // Returns the text with its delimiter, or nothing at the end. It throws XTC_E_RANGE past `max`
    // bytes, and XTC_E_CLOSED if the end comes half way; read() then gives those bytes.
    std::optional<std::string> read_until(const char *delimiter, timeout limit = forever,
                                          std::size_t max = default_max) {
        const int64_t start_ns = limit.ns() > 0 ? xtc_clock_mono() : 0;
        int64_t left_ns = limit.ns();
        std::string text;
        std::size_t n = 0;

        // The text grows only as the bytes come, so an idle stream costs little.
        for (std::size_t cap = std::min<std::size_t>(256, max);; cap += std::min(cap, max - cap)) {
            text.resize(cap);
            const int result = detail::wait([&] {
                return xtc_stream_read_until(token_, delimiter, text.data(), cap, &n, left_ns);
            });
            if (result == XTC_E_CLOSED) {
                expect_clean_end();
                return std::nullopt;
            }
            if (result != XTC_E_RANGE || cap == max) {
                check(result, token_);
                text.resize(n);
                return text;
            }
            if (limit.ns() > 0) {
                left_ns = std::max<int64_t>(0, limit.ns() - (xtc_clock_mono() - start_ns));
            }
        }
    }

    // The same for a line, whose "\n" or "\r\n" it takes off.
    std::optional<std::string> read_line(timeout limit = forever, std::size_t max = default_max) {
        std::optional<std::string> line = read_until("\n", limit, max);
        if (line) {
            line->resize(line->size() - (line->size() > 1 && line->end()[-2] == '\r' ? 2 : 1));
        }
        return line;
    }

    // For a handler: waits until there is input. False if there is none, and the server is
    // stopping.
    bool await_request(timeout limit = forever) {
        const int result =
            detail::wait([&] { return xtc_server_await_request(token_, limit.ns()); });
        return result != XTC_E_CLOSED && check(result, token_) == XTC_OK;
    }

    void write(std::string_view bytes, timeout limit = forever) {
        run([&] { return xtc_stream_write(token_, bytes.data(), bytes.size(), limit.ns()); });
    }

    void shutdown() { check(xtc_stream_shutdown(token_), token_); }

    // With XTC_PID_NONE only this object closes it, so it can outlive the process that made it.
    void give(xtc_pid_t new_owner) { check(xtc_stream_give(token_, new_owner), token_); }

    void close() noexcept {
        if (token_ != 0) {
            (void)xtc_stream_close(token_);
        }
    }

    // A case for select().
    template <class Fn> detail::ready_case<Fn> on_readable(Fn fn) {
        return on(xtc_case_stream(token_, XTC_IO_READABLE), std::move(fn));
    }

    xtc_stream_t get() const noexcept { return token_; }
    xtc_stream_t release() noexcept { return std::exchange(token_, 0); }

  private:
    template <class Call> void run(Call call) { check(detail::wait(call), token_); }

    // After XTC_E_CLOSED from a read: throws that, unless the stream is open and has no byte left.
    void expect_clean_end() {
        const error ended(XTC_E_CLOSED, token_);
        char byte = 0;
        std::size_t n = 0;
        // No byte is this delimiter, so the call takes none.
        const int result =
            detail::wait([&] { return xtc_stream_read_until(token_, "..", &byte, 1, &n, 0); });
        if (result == XTC_E_RANGE || xtc_stream_fd(token_) < 0) {
            throw error(ended);
        }
    }

    xtc_stream_t token_ = 0;
};

// Calls `fn(xtc::stream &)` for each connection, on every loop at once. An xtc::error of that
// stream, such as a reset or a timeout, ends the handler with no report. The destructor stops the
// server with the options' `grace_ns`, so declare it after whatever its handlers use.
class server : detail::immovable {
  public:
    template <class Fn>
    server(const xtc_serve_opts_t &opts, Fn fn)
        : handler_(new Fn(std::move(fn)), [](void *kept) { delete static_cast<Fn *>(kept); }),
          grace_ns_(opts.grace_ns != 0 ? opts.grace_ns : XTC_SERVE_DEFAULT_GRACE_NS) {
        check(xtc_serve(&opts, handle<Fn>, handler_.get(), &server_));
    }
    ~server() {
        if (server_ != nullptr) {
            (void)xtc_server_stop(server_, grace_ns_);
        }
    }

    int port() const { return check(xtc_server_port(server_)); }

    void stop(timeout grace) {
        check(xtc_server_stop(server_, grace.ns()));
        server_ = nullptr;
    }

    xtc_server_t *get() const noexcept { return server_; }

  private:
    template <class Fn> static void handle(xtc_stream_t token, void *fn) {
        detail::run_process([&] {
            stream client(token);
            try {
                (*static_cast<Fn *>(fn))(client);
            } catch (const error &thrown) {
                if (thrown.stream() != token || thrown.code() == XTC_E_INVAL) {
                    throw;
                }
            }
            (void)client.release(); // the server closes it, unless it has been given away
        });
    }

    std::unique_ptr<void, void (*)(void *)> handler_;
    int64_t grace_ns_;
    xtc_server_t *server_ = nullptr;
};

} // namespace xtc

#endif
