#include "tools/endurance/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "tools/endurance/run.h"

void certificate_write(const char *path) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *cert = X509_new();
    X509_EXTENSION *name = X509V3_EXT_conf(NULL, NULL, "subjectAltName", "DNS:localhost");
    X509_NAME *subject = X509_get_subject_name(cert);
    BIO *file = BIO_new_file(path, "w");

    EXPECT(X509_set_version(cert, X509_VERSION_3) && X509_set_pubkey(cert, key) &&
           X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)"soak",
                                      -1, -1, 0) &&
           X509_set_issuer_name(cert, subject) && X509_add_ext(cert, name, -1) &&
           X509_time_adj_ex(X509_getm_notBefore(cert), -1, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(cert), 365, 0, NULL) &&
           X509_sign(cert, key, EVP_sha256()));
    EXPECT(file != NULL && PEM_write_bio_X509(file, cert) &&
           PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    BIO_free(file);
    X509_EXTENSION_free(name);
    X509_free(cert);
    EVP_PKEY_free(key);
}
