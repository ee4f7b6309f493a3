// Who is accepted, which files load, and what real peers make of it.
#include <sys/socket.h>

#include <regex>

#include "xtc/adapters/tls/test_support.h"

namespace xtc_test {
namespace {

TEST(Handshake, TheNameMustBeTheCertificates) {
    InProcess([] {
        const Scene scene;
        const Tls client = scene.NewClient(), server = scene.NewServer();
        for (const char *name :
             {"localhost", "LocalHost.", "a.example.test", "127.0.0.1", "[::1]"}) {
            const TlsPair pair(client, server, name);
            EXPECT_EQ(pair.at_client, "ok") << name;
            EXPECT_EQ(InfoOf(pair.far).server_name[0] != '\0', std::isalpha(name[0]) != 0) << name;
        }
        const std::pair<const char *, const char *> refused[] = {
            {"other.test", "hostname mismatch (verifying other.test:"},
            {"a.b.example.test", "hostname mismatch"},
            {"127.0.0.2", "IP address mismatch"},
            {".example.test", "`peer_name` must be"},
            {"", "`peer_name` must be"},
            {nullptr, "`peer_name` must be"},
        };
        for (const auto &[name, cause] : refused) {
            const TlsPair pair(client, server, name);
            EXPECT_TRUE(Mentions(pair.at_client, cause));
            EXPECT_EQ(Say(pair.near, "a secret"), XTC_E_CLOSED);
        }
    });
}

TEST(Handshake, AnExpiredOrUnknownCertificateIsRefusedWithTheReason) {
    InProcess([] {
        Scene scene;
        scene.server_opts.cert_file =
            scene.Save(Identity("old", &scene.root, "DNS:localhost", -1).Both());
        const TlsPair expired(scene);
        EXPECT_TRUE(Mentions(expired.at_client, "xtc_tls_start: certificate has expired"));
        EXPECT_TRUE(Mentions(expired.at_server, "the peer refused: certificate expired"));

        scene.server_opts.cert_file = scene.Save(Identity("own", nullptr, "DNS:localhost").Both());
        EXPECT_TRUE(Mentions(TlsPair(scene).at_client, "self-signed certificate"));
        scene.server_opts.cert_file = scene.Save(scene.leaf.Both());
        scene.client_opts.ca_file = nullptr;
        EXPECT_TRUE(Mentions(TlsPair(scene).at_client, "unable to get local issuer certificate"));
        scene.client_opts.insecure_skip_verify = 1;
        EXPECT_EQ(TlsPair(scene).at_client, "ok");
    });
}

TEST(Handshake, OldVersionsAreRefused) {
    InProcess([] {
        Scene scene;
        scene.client_opts.configure = [](SSL_CTX *context, void *) -> int {
            SSL_CTX_set_security_level(context, 0);
            return SSL_CTX_set_min_proto_version(context, TLS1_VERSION) &&
                   SSL_CTX_set_max_proto_version(context, TLS1_1_VERSION);
        };
        EXPECT_TRUE(Mentions(TlsPair(scene).at_server, "unsupported protocol"));
    });
}

TEST(Handshake, ClientCertificates) {
    InProcess([] {
        Scene scene;
        scene.server_opts.ca_file = scene.client_opts.ca_file;
        EXPECT_EQ(TlsPair(scene).at_server, "ok");
        scene.server_opts.require_client_cert = 1;
        const TlsPair none(scene);
        EXPECT_TRUE(Mentions(none.at_server, "peer did not return a certificate"));
        EXPECT_EQ(Line(none.near), xtc_strerror(XTC_E_IO));
        EXPECT_TRUE(Mentions(xtc_last_error(), "the peer refused: certificate required"));

        scene.client_opts.cert_file = scene.Save(Identity("eve", nullptr, "DNS:eve").Both());
        EXPECT_TRUE(
            Mentions(TlsPair(scene).at_server, "self-signed certificate (verifying the client)"));
        scene.client_opts.cert_file = scene.Save(Identity("Zoë", &scene.root, "DNS:zoe").Both());
        const TlsPair known(scene);
        X509 *cert = nullptr;
        EXPECT_STREQ(InfoOf(known.far).peer_common_name, "Zoë");
        EXPECT_OK(xtc_tls_peer_cert(known.far, &cert));
        EXPECT_EQ(X509_check_host(cert, "zoe", 0, 0, nullptr), 1);
        X509_free(cert);
    });
}

TEST(Handshake, TheServerChoosesTheProtocolAndTheCertificate) {
    InProcess([] {
        Scene scene;
        const xtc_tls_cert_t more = {scene.Save(Identity("b", &scene.root, "DNS:b.test").Both()),
                                     nullptr};
        scene.server_opts.more_certs = &more;
        scene.server_opts.n_more_certs = 1;
        scene.server_opts.alpn = "h2, http/1.1";
        EXPECT_STREQ(InfoOf(TlsPair(scene).near).alpn, "");
        scene.client_opts.alpn = "spdy,http/1.1,h2";
        EXPECT_STREQ(InfoOf(TlsPair(scene).near).alpn, "h2");
        EXPECT_STREQ(InfoOf(TlsPair(scene, "b.test").near).peer_common_name, "b");
        EXPECT_STREQ(InfoOf(TlsPair(scene, "127.0.0.1").near).peer_common_name, "leaf");
        scene.client_opts.alpn = "spdy";
        EXPECT_TRUE(Mentions(TlsPair(scene).at_client, "no application protocol"));
    });
}

xtc_stream_t ConnectAndChat(const Server &server, const Tls &client) {
    const xtc_stream_t stream = Connect(server.port);
    EXPECT_OK(xtc_tls_start(stream, client.get(), "localhost", kPatience));
    EXPECT_OK(Say(stream, "hello\n"));
    EXPECT_EQ(Line(stream), "hello\n");
    return stream;
}

xtc_serve_opts_t With(const Tls &tls) {
    xtc_serve_opts_t opts{};
    opts.tls = tls.get();
    return opts;
}

TEST(Handshake, SessionsResumeUntilAReloadWhichDropsNoConnection) {
    InProcess([] {
        for (const bool is_old : {false, true}) {
            Scene scene;
            scene.client_opts.configure = is_old ? OnlyTls12 : nullptr;
            scene.client_opts.cert_file = scene.server_opts.cert_file;
            scene.server_opts.ca_file = scene.client_opts.ca_file;
            const Tls client = scene.NewClient(), tls = scene.NewServer();
            const Server server(EchoLines, With(tls));
            const xtc_stream_t first = ConnectAndChat(server, client);
            EXPECT_STREQ(InfoOf(first).version, is_old ? "TLSv1.2" : "TLSv1.3");
            EXPECT_FALSE(InfoOf(first).is_resumed);
            EXPECT_TRUE(InfoOf(ConnectAndChat(server, client)).is_resumed);

            const Identity renewed("renewed", &scene.root, "DNS:localhost");
            std::ofstream(scene.server_opts.cert_file) << renewed.Cert() << scene.leaf.Key();
            EXPECT_FAILS(xtc_tls_reload(tls.get()), XTC_E_INVAL);
            EXPECT_TRUE(InfoOf(ConnectAndChat(server, client)).is_resumed);
            std::ofstream(scene.server_opts.cert_file) << renewed.Both();
            EXPECT_OK(xtc_tls_reload(tls.get()));
            EXPECT_STREQ(InfoOf(ConnectAndChat(server, client)).peer_common_name, "renewed");
            EXPECT_OK(Say(first, "still\n"));
            EXPECT_EQ(Line(first), "still\n");
        }
    });
}

TEST(Handshake, ASessionIsForgottenAfterAFailureButNotAfterATimeout) {
    InProcess([] {
        Scene scene;
        scene.client_opts.configure = OnlyTls12;
        const Tls client = scene.NewClient(), tls = scene.NewServer();
        int n_accepted = 0;
        // It ignores the second client, and refuses the fourth.
        const Server server([&](xtc_stream_t stream) {
            if (++n_accepted % 2 == 0) {
                EXPECT_OK(n_accepted == 4 ? Say(stream, "go away\n") : XTC_OK);
                Rest(stream);
            } else if (xtc_tls_start(stream, tls.get(), nullptr, kPatience) == XTC_OK) {
                EchoLines(stream);
            }
        });
        ConnectAndChat(server, client);
        for (const bool stalls : {true, false}) {
            EXPECT_FAILS(xtc_tls_start(Connect(server.port), client.get(), "localhost",
                                       stalls ? 20 * XTC_MS : kPatience),
                         stalls ? XTC_E_AGAIN : XTC_E_IO);
            EXPECT_EQ(InfoOf(ConnectAndChat(server, client)).is_resumed != 0, stalls);
        }
    });
}

// Verification is told to ignore the date, which stands for a certificate that expires afterwards.
TEST(Handshake, ASessionIsNotResumedOnceEitherCertificateHasExpired) {
    InProcess([] {
        for (const bool is_clients : {false, true}) {
            Scene scene;
            const char *old = scene.Save(Identity("old", &scene.root, "DNS:localhost", -1).Both());
            (is_clients ? scene.client_opts : scene.server_opts).cert_file = old;
            scene.server_opts.ca_file = scene.client_opts.ca_file;
            scene.client_opts.configure =
                scene.server_opts.configure = [](SSL_CTX *context, void *) {
                    return X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context),
                                                       X509_V_FLAG_NO_CHECK_TIME);
                };
            const Tls client = scene.NewClient();
            const Server server(EchoLines, With(scene.NewServer()));
            ConnectAndChat(server, client);
            EXPECT_FALSE(InfoOf(ConnectAndChat(server, client)).is_resumed);
        }
    });
}

