// Certificates made on the spot, and connections that speak TLS.
#ifndef XTC_ADAPTERS_TLS_TEST_SUPPORT_H
#define XTC_ADAPTERS_TLS_TEST_SUPPORT_H

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <xtc_tls.h>

#include <atomic>
#include <fstream>
#include <memory>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {

class Identity {
  public:
    // With no `names` it is an authority. With no `issuer` it signs itself.
    Identity(const char *common_name, const Identity *issuer, const std::string &names = "",
             int days = 30) {
        X509 *cert = cert_.get();
        const auto *text = reinterpret_cast<const unsigned char *>(common_name);
        issuer = issuer != nullptr ? issuer : this;
        X509_set_version(cert, X509_VERSION_3);
        ASN1_INTEGER_set(X509_get_serialNumber(cert), ++n_made_);
        X509_NAME_add_entry_by_txt(X509_get_subject_name(cert), "CN", MBSTRING_UTF8, text, -1, -1,
                                   0);
        X509_set_issuer_name(cert, X509_get_subject_name(issuer->cert_.get()));
        X509_time_adj_ex(X509_getm_notBefore(cert), -30, 0, nullptr);
        X509_time_adj_ex(X509_getm_notAfter(cert), days, 0, nullptr);
        X509_set_pubkey(cert, key_.get());
        X509_EXTENSION *extension =
            names.empty()
                ? X509V3_EXT_conf(nullptr, nullptr, "basicConstraints", "critical,CA:TRUE")
                : X509V3_EXT_conf(nullptr, nullptr, "subjectAltName", names.c_str());
        X509_add_ext(cert, extension, -1);
        X509_EXTENSION_free(extension);
        EXPECT_GT(X509_sign(cert, issuer->key_.get(), EVP_sha256()), 0);
    }

    std::string Cert() const {
        return Pem([&](BIO *out) { PEM_write_bio_X509(out, cert_.get()); });
    }

    std::string Key(const char *password = nullptr) const {
        return Pem([&](BIO *out) {
            PEM_write_bio_PrivateKey_traditional(out, key_.get(),
                                                 password != nullptr ? EVP_aes_128_cbc() : nullptr,
                                                 nullptr, 0, nullptr, const_cast<char *>(password));
        });
    }

    std::string Both() const { return Cert() + Key(); }

    // This authority's revocation list.
    std::string Crl(const Identity *revoked = nullptr) const {
        const std::unique_ptr<X509_CRL, void (*)(X509_CRL *)> crl(X509_CRL_new(), X509_CRL_free);
        ASN1_TIME *since = X509_getm_notBefore(cert_.get());
        X509_CRL_set_issuer_name(crl.get(), X509_get_subject_name(cert_.get()));
        X509_CRL_set1_lastUpdate(crl.get(), since);
        if (revoked != nullptr) {
            X509_REVOKED *entry = X509_REVOKED_new();
            X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(revoked->cert_.get()));
            X509_REVOKED_set_revocationDate(entry, since);
            X509_CRL_add0_revoked(crl.get(), entry);
        }
        EXPECT_GT(X509_CRL_sign(crl.get(), key_.get(), EVP_sha256()), 0);
        return Pem([&](BIO *out) { PEM_write_bio_X509_CRL(out, crl.get()); });
    }

  private:
    static std::string Pem(const std::function<void(BIO *)> &write) {
        const std::unique_ptr<BIO, int (*)(BIO *)> out(BIO_new(BIO_s_mem()), BIO_free);
        char *text = nullptr;
        write(out.get());
        const long size = BIO_get_mem_data(out.get(), &text);
        return {text, static_cast<size_t>(size)};
    }

    static inline std::atomic<long> n_made_{0};
    std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY *)> key_{EVP_EC_gen("P-256"), EVP_PKEY_free};
    std::unique_ptr<X509, void (*)(X509 *)> cert_{X509_new(), X509_free};
};

using Tls = std::shared_ptr<xtc_tls_t>;

// An authority, a certificate from it for localhost, and options that use both.
struct Scene {
    Scene() {
        server_opts.cert_file = Save(leaf.Both());
        client_opts.ca_file = Save(root.Cert());
    }

    // Returns the path of a new file.
    const char *Save(const std::string &text) {
        paths.push_back(
            std::make_unique<std::string>(folder / (std::to_string(paths.size()) + ".pem")));
        std::ofstream(*paths.back()) << text;
        return paths.back()->c_str();
    }

    Tls NewServer() const { return New(xtc_tls_server_create, server_opts); }
    Tls NewClient() const { return New(xtc_tls_client_create, client_opts); }

    static Tls New(decltype(xtc_tls_client_create) create, const xtc_tls_opts_t &opts) {
        xtc_tls_t *tls = nullptr;
        EXPECT_OK(create(&opts, &tls));
        return {tls, xtc_tls_destroy};
    }

    ScratchDir folder;
    std::vector<std::unique_ptr<std::string>> paths;
    Identity root{"root", nullptr};
    Identity leaf{"leaf", &root, "DNS:localhost,DNS:*.example.test,IP:127.0.0.1,IP:::1"};
    xtc_tls_opts_t server_opts{}, client_opts{};
};

inline std::string Outcome(int rc) {
    return rc == XTC_OK ? "ok" : xtc_last_error();
}

// A connection after both handshakes. `near` is the client.
struct TlsPair : StreamPair {
    TlsPair(const Tls &client, const Tls &server, const char *name = "localhost") {
        const Child acceptor = SpawnMonitored(
            [&] { at_server = Outcome(xtc_tls_start(far, server.get(), nullptr, kPatience)); });
        at_client = Outcome(xtc_tls_start(near, client.get(), name, kPatience));
        Join(acceptor);
    }

    explicit TlsPair(const Scene &scene, const char *name = "localhost")
        : TlsPair(scene.NewClient(), scene.NewServer(), name) {}

    std::string at_client, at_server;
};

inline xtc_tls_info_t InfoOf(xtc_stream_t stream) {
    xtc_tls_info_t info{};
    EXPECT_OK(xtc_tls_info(stream, &info));
    return info;
}

inline int OnlyTls12(SSL_CTX *context, void * /*user*/) {
    return SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
}

} // namespace xtc_test

#endif
