"""The kinds of wait, by their XTC_WAITS_ number. tools/waits/generate.py writes the list."""

from typing import NamedTuple


class Kind(NamedTuple):
    word: str
    phrase: str
    subject: str
    blockers: str
    ended_by: str


KINDS = {
    0: Kind("nothing", "", "none", "", "task"),
    1: Kind("message", "a message", "none", "", "task"),
    2: Kind("reply", "a reply from", "task", "", "task"),
    3: Kind("deferred", "a deferred reply from", "task", "", "task"),
    4: Kind("room", "room in the mailbox of", "task", "", "task"),
    5: Kind("exit", "the end of", "task", "", "task"),
    6: Kind("sleep", "the end of a sleep", "none", "", "time"),
    7: Kind("fd", "descriptor", "number", "", "poller"),
    8: Kind("file", "a file operation", "none", "", "poller"),
    9: Kind("pool", "the blocking pool", "none", "", "pool"),
    10: Kind("mutex", "mutex", "address", "held by", "task"),
    11: Kind("rwlock", "read-write lock", "address", "held by", "task"),
    12: Kind("lwlock", "lwlock", "address", "held by", "task"),
    13: Kind("lockmgr", "a lock of manager", "address", "behind", "task"),
    14: Kind("sync", "synchronisation object", "address", "", "task"),
    15: Kind("future", "future", "address", "", "task"),
    16: Kind("wake", "a wake", "none", "", "task"),
}
