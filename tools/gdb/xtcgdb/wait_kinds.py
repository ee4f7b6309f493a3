"""The kinds of wait, by their XTC_WAITS_ number. tools/waits/generate.py writes the list."""

from typing import NamedTuple


class Kind(NamedTuple):
    word: str
    phrase: str
    subject: str
    blockers: str
    ended_by: str
    verb: str


KINDS = {
    0: Kind("nothing", "", "none", "", "task", "waits for"),
    1: Kind("message", "a message", "none", "", "task", "waits for"),
    2: Kind("reply", "a reply from", "task", "", "task", "waits for"),
    3: Kind("deferred", "a deferred reply from", "task", "", "task", "waits for"),
    4: Kind("room", "room in the mailbox of", "task", "", "task", "waits for"),
    5: Kind("exit", "the end of", "task", "", "task", "waits for"),
    6: Kind("sleep", "the end of a sleep", "none", "", "time", "waits for"),
    7: Kind("fd", "descriptor", "number", "", "poller", "waits for"),
    8: Kind("file", "a file operation", "none", "", "poller", "waits for"),
    9: Kind("pool", "the blocking pool", "none", "", "pool", "waits for"),
    10: Kind("mutex", "mutex", "address", "held by", "task", "waits for"),
    11: Kind("rwlock", "read-write lock", "address", "held by", "task", "waits for"),
    12: Kind("lwlock", "lwlock", "address", "held by", "task", "waits for"),
    13: Kind("lockmgr", "a lock of manager", "address", "behind", "task", "waits for"),
    14: Kind("sync", "synchronisation object", "address", "", "task", "waits for"),
    15: Kind("future", "future", "address", "", "task", "waits for"),
    16: Kind("wake", "a wake", "none", "", "task", "waits for"),
    17: Kind("chan_recv", "receiving from channel", "text", "", "task", "is"),
    18: Kind("chan_send", "sending to channel", "text", "", "task", "is"),
    19: Kind("select", "selecting:", "text", "", "task", "is"),
    20: Kind("join", "joining group", "text", "", "task", "is"),
    21: Kind("group_room", "room in group", "text", "", "task", "waits for"),
    22: Kind("pool_item", "an item of", "text", "", "task", "waits for"),
    23: Kind("program", "program", "text", "", "poller", "waits for"),
    24: Kind("labelled", "", "text", "", "poller", "waits for"),
}
