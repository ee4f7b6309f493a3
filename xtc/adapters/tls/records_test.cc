// A stream's calls once it speaks TLS.
#include <sys/socket.h>

#include "xtc/adapters/tls/test_support.h"

namespace xtc_test {
namespace {

class Records : public OnBackend {};
ON_EVERY_BACKEND(Records);

const std::string kFailed = xtc_strerror(XTC_E_IO);

int SelectToRead(xtc_stream_t stream, int64_t timeout_ns) {
    xtc_case_t readable = xtc_case_stream(stream, XTC_IO_READABLE);
    return xtc_select(&readable, 1, nullptr, timeout_ns);
}

// A client of OpenSSL's own, whose bytes reach the socket only when the test sends them.
class RawClient {
  public:
    RawClient(const Scene &scene, int version) : context_(SSL_CTX_new(TLS_client_method())) {
        const Tls server = scene.NewServer();
        const Child acceptor = SpawnMonitored(
            [&] { EXPECT_OK(xtc_tls_start(pair.far, server.get(), nullptr, kPatience)); });
        SSL_CTX_set_max_proto_version(context_, version);
        ssl = SSL_new(context_);
        SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        while (SSL_connect(ssl) != 1 && Say(pair.near, Output()) == XTC_OK && Fetch()) {
        }
        EXPECT_OK(Say(pair.near, Output()));
        Join(acceptor);
    }
    ~RawClient() {
        SSL_free(ssl);
        SSL_CTX_free(context_);
    }
    RawClient(const RawClient &) = delete;
    RawClient &operator=(const RawClient &) = delete;

    std::string Output() const {
        std::string bytes(BIO_ctrl_pending(SSL_get_wbio(ssl)), '\0');
        BIO_read(SSL_get_wbio(ssl), bytes.data(), static_cast<int>(bytes.size()));
        return bytes;
    }

    std::string Encrypt(std::string_view text) const {
        EXPECT_GT(SSL_write(ssl, text.data(), static_cast<int>(text.size())), 0);
        return Output();
    }

    bool Fetch() const {
        char bytes[4096];
        size_t n = 0;
        EXPECT_OK(xtc_stream_read(pair.near, bytes, sizeof bytes, &n, kPatience));
        return BIO_write(SSL_get_rbio(ssl), bytes, static_cast<int>(n)) > 0;
    }

    StreamPair pair;
    SSL *ssl;

