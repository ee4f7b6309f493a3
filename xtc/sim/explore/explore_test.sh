# shellcheck shell=bash
# The quick sweep of the random programs. EXPLORE is one of their two builds.

test_a_quick_sweep_is_clean_and_meets_every_outcome() {
    "$EXPLORE" --tally
}

test_a_seed_runs_alone_as_it_does_in_a_sweep() {
    local seed
    XTC_SIM_SEEDS=1-400 "$EXPLORE" --hashes >"$SCRATCH/swept"
    expect_equal "different runs" 400 "$(cut -d' ' -f2 "$SCRATCH/swept" | sort -u | wc -l)"
    for ((seed = 8; seed <= 400; seed += 8)); do
        expect_equal "seed and hash" "$(sed -n "${seed}p" "$SCRATCH/swept")" \
            "$(XTC_SIM_SEED=$seed "$EXPLORE" --hashes)"
    done
}

# A job of the pool ran out of steps as a run was ending, and its stop ended the next run.
# In seed 139947, a process inherited a server's limits on receiving with its slot.
test_seeds_that_once_failed() {
    local seed
    for seed in 106354 139947 211311 284451 359036 696905; do
        XTC_SIM_SEED=$seed "$EXPLORE"
    done
}
