"""The table of waits: every kind of wait that a task can be in.

After changing it, run tools/waits/generate.py. Numbers are an interface, so they never change.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Reason:
    """Why a fiber parks, as the probes and the recorder say it. Several kinds may share one."""

    name: str  # XTC__WHY_NAME; in lower case, the word that tracers and profiles print
    code: int  # of the probes
    park: tuple[str, int, str]  # XTC_PARK_NAME of <xtc_inspect.h>, its value and its comment
    waits: str  # how a turn ends, in the timeline
    resumes_from: str  # how a turn begins, in a simulation's trace
    manual: tuple[str, str]  # "waiting in" and "object", in xtc_usdt(3)
    ended_by: Literal["task", "time", "poller", "pool"] = "task"


@dataclass(frozen=True)
class Kind:
    """What a task waits for, as xtc_proc_detail() and the tools say it."""

    name: str  # XTC_WAITS_NAME; in lower case, the word in JSON output
    number: int
    reason: Reason | None  # None if no fiber parks in it
    phrase: str  # follows the verb, and is followed by the subject
    # What `wait_object` holds. For "text" it is a handle, and the subject is `wait_text`.
    subject: Literal["none", "task", "number", "address", "text"]
    comment: str  # in <xtc_inspect.h>
    blockers: str = ""  # leads the list of the tasks that are in its way
    verb: str = "waits for"  # follows the task's name


# fmt: off
MAILBOX = Reason("MAILBOX", 1, ("MAILBOX", 3, "a receive with no timeout, or hibernation"),
                 "waits for a message", "a receive or a call",
                 ("a receive, hibernation, a server call", "0"))
SYNC = Reason("SYNC", 6, ("SYNC", 6, "also xtc_send_wait()"),
              "waits for a lock, a semaphore, a condition or room",
              "a wait on a lock or for room",
              ("a lock, semaphore, condition, barrier or gate; a full mailbox", "its inner lock"))
FUTURE = Reason("FUTURE", 9, ("FUTURE", 9, "also xtc_await()"),
                "waits for a future", "a wait for a result",
                ("a future, an await, a join", "what is awaited"))
CHANNEL = Reason("CHANNEL", 10, ("CHANNEL", 10, ""), "waits on a channel", "a wait on a channel",
                 ("a send or a receive on a channel", "the channel"))
GROUP = Reason("GROUP", 12, ("GROUP", 12, "a join, or a spawn at the limit"),
               "waits for a group", "a wait for a group",
               ("a group's join, or a spawn at its limit", "the group"))
FD = Reason("FD", 3, ("FD", 1, ""), "waits for a descriptor", "a wait on a descriptor",
            ("a descriptor, socket, stream or child program", "the descriptor"), ended_by="poller")

KINDS = (
    Kind("NOTHING", 0, None, "", "none", "it is not parked"),
    Kind("MESSAGE", 1, MAILBOX, "a message", "none", "a receive, or hibernation"),
    Kind("REPLY", 2, MAILBOX, "a reply from", "task",
         "xtc_svr_call() or xtc_reply_wait(): who is to answer, in both"),
    Kind("DEFERRED", 3, MAILBOX, "a deferred reply from", "task",
         "a saved call, which anyone may answer: the server; no blocker"),
    Kind("ROOM", 4, SYNC, "room in the mailbox of", "task",
         "xtc_send_wait(): the receiver, in both"),
    Kind("EXIT", 5, FUTURE, "the end of", "task", "xtc_await() or a join: that task, in both"),
    Kind("SLEEP", 6,
         Reason("SLEEP", 2, ("TIMER", 2, "a sleep, or a receive with a timeout"),
                "sleeps, or waits for a message with a timeout", "a sleep", ("a sleep", "0"),
                ended_by="time"),
         "the end of a sleep", "none", "the end of xtc_proc_sleep()"),
    Kind("FD", 7, FD, "descriptor", "number", "a descriptor: its number"),
    Kind("FILE", 8,
         Reason("AIO", 4, ("AIO", 4, ""), "waits for a file operation", "a file operation",
                ("a file operation", "the request"), ended_by="poller"),
         "a file operation", "none", "a file operation in the kernel"),
    Kind("POOL", 9,
         Reason("BLOCKING", 5, ("BLOCKING", 5, ""), "waits for the pool", "a job of the pool",
                ("the blocking pool", "the work item"), ended_by="pool"),
         "the blocking pool", "none", "the blocking pool"),
    Kind("MUTEX", 10, SYNC, "mutex", "address", "the lock's address; its holders", "held by"),
    Kind("RWLOCK", 11, SYNC, "read-write lock", "address", "the lock's address; its holders",
         "held by"),
    Kind("LWLOCK", 12,
         Reason("LWLOCK", 7, ("LWLOCK", 7, ""), "waits for an lwlock", "a wait on an lwlock",
                ("an lwlock", "the lock")),
         "lwlock", "address", "the lock's address; its holders", "held by"),
    Kind("LOCKMGR", 13,
         Reason("LOCKMGR", 8, ("LOCKMGR", 8, ""), "waits for the lock manager",
                "a wait on a lock manager", ("the lock manager", "the manager")),
         "a lock of manager", "address",
         "the manager's address; holders and earlier waiters that conflict", "behind"),
    Kind("SYNC", 14, SYNC, "synchronisation object", "address",
         "a semaphore, condition, notify, barrier or gate: its address"),
    Kind("FUTURE", 15, FUTURE, "future", "address",
         "a future, or a supervisor's answer: its address"),
    Kind("WAKE", 16, None, "a wake", "none", "whatever else wakes a stackless task"),
    Kind("CHAN_RECV", 17, CHANNEL, "receiving from channel", "text", "the channel; its senders",
         verb="is"),
    Kind("CHAN_SEND", 18, CHANNEL, "sending to channel", "text", "the channel; its receivers",
         verb="is"),
    Kind("SELECT", 19,
         Reason("SELECT", 11, ("SELECT", 11, ""), "waits in a select", "a select",
                ("a select", "its cases")),
         "selecting:", "text", "the address of its cases; those of all its channels", verb="is"),
    Kind("JOIN", 20, GROUP, "joining group", "text", "the group; its children", verb="is"),
    Kind("GROUP_ROOM", 21, GROUP, "room in group", "text",
         "a spawn at the limit: the group; its children, of which one must end"),
    Kind("POOL_ITEM", 22, SYNC, "an item of", "text",
         "the pool; the holders, of which one must give an item back"),
    Kind("PROGRAM", 23, FD, "program", "text", "a child program: a descriptor for its end, or -1"),
    Kind("LABELLED", 24, FD, "", "text", "what xtc_wait_label() has named, such as a database: 0"),
)
# fmt: on

REASONS = sorted({kind.reason for kind in KINDS if kind.reason}, key=lambda reason: reason.code)
