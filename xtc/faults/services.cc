#include <xtc_tls.h>

#include <array>
#include <cerrno>
#include <string>

#include "xtc/faults/programs.h"

namespace xtc_test {
namespace {

int SendSeven(void *chan) {
    const int number = 7;
    PERSIST(xtc_chan_send(static_cast<xtc_chan_t *>(chan), &number, XTC_FOREVER));
    return 0;
}

// False if a child got no stack.
bool Gather(xtc_chan_t *chan) {
    xtc_group_opts_t opts{};
    xtc_group_t *group = nullptr;
    opts.name = "a name that is too long for the slot of a process";
    PERSIST(xtc_group_create(&opts, &group));
    PERSIST(xtc_group_spawn(group, SendSeven, chan));
    const int rc = xtc_group_join(group);
    if (rc != XTC_OK) {
        ExpectNoStack(rc);
    }
    return rc == XTC_OK;
}

void UseAChannel() {
    xtc_chan_opts_t opts{};
    xtc_chan_t *chan = nullptr;
    std::array<xtc_case_t, 20> cases{}; // so many that a select needs memory
    int number = 0;
    opts.name = "numbers";
    PERSIST(xtc_chan_create(sizeof number, 100, &opts, &chan));
    cases.fill(xtc_case_recv(chan, &number));
    if (xtc_select(cases.data(), cases.size(), nullptr, XTC_US) != XTC_E_AGAIN) {
        ExpectTheCause("xtc_select");
    }
    for (int64_t i = 0; i < 20; i++) {
        PERSIST(xtc_deadline_push((100 - i) * XTC_SEC));
    }
    EXPECT_TRUE(Gather(chan) || Gather(chan));
    PERSIST(xtc_select(cases.data(), cases.size(), nullptr, XTC_FOREVER));
    EXPECT_EQ(number, 7);
    EXPECT_EQ(xtc_chan_len(chan), 0U);
    xtc_chan_destroy(chan);
}

void UseAPool() {
    xtc_pool_opts_t opts{};
    xtc_pool_t *pool = nullptr;
    void *item = nullptr;
    opts.name = "blocks";
    opts.idle_ns = 100 * XTC_SEC;
    opts.open = [](void *, void **made) {
        *made = new char;
        return int{XTC_OK};
    };
    opts.close = [](void *, void *made) { delete static_cast<char *>(made); };
    PERSIST(xtc_pool_create(&opts, &pool));
    PERSIST(xtc_pool_get(pool, &item, XTC_FOREVER));
    EXPECT_OK(xtc_pool_put(pool, item));
    PERSIST(xtc_pool_get(pool, &item, XTC_FOREVER));
    EXPECT_OK(xtc_pool_discard(pool, item));
    xtc_pool_destroy(pool);
}

// False if the call failed. When the fault has struck the other side, this one sees it hang up.
bool Worked(std::string_view call, int rc) {
    const int errnum = xtc_last_errno();
    if (rc == XTC_E_CLOSED ||
        (rc == XTC_E_IO && (errnum == 0 || errnum == ECONNRESET || errnum == EPIPE))) {
        EXPECT_NE(faults::First(), nullptr) << xtc_last_error();
        NoteAnError();
    } else if (rc != XTC_OK) {
        ExpectTheCause(call);
    }
    return rc == XTC_OK;
}

#define WORKS(call) Worked(#call, call)

// A stream that had no memory for its input is spent, so that takes a new program.
bool UseAProgram() {
    const std::array<const char *, 2> argv = {"cat", nullptr};
    xtc_cmd_opts_t opts{};
    xtc_cmd_t *cat = nullptr;
    std::array<char, 8> line{};
    size_t n = 0;
    int status = -1;
    opts.pipe_in = opts.pipe_out = opts.pipe_err = 1;
    PERSIST(xtc_cmd_start(argv.data(), &opts, &cat));
    const xtc_stream_t in = xtc_cmd_stream(cat, 0), out = xtc_cmd_stream(cat, 1);
    PERSIST(xtc_stream_write(in, "a\nb\n", 4, XTC_FOREVER));
    for (const char *expected : {"a\n", "b\n"}) {
        if (!WORKS(xtc_stream_read_until(out, "\n", line.data(), line.size(), &n, XTC_FOREVER))) {
            xtc_cmd_destroy(cat);
            return false;
        }
        EXPECT_EQ(std::string(line.data(), n), expected);
    }
    EXPECT_OK(xtc_stream_close(in));
    PERSIST(xtc_cmd_wait(cat, &status, XTC_FOREVER));
    EXPECT_EQ(status, 0);
    (void)xtc_stream_close(out);
    return true;
}

void EchoTwoLines(xtc_stream_t client, void *) {
    std::array<char, 8> line{};
    size_t n = 0;
    for (int i = 0; i < 2; i++) {
        if (!WORKS(xtc_stream_read_until(client, "\n", line.data(), 8, &n, XTC_FOREVER)) ||
            !WORKS(xtc_stream_write(client, line.data(), n, XTC_FOREVER))) {
            return;
        }
    }
}

// A server that lacks memory or descriptors leaves its clients waiting until it has them.
class Relief {
  public:
    Relief() {
        const auto end_the_faults = [](void *) { faults::EndLasting(); };
        PERSIST(xtc_timer_set(xtc_loop_current(), 50 * XTC_MS, end_the_faults, nullptr, &timer_));
    }
    ~Relief() { (void)xtc_timer_try_cancel(timer_); }
    Relief(const Relief &) = delete;
    Relief &operator=(const Relief &) = delete;