TEST(Handshake, AClientThatLeavesBeforeTheTicketsIsStillRead) {
    InProcess([] {
        const Scene scene;
        const Tls client = scene.NewClient(), server = scene.NewServer();
        int fds[2];
        xtc_stream_t near = 0, far = 0;
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
        EXPECT_OK(xtc_stream_from_fd(fds[1], &far));
        SpawnMonitored([&] {
            EXPECT_OK(xtc_stream_from_fd(fds[0], &near));
            EXPECT_OK(xtc_tls_start(near, client.get(), "localhost", kPatience));
            EXPECT_OK(Say(near, "farewell"));
        });
        EXPECT_OK(xtc_tls_start(far, server.get(), nullptr, kPatience));
        EXPECT_EQ(Rest(far), "farewell");
    });
}

TEST(Handshake, AServerTimesItOutAndReportsOnlyTheFirstFailure) {
    const Reports reports;
    InProcess([&] {
        Scene scene;
        scene.server_opts.handshake_ns = 100 * XTC_MS;
        const Server server([](xtc_stream_t) { ADD_FAILURE(); }, With(scene.NewServer()));
        const xtc_stream_t check = Connect(server.port), plain = Connect(server.port);
        EXPECT_OK(xtc_stream_shutdown(check));
        EXPECT_OK(Say(plain, "GET / HTTP/1.1\r\n\r\n"));
        EXPECT_EQ(Rest(check) + Rest(plain) + Rest(Connect(server.port)), "");
        EXPECT_TRUE(Eventually([&] { return !reports.Lines().empty(); }));
        const Tls client = scene.NewClient();
        const xtc_serve_opts_t wrong = With(client);
        EXPECT_FAILS(xtc_serve(&wrong, CallHandler, nullptr, nullptr), XTC_E_INVAL);
    });
    ASSERT_EQ(reports.Lines().size(), 1U);
    EXPECT_TRUE(Mentions(reports.Lines()[0], "server 127.0.0.1:"));
    EXPECT_TRUE(Mentions(reports.Lines()[0], "the peer does not speak TLS"));
}

