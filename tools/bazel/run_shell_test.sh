#!/usr/bin/env bash
# Runs each test_* function of the file given, and reports them to Bazel as JUnit XML.
#
# A case runs in a subshell under `set -euo pipefail`, with SCRATCH naming an empty directory of
# its own. It may call fail, skip, need and expect_equal.
set -uo pipefail

SKIPPED=77

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*" | tee "$SCRATCH.skipped" >&2
    exit "$SKIPPED"
}

# Skips the case unless each of these commands exists.
need() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

# expect_equal WHAT EXPECTED ACTUAL
expect_equal() {
    [[ $2 == "$3" ]] || fail "$1: expected '$2', got '$3'"
}

as_xml() {
    tr -c '[:print:]' ' ' | sed 's/&/\&amp;/g; s/</\&lt;/g; s/"/\&quot;/g'
}

# Prints the case's XML element, and fails if the case did.
run_case() {
    local outcome=OK detail=""
    SCRATCH=$TEST_TMPDIR/$1
    mkdir "$SCRATCH"
    (
        set -e
        "$1"
    ) >&2
    case $? in
    0) ;;
    "$SKIPPED") outcome=SKIPPED detail="<skipped message=\"$(as_xml <"$SCRATCH.skipped")\"/>" ;;
    *) outcome=FAILED detail="<failure/>" ;;
    esac
    echo "[ $outcome ] $1" >&2
    echo "<testcase name=\"$1\" classname=\"$TEST_TARGET\">$detail</testcase>"
    [[ $outcome != FAILED ]]
}

# shellcheck source=/dev/null
source "$1" || fail "cannot load $1"
cases=$(compgen -A function test_) || fail "$1 has no test_ function"

failures=0
{
    echo "<testsuites><testsuite name=\"$TEST_TARGET\">"
    for name in $cases; do
        # Not the left side of `||`, under which bash would ignore the case's `set -e`.
        run_case "$name"
        failures=$((failures + $?))
    done
    echo "</testsuite></testsuites>"
} >"$XML_OUTPUT_FILE"
((failures == 0))
