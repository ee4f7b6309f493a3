# Holds docs/supervision.md to its programs, with the cases of listings_test.sh and one more.
# shellcheck shell=bash

# shellcheck source=/dev/null
source docs/examples/listings_test.sh

test_giving_up_fails_the_program_with_the_reports_on_the_page() {
    local status=0
    extract_blocks
    "$EXAMPLES/give_up" >"$SCRATCH/output" 2>"$SCRATCH/errors" || status=$?
    expect_equal "the exit status" 1 "$status"
    diff -u "$SCRATCH/give_up.c.out" "$SCRATCH/output"
    sed -E 's/[0-9]+ \(/PID (/g' "$SCRATCH/errors" | diff -u <(grep '^xtc: ' "$PAGE") -
}