  private:
    SSL_CTX *context_;
};

void WriteRandomly(xtc_stream_t stream, const std::string &all, Random random) {
    for (size_t at = 0; at < all.size();) {
        std::vector<iovec> parts(1 + random.Below(4));
        for (iovec &part : parts) {
            part = {const_cast<char *>(all.data()) + at,
                    std::min<size_t>(all.size() - at, random.Below(1 << random.Below(18)))};
            at += part.iov_len;
        }
        ASSERT_OK(
            xtc_stream_writev(stream, parts.data(), static_cast<int>(parts.size()), kPatience));
    }
    EXPECT_OK(xtc_stream_shutdown(stream));
}

// It mixes the three reads, selects and timeouts.
void ReadRandomly(xtc_stream_t stream, const std::string &all, Random random) {
    std::string got, part;
    for (size_t n = 1; got.size() < all.size(); got.append(part, 0, n)) {
        const int kind = random.Below(4);
        const int64_t timeout_ns = random.OneIn(3) ? random.Below(2) * XTC_US : kPatience;
        part.resize(
            n = std::min<size_t>(all.size() - got.size(), 1 + random.Below(1 << random.Below(17))));
        ASSERT_OK(kind == 0 ? SelectToRead(stream, kPatience) : XTC_OK);
        const int rc =
            kind == 1   ? xtc_stream_read_exact(stream, part.data(), n, timeout_ns)
            : kind == 2 ? xtc_stream_read_until(stream, "ab", part.data(), n, &n, timeout_ns)
                        : xtc_stream_read(stream, part.data(), n, &n, kind == 0 ? 0 : timeout_ns);
        const bool may_fail = kind != 0 && (rc == XTC_E_RANGE || timeout_ns != kPatience);
        ASSERT_TRUE(rc == XTC_OK || may_fail) << xtc_last_error();
        n = rc == XTC_OK ? n : 0;
    }
    EXPECT_TRUE(got == all);
    EXPECT_EQ(Rest(stream), "");
}

void ExchangeBothWays(const Tls &client, const Tls &server, uint64_t seed, size_t size) {
    const TlsPair pair(client, server);
    Random random(seed);
    std::string all(size, '\0');
    std::generate(all.begin(), all.end(), [&] { return 'a' + random.Below(64); });
    xtc_group_t *group = NewGroup();
    for (const xtc_stream_t stream : {pair.near, pair.far}) {
        const Random own(seed * 2 + (stream == pair.far));
        SpawnChild(group, [&, stream, own] { return WriteRandomly(stream, all, own), 0; });
        SpawnChild(group, [&, stream, own] { return ReadRandomly(stream, all, own), 0; });
    }
    EXPECT_OK(xtc_group_join(group));
}

TEST_P(Records, EachSideReadsAndWritesAtOnceOnSeveralLoops) {
    Scene scene;
    const Tls server = scene.NewServer();
    for (const uint64_t seed : Seeds(6)) {
        SCOPED_TRACE(seed);
        Executor exec(2);
        scene.client_opts.configure = seed % 2 == 0 ? OnlyTls12 : nullptr;
        InProcess(exec,
                  [&] { ExchangeBothWays(scene.NewClient(), server, seed, Scaled(4 << 20)); });
    }
}

TEST(SimulatedRecords, EachSideReadsAndWritesAtOnce) {
    const Scene scene;
    const Tls client = scene.NewClient(), server = scene.NewServer();
    for (const uint64_t seed : Seeds(Scaled(50))) {
        Simulate(seed, [&] { ExchangeBothWays(client, server, seed, 100000); });
    }
}

// Each of the two waits is split after a second, to shed the stack.
TEST(SimulatedRecords, ALongWaitKeepsItsTimeoutAndItsCallersFrames) {
    const Scene scene;
    const Tls client = scene.NewClient(), tls = scene.NewServer();
    Simulate(1, [&] {
        xtc_serve_opts_t opts{};
        opts.tls = tls.get();
        const Server server(
            [](xtc_stream_t stream) {
                const Stopwatch watch;
                EXPECT_EQ(xtc_server_await_request(stream, 3 * XTC_SEC), XTC_E_AGAIN);
                EXPECT_EQ(Line(stream, 3 * XTC_SEC), xtc_strerror(XTC_E_AGAIN));
                EXPECT_NEAR(watch.ElapsedNs(), 6 * XTC_SEC, 10 * XTC_MS);
                EXPECT_OK(xtc_server_await_request(stream, XTC_FOREVER));
                EXPECT_OK(Say(stream, Line(stream)));
            },
            opts);
        const xtc_stream_t stream = Connect(server.port);
        EXPECT_OK(xtc_tls_start(stream, client.get(), "localhost", kPatience));
        EXPECT_EQ(Line(stream, 10 * XTC_SEC), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(Say(stream, "late\n"));
        EXPECT_EQ(Line(stream), "late\n");
    });
}

TEST_P(Records, OnlyAnOrderlyEndIsACleanOne) {
    const Reports reports;
    InProcess([] {
        const Scene scene;
        for (const std::string ending : {"close", "return", "exit", "kill"}) {
            const TlsPair pair(scene);
            const Child owner = SpawnParked([&] {
                Receive();
                (void)(ending == "close"  ? xtc_stream_close(pair.far)
                       : ending == "exit" ? xtc_exit_self(3)
                                          : 0);
            });
            EXPECT_OK(Say(pair.near, "ask\n"));
            EXPECT_EQ(Line(pair.far), "ask\n");
            EXPECT_OK(Say(pair.far, "last\n"));
            EXPECT_OK(xtc_stream_give(pair.far, owner.pid));
            EXPECT_OK(ending == "kill" ? xtc_exit_pid(owner.pid, 9) : TrySend(owner.pid, 1));
            Join(owner);
            EXPECT_EQ(Line(pair.near), "last\n");
            for (int again = 0; again < 2; again++) {
                const bool is_clean = ending == "close" || ending == "return";
                EXPECT_EQ(Rest(pair.near), is_clean ? "" : kFailed) << ending;
                EXPECT_TRUE(is_clean || Mentions(xtc_last_error(), "without TLS's close_notify"));
            }
        }
    });
}

TEST_P(Records, AWriteThatIsCutOffIsNoCleanEnd) {
    InProcess([] {
        const TlsPair pair{Scene()};
        EXPECT_EQ(Say(pair.near, std::string(32 << 20, 'x'), 0), XTC_E_AGAIN);
        EXPECT_EQ(Say(pair.near, "more"), XTC_E_CLOSED);
        EXPECT_EQ(Rest(pair.far), kFailed);
    });
}

// The server's tickets come after the close has begun, and would reset the connection.
TEST_P(Records, AClientThatOnlyWritesLosesNothing) {
    InProcess([] {
        const Scene scene;
        const Tls client = scene.NewClient(), server = scene.NewServer();
        const StreamPair pair;
        const std::string text(200000, 'x');
        const Child acceptor = SpawnMonitored([&] {
            EXPECT_OK(xtc_tls_start(pair.far, server.get(), nullptr, kPatience));
            EXPECT_EQ(Rest(pair.far).size(), text.size());
            EXPECT_OK(xtc_stream_close(pair.far));
        });
        EXPECT_OK(xtc_tls_start(pair.near, client.get(), "localhost", kPatience));
        EXPECT_OK(Say(pair.near, text));
        EXPECT_OK(xtc_stream_close(pair.near));
        Join(acceptor);
    });
}

TEST_P(Records, SelectSeesDecryptedTextAndNotTicketsOrHalfARecord) {
    InProcess([] {
        const Scene scene;
        const TlsPair pair(scene);
        EXPECT_OK(xtc_net_wait(xtc_stream_fd(pair.near), XTC_IO_READABLE, kPatience, nullptr));
        EXPECT_EQ(SelectToRead(pair.near, XTC_MS), XTC_E_AGAIN);

        const RawClient raw(scene, TLS1_3_VERSION);
        const std::string record = raw.Encrypt("ab\n");
        char first = 0;
        EXPECT_OK(Say(raw.pair.near, record.substr(0, 10)));
        EXPECT_EQ(SelectToRead(raw.pair.far, XTC_MS), XTC_E_AGAIN);
        EXPECT_OK(Say(raw.pair.near, record.substr(10)));
        EXPECT_OK(xtc_stream_read_exact(raw.pair.far, &first, 1, kPatience));
        EXPECT_OK(SelectToRead(raw.pair.far, 0));
        EXPECT_EQ(Line(raw.pair.far, 0), "b\n");
    });
}

TEST_P(Records, AnIdleStreamHoldsNoBuffer) {
    InProcess([] {
        const TlsPair pair{Scene()};
        EXPECT_EQ(Line(pair.near, XTC_MS), xtc_strerror(XTC_E_AGAIN));
        std::string text(100000, 'x');
        const int64_t idle = MemoryUsed();
        const Child writer =
            SpawnMonitored([&] { EXPECT_OK(Say(pair.far, std::string(text.size(), 'y'))); });
        EXPECT_OK(xtc_stream_read_exact(pair.near, text.data(), text.size(), kPatience));
        Join(writer);
        const Child reader = SpawnParked([&] { Line(pair.near, kHour); });
        EXPECT_OK(xtc_exit_pid(reader.pid, 9));
        Join(reader);
        EXPECT_LT(MemoryUsed(), idle + 1024);
    });
}

TEST_P(Records, EachStreamOnAThreadKeepsItsOwnError) {
    InProcess([] {
        const Scene scene;
        const RawClient forged(scene, TLS1_3_VERSION), sound(scene, TLS1_3_VERSION);
        std::string record = forged.Encrypt("one\n");
        record.back() ^= 1;
        EXPECT_OK(Say(forged.pair.near, record));
        EXPECT_EQ(Line(forged.pair.far), kFailed);
        EXPECT_EQ(ERR_peek_error(), 0U);
        const std::string sound_record = sound.Encrypt("two\n");
        EXPECT_OK(Say(sound.pair.near, sound_record.substr(0, 7)));
        ERR_raise(ERR_LIB_USER, 1); // as other code on the thread might leave it
        EXPECT_EQ(Line(sound.pair.far, XTC_MS), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(Say(sound.pair.near, sound_record.substr(7)));
        EXPECT_EQ(Line(sound.pair.far), "two\n");
        EXPECT_EQ(Say(forged.pair.far, "x"), XTC_E_IO);
        EXPECT_TRUE(Mentions(xtc_last_error(), "bad record mac"));
    });
}

// A request to renegotiate is answered with an alert, for which the socket has no room at first.
TEST_P(Records, AReadThatMustWriteGoesOnReadingWhileTheSocketIsFull) {
    InProcess([] {
        for (const bool selects : {false, true}) {
            const RawClient raw(Scene(), TLS1_2_VERSION);
            const std::string filler(1 << 20, '\0');
            size_t n_filled = 0;
            for (size_t n = 1; n != 0; n_filled += n) {
                xtc_net_write(xtc_stream_fd(raw.pair.far), filler.data(), filler.size(), &n,
                              50 * XTC_MS);
            }
            EXPECT_EQ(SSL_renegotiate(raw.ssl), 1);
            SSL_do_handshake(raw.ssl);
            EXPECT_OK(Say(raw.pair.near, raw.Output()));
            const Child reader = SpawnParked([&] {
                EXPECT_OK(selects ? SelectToRead(raw.pair.far, kPatience) : XTC_OK);
                EXPECT_EQ(Line(raw.pair.far), kFailed);
                EXPECT_TRUE(Mentions(xtc_last_error(), "the peer refused: handshake failure"));
            });
            std::string drained(n_filled, 'x');
            EXPECT_OK(xtc_stream_read_exact(raw.pair.near, drained.data(), n_filled, kPatience));
            EXPECT_TRUE(raw.Fetch());
            EXPECT_LT(SSL_do_handshake(raw.ssl), 0);
            EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), SSL_R_NO_RENEGOTIATION);
            EXPECT_OK(Say(raw.pair.near, raw.Output()));
            Join(reader);
        }
    });
}

TEST_P(Records, AWriteInTheMiddleOfALongTicketIsSentOnceThatIsWhole) {
    InProcess([] {
        Scene scene;
        scene.server_opts.configure = [](SSL_CTX *context, void *) -> int {
            const auto pad = [](SSL *ssl, void *) {
                const std::string padding(2000, 'x');
                return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), padding.data(),
                                                       padding.size());
            };
            return SSL_CTX_set_max_send_fragment(context, 512) &&
                   SSL_CTX_set_session_ticket_cb(context, pad, nullptr, nullptr);
        };
        const TlsPair pair(scene);
        // Takes the tickets off the client's socket, to send them again in two parts.
        char tickets[16384];
        size_t n = 0;
        EXPECT_OK(xtc_net_read(xtc_stream_fd(pair.near), tickets, sizeof tickets, &n, kPatience));
        ASSERT_GT(n, 2000U);
        EXPECT_OK(xtc_net_write(xtc_stream_fd(pair.far), tickets, 1000, nullptr, kPatience));
        EXPECT_EQ(Line(pair.near, XTC_MS), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(Say(pair.near, "early\n"));
        EXPECT_EQ(Line(pair.far, XTC_MS), xtc_strerror(XTC_E_AGAIN));
        EXPECT_OK(
            xtc_net_write(xtc_stream_fd(pair.far), tickets + 1000, n - 1000, nullptr, kPatience));
        const Child reader = SpawnParked([&] { EXPECT_EQ(Line(pair.near), "early\n"); });
        EXPECT_OK(Say(pair.far, Line(pair.far)));
        Join(reader);
    });
}

TEST_P(Records, ACloseFromAnotherLoopEndsTheCallsInProgress) {
    const Scene scene;
    const Tls client = scene.NewClient(), server = scene.NewServer();
    Executor exec(2);
    InProcess(exec, [&] {
        for (const uint64_t seed : Seeds(Scaled(100))) {
            const TlsPair pair(client, server);
            const std::string text(100000, 'x');
            xtc_group_t *group = NewGroup();
            for (const xtc_stream_t stream : {pair.near, pair.far}) {
                SpawnChild(group, [&, stream] {
                    while (Say(stream, text) == XTC_OK) {
                    }
                    return xtc_last_code() == XTC_E_AGAIN;
                });
                SpawnChild(group, [stream] {
                    const bool timed_out = Rest(stream) == xtc_strerror(XTC_E_AGAIN);
                    // A client that has read nothing yet waits in its close for the server's end.
                    (void)xtc_stream_shutdown(stream);
                    return timed_out;
                });
            }
            EXPECT_OK(xtc_proc_sleep(Random(seed).Below(500) * XTC_US));
            EXPECT_OK(xtc_stream_give(pair.near, XTC_PID_NONE));
            EXPECT_OK(xtc_stream_close(pair.near));
            EXPECT_OK(xtc_group_join(group));
            EXPECT_OK(xtc_stream_close(pair.far));
        }
    });
}

} // namespace
} // namespace xtc_test
