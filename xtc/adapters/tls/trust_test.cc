// What `ca_file` trusts, and what each side shows the other.
#include "xtc/adapters/tls/test_support.h"

namespace xtc_test {
namespace {

TEST(Trust, AVerifyingClientRefusesAnAnonymousServer) {
    InProcess([] {
        Scene scene;
        scene.server_opts.configure = [](SSL_CTX *context, void *) -> int {
            return OnlyTls12(context, nullptr) &&
                   SSL_CTX_set_cipher_list(context, "AECDH:@SECLEVEL=0");
        };
        scene.client_opts.configure = [](SSL_CTX *context, void *) {
            return SSL_CTX_set_cipher_list(context, "ALL:@SECLEVEL=0");
        };
        const TlsPair refused(scene);
        EXPECT_TRUE(Mentions(refused.at_client, "the server showed no certificate"));
        EXPECT_EQ(Say(refused.near, "a secret"), XTC_E_CLOSED);
        scene.client_opts.ca_file = nullptr;
        scene.client_opts.insecure_skip_verify = 1;
        EXPECT_EQ(TlsPair(scene).at_client, "ok");
    });
}

TEST(Trust, AServerNamesItsIssuersOnlyIfTheyAreAuthoritiesAndFew) {
    InProcess([] {
        Scene scene;
        int n_named = -1;
        scene.server_opts.require_client_cert = 1;
        scene.client_opts.cert_file = scene.server_opts.cert_file;
        scene.client_opts.user = &n_named;
        scene.client_opts.configure = [](SSL_CTX *context, void *user) {
            const auto count = [](SSL *ssl, void *out) {
                *static_cast<int *>(out) = sk_X509_NAME_num(SSL_get0_peer_CA_list(ssl));
                return 1;
            };
            SSL_CTX_set_cert_cb(context, count, user);
            return 1;
        };
        const auto named = [&](const std::string &trusted) {
            scene.server_opts.ca_file = scene.Save(trusted);
            EXPECT_EQ(TlsPair(scene).at_server, "ok");
            return std::max(n_named, 0);
        };
        EXPECT_EQ(named(scene.root.Cert() + Identity("other", nullptr).Cert()), 2);
        EXPECT_EQ(named(Identity("other", nullptr).Cert() + scene.leaf.Cert()), 0);
        std::string many = scene.root.Cert();
        for (int i = 0; i < 220; i++) {
            many += Identity((std::string(60, 'x') + std::to_string(i)).c_str(), nullptr).Cert();
        }
        EXPECT_EQ(named(many), 0);
    });
}

TEST(Trust, RevocationIsCheckedUpToTheRoot) {
    InProcess([] {
        Scene scene;
        const Identity middle("middle", &scene.root), leaf("leaf", &middle, "DNS:localhost");
        const Identity expired("expired", &scene.root, "", -1);
        scene.server_opts.cert_file = scene.Save(leaf.Both() + middle.Cert());
        scene.client_opts.ca_file = scene.Save(middle.Cert() + expired.Cert() + scene.root.Cert());
        scene.client_opts.configure = [](SSL_CTX *context, void *path) -> int {
            return SSL_CTX_load_verify_file(context, static_cast<const char *>(path)) &&
                   X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context),
                                               X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
        };
        const auto outcome = [&](const std::string &lists) {
            scene.client_opts.user = const_cast<char *>(scene.Save(lists));
            return TlsPair(scene).at_client;
        };
        EXPECT_EQ(outcome(scene.root.Crl() + middle.Crl()), "ok");
        EXPECT_TRUE(Mentions(outcome(scene.root.Crl(&middle) + middle.Crl()), "revoked"));
        EXPECT_TRUE(Mentions(outcome(scene.root.Crl() + middle.Crl(&leaf)), "revoked"));
    });
}

TEST(Trust, AnAuthorityIsTrustedWithoutAValidRoot) {
    InProcess([] {
        Scene scene;
        const Identity expired("expired", nullptr, "", -1), middle("middle", &expired);
        scene.server_opts.cert_file = scene.Save(Identity("leaf", &middle, "DNS:localhost").Both());
        for (const std::string &other : {scene.root.Cert(), expired.Cert()}) {
            scene.client_opts.ca_file = scene.Save(other + middle.Cert());
            EXPECT_EQ(TlsPair(scene).at_client, "ok");
        }
    });
}

TEST(Trust, AChainIsSentFromTheLeafUp) {
    InProcess([] {
        Scene scene;
        const Identity upper("upper", &scene.root), lower("lower", &upper);
        const Identity leaf("leaf", &lower, "DNS:localhost");
        std::string sent;
        scene.client_opts.user = &sent;
        scene.client_opts.configure = [](SSL_CTX *context, void *user) {
            const auto note = [](X509_STORE_CTX *check, void *out) {
                const STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(check);
                for (int i = 0; i < sk_X509_num(chain); i++) {
                    char name[64];
                    *static_cast<std::string *>(out) += X509_NAME_oneline(
                        X509_get_subject_name(sk_X509_value(chain, i)), name, sizeof name);
                }
                return X509_verify_cert(check);
            };
            SSL_CTX_set_cert_verify_callback(context, note, user);
            return 1;
        };
        const std::string up = lower.Cert() + upper.Cert(), down = upper.Cert() + lower.Cert();
        for (const std::string &text : {leaf.Both() + up, down + leaf.Both(), up + leaf.Both()}) {
            sent.clear();
            scene.server_opts.cert_file = scene.Save(text);
            EXPECT_EQ(TlsPair(scene).at_client, "ok");
            EXPECT_EQ(sent, "/CN=leaf/CN=lower/CN=upper");
        }
    });
}

} // namespace
} // namespace xtc_test