TEST(Handshake, ItIsNamedAndEndsAtAKillOrATimeout) {
    InProcess([] {
        const Scene scene;
        const Tls client = scene.NewClient();
        const StreamPair killed, late;
        const Child caller =
            SpawnMonitored([&] { xtc_tls_start(killed.near, client.get(), "localhost", kHour); });
        EXPECT_TRUE(Eventually([&] { return IsParked(caller.pid); }));
        EXPECT_STREQ(DetailOf(caller.pid).wait_text, "a TLS handshake");
        EXPECT_OK(xtc_exit_pid(caller.pid, 9));
        EXPECT_TRUE(WasKilled(Join(caller), 9));
        EXPECT_FAILS(xtc_tls_start(late.near, client.get(), "localhost", XTC_MS), XTC_E_AGAIN);
        for (const xtc_stream_t stream : {killed.near, late.near}) {
            xtc_tls_info_t info;
            EXPECT_EQ(Say(stream, "a secret"), XTC_E_CLOSED);
            EXPECT_EQ(Line(stream), xtc_strerror(XTC_E_IO));
            EXPECT_FAILS(xtc_tls_info(stream, &info), XTC_E_NOTFOUND);
        }
    });
}

TEST(Handshake, TextBehindAStartTlsCommandIsNotTakenAsEncrypted) {
    InProcess([] {
        const Scene scene;
        const StreamPair pair;
        EXPECT_OK(Say(pair.near, "STARTTLS\ninjected\n"));
        EXPECT_EQ(Line(pair.far), "STARTTLS\n");
        EXPECT_FAILS(xtc_tls_start(pair.far, scene.NewServer().get(), nullptr, kPatience),
                     XTC_E_IO);
        EXPECT_EQ(Line(pair.far), xtc_strerror(XTC_E_IO));
    });
}

