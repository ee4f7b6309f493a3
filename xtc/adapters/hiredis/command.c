/* Commands and replies, through the calls that hiredis has for a non-blocking context. */
#include <signal.h>
#include <sys/socket.h>
#include <xtc_hiredis.h>

#include "xtc/adapters/common.h"

/* The server may still answer, so the connection must not be used again. */
static void command_abandon(void *arg) {
    redisContext *context = arg;

    if (context->err == 0) {
        context->err = REDIS_ERR_OTHER;
        (void)snprintf(context->errstr, sizeof context->errstr,
                       "a command was cancelled, or passed its deadline");
    }
    (void)shutdown(context->fd, SHUT_RDWR);
}

static int command_fail(const char *call, const redisContext *context) {
    return xtc_set_last_error(context->err == REDIS_ERR_OOM ? XTC_E_NOMEM : XTC_E_IO, 0, call, "%s",
                              context->errstr);
}

/* hiredis may use write(), which raises SIGPIPE if the server has gone. This takes that signal. */
static int command_write(redisContext *context, int *is_done) {
    sigset_t broken_pipe, earlier, pending;
    int result, signo;

    (void)sigemptyset(&broken_pipe);
    (void)sigaddset(&broken_pipe, SIGPIPE);
    (void)pthread_sigmask(SIG_BLOCK, &broken_pipe, &earlier);
    result = redisBufferWrite(context, is_done);
    if (result != REDIS_OK && !sigismember(&earlier, SIGPIPE) && sigpending(&pending) == 0 &&
        sigismember(&pending, SIGPIPE)) {
        (void)sigwait(&broken_pipe, &signo);
    }
    (void)pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return result;
}

/* As hiredis does, it sends all that was appended before it reads. Redis buffers its replies. */
static int command_exchange(const char *call, redisContext *context, void **reply) {
    int is_sent = context->obuf[0] == '\0';
    int rc = xtc__adapter_checkpoint(call);

    while (rc == XTC_OK) {
        if (context->err != 0 || redisGetReplyFromReader(context, reply) != REDIS_OK) {
            return command_fail(call, context);
        }
        if (*reply != NULL) {
            return XTC_OK;
        }
        if (!is_sent && command_write(context, &is_sent) != REDIS_OK) {
            return command_fail(call, context);
        }
        rc = xtc__adapter_wait(call, "a Redis reply", context->fd,
                               is_sent ? XTC_IO_READABLE : XTC_IO_WRITABLE, XTC_FOREVER, NULL);
        if (rc == XTC_OK && is_sent) {
            (void)redisBufferRead(context); /* a failure sets `err` */
        }
    }
    return rc;
}

static bool command_accepts(const char *call, const redisContext *context) {
    if (context == NULL || (context->flags & REDIS_BLOCK) != 0) {
        (void)xtc_set_last_error(XTC_E_INVAL, 0, call, "the context %s",
                                 context == NULL ? "is NULL" : "blocks; use xtc_hiredis_connect()");
        return false;
    }
    return true;
}

static void *command_await(const char *call, redisContext *context) {
    struct xtc__adapter_guard guard = xtc__adapter_guard(command_abandon, context);
    void *reply = NULL;
    int rc = command_exchange(call, context, &reply);

    xtc__adapter_unguard(&guard, rc != XTC_OK);
    return reply;
}

/* `appended` is the result of one of the redisAppendCommand() calls. */
static redisReply *command_finish(const char *call, redisContext *context, int appended) {
    if (appended != REDIS_OK) {
        (void)command_fail(call, context);
        return NULL;
    }
    return command_await(call, context);
}

redisReply *xtc_hiredis_command(redisContext *context, const char *format, ...) {
    va_list args;
    int appended;

    if (!command_accepts(__func__, context)) {
        return NULL;
    }
    va_start(args, format);
    appended = redisvAppendCommand(context, format, args);
    va_end(args);
    return command_finish(__func__, context, appended);
}

redisReply *xtc_hiredis_command_argv(redisContext *context, int argc, const char **argv,
                                     const size_t *lengths) {
    return command_accepts(__func__, context)
               ? command_finish(__func__, context,
                                redisAppendCommandArgv(context, argc, argv, lengths))
               : NULL;
}

int xtc_hiredis_get_reply(redisContext *context, void **reply) {
    void *taken = command_accepts(__func__, context) ? command_await(__func__, context) : NULL;
    int result = taken != NULL ? REDIS_OK : REDIS_ERR;

    if (reply != NULL) {
        *reply = taken;
    } else {
        freeReplyObject(taken);
    }
    return result;
}
