# shellcheck shell=bash
# The checks of other systems and CPUs.

export ZIG=$XTC_CACHE/zig/bin/zig ZIG_GLOBAL_CACHE_DIR=$XTC_CACHE/zig-cache

with_zig() {
    with_setup_lock conda_install "${ZIG%/bin/*}" zig=0.15.2 || ZIG=$(command -v zig) ||
        { echo "zig is missing: install it, or micromamba, mamba or conda" && return 1; }
    "$@"
}

# links_for SYSTEM ZIG_TARGET SIGNATURE: the last is a pattern for objdump's view of a linked file.
links_for() {
    local file
    tools/bazelw build --noshow_progress --config="$1" //xtc:libxtc //testdata/consumers:app_c \
        //docs/examples/kv //:amalgamation || return
    "$ZIG" cc --target="$2" -Wall -Wextra -Werror -Ibazel-bin/amalgamation -o "${scratch:?}/app" \
        testdata/consumers/app.c bazel-bin/amalgamation/xtc.c -pthread || return
    for file in bazel-bin/{xtc/libxtc.so,testdata/consumers/app_c} "$scratch/app"; do
        [[ $(llvm-objdump -p "$file") =~ $3 ]] || { echo "$file is not for $1" && return 1; }
    done
}

# The test that reads the notes is built for aarch64 too, but runs on the host.
aarch64_has_its_probes() {
    bazel_test --config=aarch64 --test_lang_filters= --test_tag_filters= --run_under=env \
        --remote_download_outputs=all //probes/abi:sdt_notes_test &&
        [[ $(readelf -h bazel-bin/probes/abi/sdt_products/libxtc.so) == *AArch64* ]]
}