TEST(Handshake, AShutdownInTheMiddleOfATicketFails) {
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
        char tickets[16384];
        size_t n = 0;
        EXPECT_OK(xtc_net_read(xtc_stream_fd(pair.near), tickets, sizeof tickets, &n, kPatience));
        ASSERT_GT(n, 2000U);
        EXPECT_OK(xtc_net_write(xtc_stream_fd(pair.far), tickets, 1000, nullptr, kPatience));
        EXPECT_EQ(Line(pair.near, XTC_MS), xtc_strerror(XTC_E_AGAIN));
        EXPECT_FAILS(xtc_stream_shutdown(pair.near), XTC_E_IO);
        EXPECT_TRUE(
            Mentions(xtc_last_error(), "close_notify was not sent: shutdown while in init"));
    });
}

TEST(ExitDeathTest, OpensslFreesNothingThatALoopMayBeUsing) {
    const auto leave = [] {
        OPENSSL_init_ssl(0, nullptr); // as curl_global_init() does
        OPENSSL_atexit([] { _exit(1); });
        exit(0);
    };
    EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
}

TEST(Files, AsUsersSaveThem) {
    InProcess([] {
        Scene scene;
        const Identity middle("middle", &scene.root), leaf("leaf", &middle, "DNS:localhost");
        const std::string chain = leaf.Cert() + middle.Cert(), all = chain + leaf.Key();
        const auto replace = [&](const char *pattern, const char *by) {
            return std::regex_replace(all, std::regex(pattern), by);
        };
        for (const std::string &text :
             {all, leaf.Key() + chain, middle.Cert() + leaf.Both(), replace("\n", "\r\n"),
              replace("\n", "\n\n"), replace("\n", " \n    "), replace("-\n-", "--"),
              "\xef\xbb\xbf" + all, "Bag Attributes\n  name: x\n" + all,
              all.substr(0, all.size() - 1)}) {
            scene.server_opts.cert_file = scene.Save(text);
            EXPECT_EQ(TlsPair(scene).at_client, "ok") << text;
        }
        scene.server_opts.cert_file = scene.Save(chain);
        scene.server_opts.key_file = scene.Save(leaf.Key());
        scene.client_opts.ca_file = scene.Save(middle.Cert());
        EXPECT_EQ(TlsPair(scene).at_client, "ok");
    });
}

TEST(Files, ThatWillNotDoAreRefusedWithTheReason) {
    Scene scene;
    const std::string cert = scene.leaf.Cert();
    const auto refusal = [&](const char *cert_file, int code = XTC_E_INVAL) {
        xtc_tls_t *tls = nullptr;
        scene.server_opts.cert_file = cert_file;
        EXPECT_FAILS(xtc_tls_server_create(&scene.server_opts, &tls), code);
        EXPECT_EQ(tls, nullptr);
        return std::string(xtc_last_error());
    };
    EXPECT_TRUE(
        Mentions(refusal(scene.Save(cert + scene.root.Key())), "key does not match certificate"));
    EXPECT_TRUE(
        Mentions(refusal(scene.Save(cert + scene.leaf.Key("word"))), "a password protects"));
    EXPECT_TRUE(Mentions(refusal(scene.Save(cert)), "there is no private key"));
    EXPECT_TRUE(Mentions(refusal(scene.Save(scene.leaf.Key())), "there is no certificate"));
    EXPECT_TRUE(Mentions(refusal(scene.Save(cert + cert.substr(0, 200))), "certificate 2 in"));
    EXPECT_TRUE(Mentions(refusal("/no/such.pem", XTC_E_NOTFOUND), "cannot read /no/such.pem"));
    EXPECT_TRUE(Mentions(refusal("/", XTC_E_IO), Wording(EISDIR)));
    EXPECT_TRUE(Mentions(refusal(nullptr), "`cert_file` is not set"));
    scene.server_opts.require_client_cert = 1;
    EXPECT_TRUE(Mentions(refusal(scene.Save(scene.leaf.Both())), "needs a `ca_file`"));
}

