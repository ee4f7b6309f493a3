/* Reading certificates and keys from PEM files. */
#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdarg.h>
#include <string.h>

#include "xtc/adapters/tls/tls.h"

enum { PEM_LINE_MAX = 16 << 10, PEM_LINES_MAX = 1 << 20 };

bool xtc__tls_complain(struct xtc__tls_problem *problem, int code, const char *format, ...) {
    va_list args;

    va_start(args, format);
    (void)vsnprintf(problem->text, sizeof problem->text, format, args);
    va_end(args);
    problem->code = code;
    return false;
}

const char *xtc__tls_reason(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    return reason != NULL ? reason : "OpenSSL gives no reason";
}

/*
 * Copies a line without what OpenSSL would trip over: indentation, blank lines, and two blocks that
 * `cat` has joined for want of a newline. The blank line after a block's headers has to stay.
 */
static bool pem_copy_line(BIO *text, const char *line, bool *follows_header) {
    const char *joint = strstr(line, "----------BEGIN");
    bool is_kept;

    while (isspace((unsigned char)*line)) {
        line++;
    }
    is_kept = line[0] != '\0' || *follows_header;
    *follows_header = strchr(line, ':') != NULL;
    if (joint != NULL) {
        joint += strlen("-----");
        return BIO_write(text, line, (int)(joint - line)) > 0 && BIO_puts(text, "\n") > 0 &&
               BIO_puts(text, joint) > 0;
    }
    return !is_kept || BIO_puts(text, line[0] != '\0' ? line : "\n") > 0;
}

static BIO *pem_open(const char *path, struct xtc__tls_problem *problem) {
    FILE *file = fopen(path, "re");
    BIO *text = file != NULL ? BIO_new(BIO_s_secmem()) : NULL;
    bool is_good = text != NULL, follows_header = false;
    char line[PEM_LINE_MAX];

    for (int n_lines = 0; is_good && fgets(line, sizeof line, file) != NULL; n_lines++) {
        errno = n_lines < PEM_LINES_MAX ? ENOMEM : EFBIG;
        is_good = n_lines < PEM_LINES_MAX && pem_copy_line(text, line, &follows_header);
    }
    if (!is_good || ferror(file)) {
        problem->errnum = errno;
        (void)xtc__tls_complain(problem, errno == ENOENT ? XTC_E_NOTFOUND : XTC_E_IO,
                                "cannot read %s", path);
        BIO_free(text);
        text = NULL;
    }
    OPENSSL_cleanse(line, sizeof line);
    if (file != NULL) {
        (void)fclose(file);
    }
    return text;
}

/* Without this, OpenSSL would ask for a password at the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's */
static int pem_refuse_password(char *buf, int cap, int is_writing, void *was_asked) {
    (void)buf;
    (void)cap;
    (void)is_writing;
    *(bool *)was_asked = true;
    return -1;
}

STACK_OF(X509) * xtc__tls_read_certs(const char *path, struct xtc__tls_problem *problem) {
    BIO *text = pem_open(path, problem);
    STACK_OF(X509) *certs = text != NULL ? sk_X509_new_null() : NULL;
    bool is_encrypted = false;
    X509 *cert = NULL;

    if (text == NULL) {
        return NULL;
    }
    ERR_clear_error();
    do {
        cert = PEM_read_bio_X509_AUX(text, NULL, pem_refuse_password, &is_encrypted);
    } while (cert != NULL && sk_X509_push(certs, cert) > 0);
    X509_free(cert);
    BIO_free(text);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
        (void)xtc__tls_complain(problem, XTC_E_INVAL, "certificate %d in %s is damaged: %s",
                                sk_X509_num(certs) + 1, path, xtc__tls_reason());
    } else if (sk_X509_num(certs) <= 0) {
        (void)xtc__tls_complain(problem, XTC_E_INVAL, "there is no certificate in PEM form in %s",
                                path);
    } else {
        return certs;
    }
    sk_X509_pop_free(certs, X509_free);
    return NULL;
}

static EVP_PKEY *pem_read_key(const char *path, struct xtc__tls_problem *problem) {
    BIO *text = pem_open(path, problem);
    bool is_encrypted = false;
    EVP_PKEY *key;

    if (text == NULL) {
        return NULL;
    }
    key = PEM_read_bio_PrivateKey(text, NULL, pem_refuse_password, &is_encrypted);
    BIO_free(text);
    if (key == NULL) {
        (void)xtc__tls_complain(problem, XTC_E_INVAL, "%s in %s",
                                is_encrypted ? "a password protects the private key"
                                             : "there is no private key in PEM form",
                                path);
    }
    return key;
}

/* Each certificate that is sent should be followed by its issuer. */
static void pem_reverse(STACK_OF(X509) * chain) {
    for (int low = 0, high = sk_X509_num(chain) - 1; low < high; low++, high--) {
        X509 *cert = sk_X509_value(chain, low);

        (void)sk_X509_set(chain, low, sk_X509_value(chain, high));
        (void)sk_X509_set(chain, high, cert);
    }
}

/* Chains are saved in either order, so this side's certificate is the one that has the key. */
bool xtc__tls_read_identity(const xtc_tls_cert_t *files, struct xtc__tls_identity *identity,
                            struct xtc__tls_problem *problem) {
    const char *key_file = files->key_file != NULL ? files->key_file : files->cert_file;

    if ((identity->chain = xtc__tls_read_certs(files->cert_file, problem)) == NULL ||
        (identity->key = pem_read_key(key_file, problem)) == NULL) {
        return false;
    }
    for (int i = 0; i < sk_X509_num(identity->chain); i++) {
        if (X509_check_private_key(sk_X509_value(identity->chain, i), identity->key) == 1) {
            identity->cert = sk_X509_delete(identity->chain, i);
            /* A leaf that is last may also have been appended to a chain that is in order. */
            if (i != 0 && i == sk_X509_num(identity->chain) &&
                X509_check_issued(sk_X509_value(identity->chain, 0), identity->cert) != X509_V_OK) {
                pem_reverse(identity->chain);
            }
            return true;
        }
    }
    return xtc__tls_complain(problem, XTC_E_INVAL, "key does not match certificate: %s and %s",
                             key_file, files->cert_file);
}

void xtc__tls_free_identity(struct xtc__tls_identity *identity) {
    X509_free(identity->cert);
    sk_X509_pop_free(identity->chain, X509_free);
    EVP_PKEY_free(identity->key);
}
