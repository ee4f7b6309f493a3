#include "xtc/base/writer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "xtc/base/text.h"

static int writer_push(int fd, const char *data, size_t size) {
    while (size != 0) {
        ssize_t n = write(fd, data, size);

        if (n >= 0) {
            data += n;
            size -= (size_t)n;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

void xtc__write_shield_raise(struct xtc__write_shield *shield) {
    sigset_t both;

    (void)sigemptyset(&both);
    (void)sigaddset(&both, SIGPIPE);
    (void)sigaddset(&both, SIGXFSZ);
    (void)pthread_sigmask(SIG_BLOCK, &both, &shield->mask);
    (void)sigpending(&shield->pending);
}

void xtc__write_shield_lower(const struct xtc__write_shield *shield, int errnum) {
    int signo = errnum == EPIPE ? SIGPIPE : SIGXFSZ;
    sigset_t set;

    /* Discard the signal that the write raised, unless the program already had one pending. */
    if ((errnum == EPIPE || errnum == EFBIG) && sigismember(&shield->pending, signo) == 0 &&
        sigpending(&set) == 0 && sigismember(&set, signo) == 1) {
        (void)sigemptyset(&set);
        (void)sigaddset(&set, signo);
        (void)sigwait(&set, &signo);
    }
    (void)pthread_sigmask(SIG_SETMASK, &shield->mask, NULL);
}

int xtc__write_all(int fd, const void *data, size_t size) {
    struct xtc__write_shield shield;
    int errnum;

    xtc__write_shield_raise(&shield);
    errnum = writer_push(fd, data, size);
    xtc__write_shield_lower(&shield, errnum);
    return errnum;
}

int xtc__writer_flush(struct xtc__writer *writer) {
    if (writer->errnum == 0) {
        writer->errnum = writer->put(writer->fd, writer->buffer, writer->used);
    }
    writer->used = 0;
    return writer->errnum;
}

void xtc__writer_add(struct xtc__writer *writer, const void *data, size_t size) {
    for (const char *at = data; size != 0;) {
        size_t room = writer->cap - writer->used;
        size_t n = size < room ? size : room;

        memcpy(writer->buffer + writer->used, at, n);
        writer->used += n;
        at += n;
        size -= n;
        if (writer->used == writer->cap) {
            (void)xtc__writer_flush(writer);
        }
    }
}

void xtc__writer_add_text(struct xtc__writer *writer, const char *text) {
    xtc__writer_add(writer, text, strlen(text));
}

void xtc__writer_add_number(struct xtc__writer *writer, uint64_t number) {
    char digits[21] = "";

    xtc__text_add_number(digits, sizeof digits, number);
    xtc__writer_add_text(writer, digits);
}
