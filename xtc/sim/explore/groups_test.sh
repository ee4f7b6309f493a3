# shellcheck shell=bash
# The quick sweep of nested groups, deadlines and select. GROUPS_PROGRAM is one of its two builds.

test_a_quick_sweep_is_clean_and_meets_every_outcome() {
    "$GROUPS_PROGRAM"
}
