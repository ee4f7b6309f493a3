#include "xtc/faults/faults.h"

#include <pthread.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

namespace xtc_test::faults {
namespace {

std::atomic<bool> is_armed, is_lasting;
std::atomic<int> n_to_go, n_live_blocks;
std::atomic<const char *> first;
std::array<std::atomic<bool>, 256> given;

bool Fails(const char *name, int errnum) {
    const int place = is_armed ? --n_to_go : 1;
    if (place > 0 || (place < 0 && !is_lasting)) {
        return false;
    }
    if (place == 0) {
        first = name;
    }
    given.at(static_cast<size_t>(errnum)) = true;
    errno = errnum;
    return true;
}

template <typename T> T *Counted(T *block) {
    n_live_blocks += block != nullptr ? 1 : 0;
    return block;
}

} // namespace

void Arm(int nth, bool lasting) {
    n_to_go = nth;
    is_lasting = lasting;
    is_armed = true;
}

void Disarm() {
    is_armed = false;
}

void EndLasting() {
    is_lasting = false;
}

const char *First() {
    return first;
}

bool Gave(int errnum) {
    return given.at(static_cast<size_t>(errnum));
}

int LiveBlocks() {
    return n_live_blocks;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
// clang-format off
#define WRAP_AS(type, name, parameters, errnum, failure, success) \
    extern "C" type __real_##name parameters; \
    extern "C" type __wrap_##name parameters { return Fails(#name, errnum) ? (failure) : (success); }
#define WRAP(type, name, parameters, arguments, errnum, failure) \
    WRAP_AS(type, name, parameters, errnum, failure, __real_##name arguments)
#define WRAP_ALLOCATOR(type, name, parameters, arguments) \
    WRAP_AS(type, name, parameters, ENOMEM, nullptr, Counted(__real_##name arguments))

WRAP_ALLOCATOR(void *, aligned_alloc, (size_t a, size_t b), (a, b))
WRAP_ALLOCATOR(void *, calloc, (size_t a, size_t b), (a, b))
WRAP_ALLOCATOR(void *, malloc, (size_t a), (a))
WRAP_ALLOCATOR(char *, strdup, (const char *a), (a))
WRAP_AS(void *, realloc, (void *a, size_t b), ENOMEM, nullptr,
        a == nullptr ? Counted(__real_realloc(a, b)) : __real_realloc(a, b))

WRAP(void *, mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), ENOMEM, MAP_FAILED)
WRAP(int, madvise, (void *a, size_t b, int c), (a, b, c), ENOMEM, -1)
WRAP(int, mprotect, (void *a, size_t b, int c), (a, b, c), ENOMEM, -1)
WRAP(int, sigaltstack, (const stack_t *a, stack_t *b), (a, b), ENOMEM, -1)

WRAP(int, pthread_create, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d), EAGAIN, EAGAIN)
WRAP(int, pthread_key_create, (pthread_key_t *a, void (*b)(void *)), (a, b), ENOMEM, ENOMEM)
WRAP(int, pthread_setspecific, (pthread_key_t a, const void *b), (a, b), ENOMEM, ENOMEM)

WRAP(int, epoll_create1, (int a), (a), EMFILE, -1)
WRAP(int, epoll_ctl, (int a, int b, int c, epoll_event *d), (a, b, c, d), ENOSPC, -1)
WRAP(int, eventfd, (unsigned a, int b), (a, b), EMFILE, -1)
#ifdef WRAPS_LIBURING
WRAP(int, io_uring_queue_init_params, (unsigned a, void *b, void *c), (a, b, c), ENOMEM, -ENOMEM)
#endif

WRAP(int, socket, (int a, int b, int c), (a, b, c), EMFILE, -1)
WRAP(int, setsockopt, (int a, int b, int c, const void *d, socklen_t e), (a, b, c, d, e), ENOBUFS, -1)
WRAP(int, bind, (int a, const sockaddr *b, socklen_t c), (a, b, c), EADDRINUSE, -1)
WRAP(int, listen, (int a, int b), (a, b), EADDRINUSE, -1)
WRAP(int, getsockname, (int a, sockaddr *b, socklen_t *c), (a, b, c), ENOBUFS, -1)
WRAP(int, connect, (int a, const sockaddr *b, socklen_t c), (a, b, c), EADDRNOTAVAIL, -1)
WRAP(int, accept4, (int a, sockaddr *b, socklen_t *c, int d), (a, b, c, d), ENFILE, -1)
WRAP(ssize_t, recv, (int a, void *b, size_t c, int d), (a, b, c, d), ENOMEM, -1)
WRAP(ssize_t, send, (int a, const void *b, size_t c, int d), (a, b, c, d), ENOBUFS, -1)

WRAP(int, pipe2, (int *a, int b), (a, b), EMFILE, -1)
WRAP(int, posix_spawnp, (pid_t *a, const char *b, const posix_spawn_file_actions_t *c, const posix_spawnattr_t *d, char **e, char **f), (a, b, c, d, e, f), EAGAIN, EAGAIN)

WRAP(int, open, (const char *a, int b, unsigned c), (a, b, c), EMFILE, -1)
WRAP(ssize_t, pread, (int a, void *b, size_t c, off_t d), (a, b, c, d), EIO, -1)
WRAP(ssize_t, pwrite, (int a, const void *b, size_t c, off_t d), (a, b, c, d), ENOSPC, -1)
WRAP(int, ftruncate, (int a, off_t b), (a, b), EIO, -1)
WRAP(int, fsync, (int a), (a), EIO, -1)
WRAP(int, fdatasync, (int a), (a), EIO, -1)
// clang-format on

extern "C" void __real_free(void *block);
extern "C" void __wrap_free(void *block) {
    n_live_blocks -= block != nullptr ? 1 : 0;
    __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

} // namespace xtc_test::faults
