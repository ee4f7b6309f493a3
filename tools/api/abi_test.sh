# shellcheck shell=bash
# Holds libxtc.so and the public headers to the golden file.

GOLDEN=testdata/abi/libxtc.txt

# compare GCC INCLUDE_FOLDER
compare() {
    python3 -B tools/api/abi.py "$1" "$2" "$SHARED" >"$SCRATCH/found" || fail "abi.py failed"
    diff "$GOLDEN" "$SCRATCH/found"
}

test_nothing_has_changed() {
    need gcc python3 nm readelf
    compare gcc xtc/include ||
        fail "A line with < breaks programs that were built before; one with only > is an addition,
and a function that is added after a release needs a new node in xtc/exports.map.
docs/contributing.md says what may change, and how to record it in $GOLDEN."
}

test_aarch64_has_the_same_layouts() {
    need aarch64-linux-gnu-gcc python3 nm readelf
    compare aarch64-linux-gnu-gcc xtc/include
}

# expect_noticed SED_SCRIPT PHRASE
expect_noticed() {
    local differences
    rm -rf "$SCRATCH/include"
    cp -RL xtc/include "$SCRATCH/include"
    sed -i "$1" "$SCRATCH"/include/*.h
    ! differences=$(compare gcc "$SCRATCH/include") || fail "'$1' went unnoticed"
    [[ $differences == *"$2"* ]] || fail "'$1' was not put down to $2: $differences"
}

test_each_kind_of_break_is_noticed() {
    need gcc python3 nm readelf
    expect_noticed 's/^    int mailbox_watermark_pct;/    long mailbox_watermark_pct;/' watermark_pct
    expect_noticed 's/^    int n_cpus_perf;/    int added, n_cpus_perf;/' "n_cpus_effic"
    expect_noticed 's/^typedef struct xtc_net_addr/typedef struct __attribute__((aligned(16))) xtc_net_addr/' alignment
    expect_noticed 's/^typedef enum xtc_net_family/typedef enum __attribute__((packed)) xtc_net_family/' "in 1 bytes"
    expect_noticed 's/^    int nodelay;/    int nodelay : 8;/' bit_size
    expect_noticed 's/return a == b/return a != b/' xtc_pid_eq
    expect_noticed 's/XTC_E_AGAIN = -5/XTC_E_AGAIN = -50/' XTC_E_AGAIN
    expect_noticed 's/XTC_IO_HUP 0x04u/XTC_IO_HUP 0x40u/' XTC_IO_HUP
    expect_noticed 's/xtc_proc_sleep(int64_t ns)/xtc_proc_sleep(int ns)/' xtc_proc_sleep
    expect_noticed 's/(\*xtc_timer_fn)(void \*user)/(*xtc_timer_fn)(int user)/' xtc_timer_fn
}
