# One seed gives one state hash, wherever and after whatever it runs. PROGRAM is replay_fixture.c.
# shellcheck shell=bash

mapfile -t SEEDS < <(seq 1 20)

test_twice_in_a_process_in_any_order() {
    "${PROGRAM:?}" "${SEEDS[@]}" >"$SCRATCH/forwards" 2>/dev/null
    # shellcheck disable=SC2046
    "$PROGRAM" $(seq 20 -1 1) "${SEEDS[@]}" 2>/dev/null | sort -n | uniq |
        diff -u "$SCRATCH/forwards" -
    expect_equal "different hashes" 20 "$(cut -d' ' -f2 "$SCRATCH/forwards" | sort -u | wc -l)"
}

test_in_fresh_processes_at_other_addresses() {
    local seed
    for seed in "${SEEDS[@]}"; do
        "${PROGRAM:?}" "$seed" 2>>"$SCRATCH/addresses"
    done >"$SCRATCH/alone"
    (($(sort -u "$SCRATCH/addresses" | wc -l) > 1)) || skip "addresses are not randomised here"
    "$PROGRAM" "${SEEDS[@]}" 2>/dev/null | diff -u "$SCRATCH/alone" -
}