// Runs openssl(1) with pipes for its input and output. Its errors go with its output.
xtc_cmd_t *StartOpenssl(const std::string &arguments) {
    const std::string line = "exec openssl " + arguments + " 2>&1";
    const char *const argv[] = {"sh", "-c", line.c_str(), nullptr};
    xtc_cmd_opts_t opts{};
    xtc_cmd_t *cmd = nullptr;
    opts.pipe_in = opts.pipe_out = 1;
    EXPECT_OK(xtc_cmd_start(argv, &opts, &cmd));
    return cmd;
}

class Openssl : public testing::TestWithParam<std::string> {
    void SetUp() override {
        if (!RunCommand({"openssl", "version"}).started) {
            GTEST_SKIP() << "openssl is not installed";
        }
    }
};
INSTANTIATE_TEST_SUITE_P(Versions, Openssl, testing::Values("-tls1_2", "-tls1_3"));

TEST_P(Openssl, ItsClientVerifiesResumesAndSeesACleanEnd) {
    InProcess([] {
        Scene scene;
        scene.server_opts.alpn = "chat";
        const Server server([](xtc_stream_t client) { EXPECT_OK(Say(client, Line(client))); },
                            With(scene.NewServer()));
        for (const char *use : {"out", "in"}) {
            xtc_cmd_t *cmd = StartOpenssl(
                "s_client -ign_eof -alpn chat -verify_return_error -verify_hostname localhost " +
                GetParam() + " -CAfile " + scene.client_opts.ca_file + " -sess_" + use + " " +
                scene.folder / "session" + " 127.0.0.1:" + std::to_string(server.port));
            EXPECT_OK(Say(xtc_cmd_stream(cmd, 0), "marco\n"));
            const std::string said = Rest(xtc_cmd_stream(cmd, 1));
            int status = -1;
            EXPECT_OK(xtc_cmd_wait(cmd, &status, kPatience));
            EXPECT_EQ(status, 0) << said;
            EXPECT_TRUE(Mentions(said, use[0] == 'o' ? "\nNew, " : "\nReused, "));
            EXPECT_TRUE(Mentions(said, "ALPN protocol: chat"));
            EXPECT_TRUE(Mentions(said, "marco\n"));
            EXPECT_TRUE(Mentions(said, "\nclosed\n"));
        }
    });
}

TEST_P(Openssl, ItsServerIsVerifiedAndResumed) {
    InProcess([] {
        const Scene scene;
        const Tls client = scene.NewClient();
        xtc_cmd_t *cmd = StartOpenssl("s_server -rev -accept 127.0.0.1:0 " + GetParam() +
                                      " -cert " + scene.server_opts.cert_file);
        std::string line;
        while (!Mentions(line = Line(xtc_cmd_stream(cmd, 1)), "ACCEPT")) {
            ASSERT_EQ(line.back(), '\n') << line;
        }
        for (const int is_resumed : {0, 1}) {
            const xtc_stream_t stream = Connect(std::stoi(line.substr(line.rfind(':') + 1)));
            EXPECT_OK(xtc_tls_start(stream, client.get(), "localhost", kPatience));
            EXPECT_OK(Say(stream, "marco\n"));
            EXPECT_EQ(Line(stream), "ocram\n");
            EXPECT_EQ(InfoOf(stream).is_resumed, is_resumed);
            EXPECT_OK(xtc_stream_close(stream));
        }
    });
}

} // namespace
} // namespace xtc_test
