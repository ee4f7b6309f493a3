"""The provider definition and the numeric codes match the golden file."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from xtcabi import cases, interface
from xtcabi.cases import expect_none, expect_problem, replace_once
from xtcabi.interface import CODES, DEFINITION, GOLDEN, RULE

SEND = "msg__send(uint64_t from, uint64_t to, size_t bytes)"

# Each control: the file, a text in it, what that becomes, and what the failure must say.
BREAKAGES = {
    "renamed_provider": (DEFINITION, "provider xtc {", "provider ytc {", "provider ytc"),
    "renamed_probe": (DEFINITION, "msg__send(", "msg__sent(", "was removed"),
    "new_probe": (DEFINITION, SEND, f"{SEND};\nprobe a__b(int c)", "'probe a__b c:-4' is new"),
    "swap_of_one_type": (DEFINITION, "from, uint64_t to", "to, uint64_t from", "to:8 from:8"),
    "swap_of_two_types": (
        DEFINITION,
        "int op, int fd, uint32_t len",
        "uint32_t len, int fd, int op",
        "len:4 fd:-4 op:-4",
    ),
    "removed_argument": (DEFINITION, "uint64_t to, size_t bytes", "uint64_t to", "from:8 to:8'"),
    "changed_size": (DEFINITION, "uint64_t to,", "uint32_t to,", "to:4"),
    "changed_sign": (DEFINITION, "uint64_t to,", "int64_t to,", "to:-8"),
    "string_as_number": (DEFINITION, "const char *what", "uintptr_t what", "what:8"),
    "park_reason": (CODES, "WHY_SLEEP = 2", "WHY_SLEEP = 12", "WHY_SLEEP 12"),
    "lock_kind": (CODES, "LOCK_LWLOCK = 3", "LOCK_LWLOCK = 9", "LOCK_LWLOCK 9"),
    "aio_op": (CODES, "AIO_FSYNC = 2", "AIO_FSYNC = 9", "AIO_FSYNC 9"),
    "how": (CODES, "HOW_REMOTE = 1", "HOW_REMOTE = 9", "HOW_REMOTE 9"),
    "verdict": (CODES, "VERDICT_DONE = 0", "VERDICT_DONE = 9", "VERDICT_DONE 9"),
    "removed_code": (CODES, "XTC__WHY_FD = 3,", "", "was removed"),
    "implicit_code": (CODES, "WHY_FD = 3,", "WHY_FD,", "needs a decimal value"),
}


def problems(texts: dict[Path, str]) -> list[str]:
    try:
        recorded = interface.parse_golden(texts[GOLDEN])
        defined = interface.parse_sources(texts[DEFINITION], texts[CODES])
    except ValueError as error:
        return [str(error)]
    return list(interface.differences(recorded, defined))


def real_texts() -> dict[Path, str]:
    return {path: path.read_text() for path in (GOLDEN, DEFINITION, CODES)}


def problems_after(path: Path, old: str, new: str) -> list[str]:
    return problems(real_texts() | {path: replace_once(path.read_text(), old, new)})


def test_the_sources_match_the_golden_file(_: Path) -> None:
    expect_none(problems(real_texts()))


def test_control_another_format_is_refused(_: Path) -> None:
    expect_problem(problems_after(GOLDEN, "\nformat 1\n", "\nformat 2\n"), "must start with")


def test_control_a_repeated_line_is_refused(_: Path) -> None:
    line = "code XTC__WHY_FD 3\n"
    expect_problem(problems_after(GOLDEN, line, line + line), "repeated")


def control(path: Path, old: str, new: str, phrase: str, _: Path) -> None:
    expect_problem(problems_after(path, old, new), phrase, RULE)


if __name__ == "__main__":
    controls = {f"test_control_{name}": partial(control, *row) for name, row in BREAKAGES.items()}
    cases.main(cases.named_tests(globals()) | controls)