  private:
    xtc_timer_t *timer_ = nullptr;
};

bool Converse(int port, xtc_tls_t *tls) {
    const Relief relief;
    xtc_stream_t stream = 0;
    std::array<char, 4> back{};
    const bool has_worked =
        WORKS(xtc_stream_connect("127.0.0.1", port, nullptr, XTC_FOREVER, &stream)) &&
        (tls == nullptr || WORKS(xtc_tls_start(stream, tls, "localhost", XTC_FOREVER))) &&
        WORKS(xtc_stream_write(stream, "a\nb\n", 4, XTC_FOREVER)) &&
        WORKS(xtc_stream_read_exact(stream, back.data(), back.size(), XTC_FOREVER));
    (void)xtc_stream_close(stream);
    EXPECT_TRUE(!has_worked || std::string(back.data(), back.size()) == "a\nb\n");
    return has_worked;
}

void UseAServer(xtc_tls_t *server_tls, xtc_tls_t *client_tls) {
    xtc_serve_opts_t opts{};
    xtc_server_t *server = nullptr;
    opts.tls = server_tls;
    PERSIST(xtc_serve(&opts, EchoTwoLines, nullptr, &server));
    const int port = xtc_server_port(server);
    EXPECT_TRUE(Converse(port, client_tls) || Converse(port, client_tls));
    EXPECT_OK(xtc_server_stop(server, XTC_FOREVER));
}

} // namespace

void UseChannelsAndPrograms(xtc_exec_t * /*exec*/) {
    UseAChannel();
    UseAPool();
    EXPECT_TRUE(UseAProgram() || UseAProgram());
}

void UseServers(xtc_exec_t * /*exec*/) {
    xtc_tls_opts_t server_opts{}, client_opts{};
    xtc_tls_t *server_tls = nullptr, *client_tls = nullptr;
    UseAServer(nullptr, nullptr);
    server_opts.cert_file = client_opts.ca_file = pem_path;
    server_opts.alpn = client_opts.alpn = "lines";
    PERSIST(xtc_tls_server_create(&server_opts, &server_tls));
    PERSIST(xtc_tls_client_create(&client_opts, &client_tls));
    PERSIST(xtc_tls_reload(server_tls));
    UseAServer(server_tls, client_tls);
    xtc_tls_destroy(client_tls);
    xtc_tls_destroy(server_tls);
}

} // namespace xtc_test
