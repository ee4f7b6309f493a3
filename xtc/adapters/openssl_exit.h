/*
 * For an adapter whose library may use OpenSSL. OpenSSL's exit handler would free its state while
 * loops and the blocking pool still use it. Only the process's first call of OpenSSL can decline
 * that, so this does so before main() and a program's own constructors.
 *
 * Include it in each source whose functions a program may link without the others.
 */
#ifndef XTC_ADAPTERS_OPENSSL_EXIT_H
#define XTC_ADAPTERS_OPENSSL_EXIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __ELF__

/* The reference is weak, since the library may have been built with another TLS library or none. */
static int xtc__openssl_init(uint64_t options, const void *settings)
    __attribute__((weakref("OPENSSL_init_crypto")));

__attribute__((constructor(101))) static void xtc__openssl_decline_exit_handler(void) {
    const uint64_t no_atexit = 0x00080000; /* OPENSSL_INIT_NO_ATEXIT */

    if (xtc__openssl_init != NULL) {
        (void)xtc__openssl_init(no_atexit, NULL);
    }
}

#endif

#endif
