# Holds docs/simulation.md to its program, from the failing seed to the fix.
# shellcheck shell=bash

PAGE=docs/simulation.md
EXAMPLES=docs/examples/simulation

# block KIND N: prints the page's Nth block of that kind.
block() {
    awk -v fence="\`\`\`$1" -v wanted="$2" '
        /^```/ { is_wanted = $0 == fence && ++count == wanted; next }
        is_wanted' "$PAGE"
}

test_the_listing_is_the_file() {
    block c 1 | diff -u - "$EXAMPLES/overdraft.c"
}

test_the_sweep_fails_as_the_page_says() {
    ! "$EXAMPLES/overdraft" 2>"$SCRATCH/printed" || fail "no seed failed"
    block text 1 | diff -u - "$SCRATCH/printed"
}

test_the_replay_has_the_pages_trace() {
    local settings
    read -r -a settings < <(block sh 1 | grep -oE '(XTC_SIM_[A-Z]+=[0-9]+ )+')
    ! env "${settings[@]}" "$EXAMPLES/overdraft" 2>"$SCRATCH/printed" || fail "the seed passed"
    block text 2 | diff -u - "$SCRATCH/printed"
}

test_every_seed_passes_with_the_pages_fix() {
    XTC_SIM_SEEDS=1-1000 "$EXAMPLES/overdraft_fixed"
}
