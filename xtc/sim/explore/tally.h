/*
 * Counts of the outcomes that a sweep has met. A sweep has not tested an outcome that never came
 * up.
 */
#ifndef XTC_SIM_EXPLORE_TALLY_H
#define XTC_SIM_EXPLORE_TALLY_H

#include <stdbool.h>

/* Each kind of wait, and whether it can time out. */
#define WAITS(X)                                                                                   \
    X(SLEEP, false)                                                                                \
    X(YIELD, false)                                                                                \
    X(RECV, true)                                                                                  \
    X(RECV_MATCH, true)                                                                            \
    X(HIBERNATE, false)                                                                            \
    X(SEND, true)                                                                                  \
    X(MUTEX, true)                                                                                 \
    X(READ_LOCK, true)                                                                             \
    X(WRITE_LOCK, true)                                                                            \
    X(SEM, true)                                                                                   \
    X(COND, true)                                                                                  \
    X(LOCKMGR, true)                                                                               \
    X(FUTURE, true)                                                                                \
    X(AWAIT, false)                                                                                \
    X(BLOCKING, false)                                                                             \
    X(CALL, true)                                                                                  \
    X(ADD_CHILD, false)                                                                            \
    X(HANDOFF, true)                                                                               \
    X(READ, true)                                                                                  \
    X(FD_OR_MAIL, true)                                                                            \
    X(FILE, false)

#define EVENTS(X)                                                                                  \
    X(STEAL)                                                                                       \
    X(MIGRATION)                                                                                   \
    X(NO_MEMORY)                                                                                   \
    X(STANDSTILL)                                                                                  \
    X(SPAWN)                                                                                       \
    X(UNWINDING)                                                                                   \
    X(KILL_HELD_OFF)                                                                               \
    X(KILL_BY_LINK)                                                                                \
    X(UNLINK)                                                                                      \
    X(EXIT_MESSAGE)                                                                                \
    X(DOWN)                                                                                        \
    X(DOWN_NOPROC)                                                                                 \
    X(DEMONITOR)                                                                                   \
    X(DEMONITOR_TOO_LATE)                                                                          \
    X(MAILBOX_FULL)                                                                                \
    X(SEND_TO_ENDED)                                                                               \
    X(MAIL_PASSED_OVER)                                                                            \
    X(DELAYED_MAIL)                                                                                \
    X(TIMER_FIRED)                                                                                 \
    X(TIMER_CANCELLED)                                                                             \
    X(TASK_WOKEN)                                                                                  \
    X(HOLDER_KILLED)                                                                               \
    X(READERS_TOGETHER)                                                                            \
    X(THREAD_LOCKED)                                                                               \
    X(DEADLOCK_VICTIM)                                                                             \
    X(FUTURES_COMBINED)                                                                            \
    X(JOB_WITHDRAWN)                                                                               \
    X(CAST)                                                                                        \
    X(LATE_REPLY)                                                                                  \
    X(SERVER_GONE)                                                                                 \
    X(RESTART)                                                                                     \
    X(GAVE_UP)                                                                                     \
    X(LOCKER_FAILED)                                                                               \
    X(WATERMARK)                                                                                   \
    X(CLOSED_UNDER_A_WAITER)                                                                       \
    X(RUN_RESUMED)                                                                                 \
    X(FINISHED_MIDWAY)

#define AS_WAIT(name, can_time_out) WAIT_##name,
#define AS_EVENT(name) SAW_##name,

enum wait { WAIT_NONE, WAITS(AS_WAIT) N_WAITS };
enum event { EVENTS(AS_EVENT) N_EVENTS };
enum outcome { OUTCOME_DONE, OUTCOME_KILLED, OUTCOME_TIMED_OUT, N_OUTCOMES };

const char *wait_name(enum wait wait);

void tally(enum event event);
void tally_if(bool happened, enum event event);
void tally_wait(enum wait wait, enum outcome outcome);

/* Prints each count. Returns false if any of them is 0. */
bool tally_print(void);

#endif
