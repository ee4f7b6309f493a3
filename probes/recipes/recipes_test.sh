# shellcheck shell=bash
# What the FreeBSD, illumos and macOS recipes make with a stand-in dtrace, and controls that break
# each step of them.

HERE=probes/recipes

# expect_program_prints EXPECTED LINK_ARGUMENT...
expect_program_prints() {
    local printed
    "$CC" -I. -o "$SCRATCH/program" "$HERE/program.c" "${@:2}" || fail "the library does not link"
    printed=$(LD_LIBRARY_PATH=$HERE "$SCRATCH/program") || fail "the program failed"
    expect_equal "the probe table" "$1" "$printed"
}

# expect_built_recipe SYSTEM FLAGS: checks the commands that Bazel's rules issued, and their results.
expect_built_recipe() {
    need nm ar
    local member=probes-recipes-$1_module table=""
    expect_equal "the header's command" "/* command: $2 -h -s xtc_probes.d -o xtc_probes_gen.h */" \
        "$(head -n 1 "$HERE/$1_include/xtc_probes_dtrace.h")"
    [[ $1 == macos ]] ||
        table="table: $2 -G -s xtc_probes.d -o table.o $member-reporter.o $member-sender.o"
    expect_equal members "$member-reporter.o $member-sender.o xtc_probes.o" \
        "$(ar t "$HERE/lib$1.a" | xargs)"
    expect_equal "members that refer to the anchor" 2 \
        "$(nm "$HERE/lib$1.a" | grep -c ' U xtc__probes_anchor$')"
    expect_program_prints "$table" "$HERE/lib$1.a" -Wl,--gc-sections
    expect_program_prints "$table" "$HERE/lib$1.so"
}

test_freebsd_links_the_rewritten_copies_and_the_table() {
    expect_built_recipe freebsd -xsystem=freebsd
}

test_illumos_does_so_with_its_flags() {
    expect_built_recipe illumos "-xsystem=illumos -64"
}

test_macos_skips_the_second_step() {
    expect_built_recipe macos -xsystem=macos
}

# check_recipe SYSTEM [FILE SED_SCRIPT]: follows the recipe, with one of its files edited.
check_recipe() {
    local name table="" work=$SCRATCH/work
    rm -rf "$work"
    mkdir -p "$work/probes"
    cp probes/{xtc_probes.sh,probed_archive.sh,backend_dtrace.h,probes.h} "$work/probes"
    if (($# > 1)); then
        rm -f "$work/probes/$2"
        sed "$3" "probes/$2" >"$work/probes/$2"
        ! cmp -s "probes/$2" "$work/probes/$2" || fail "the edit changed nothing"
    fi
    export DTRACE=$HERE/standin_dtrace.sh DTRACEFLAGS=-xsystem=$1 XTC_PROBES_OS=$1
    sh "$work/probes/xtc_probes.sh" header probes/xtc_probes.d "$work/xtc_probes_dtrace.h" ||
        fail "no header was made"
    for name in reporter sender; do
        "$CC" -I"$work" -I. -DXTC_HAVE_DTRACE -Wall -Werror -c "$HERE/$name.c" -o "$work/$name.o" ||
            fail "a site does not compile"
    done
    chmod a-w "$work"/*.o
    sh "$work/probes/probed_archive.sh" "$work/probes/xtc_probes.sh" probes/xtc_probes.d \
        "$work/lib.a" "$work"/{reporter,sender}.o || fail "no archive was made"
    [[ $1 == macos ]] || table="table: $DTRACEFLAGS -G -s xtc_probes.d -o table.o reporter.o sender.o"
    expect_program_prints "$table" "$work/lib.a"
}

# expect_caught COMPLAINT SYSTEM FILE SED_SCRIPT
expect_caught() {
    need nm objcopy
    (check_recipe "$2")
    ! (check_recipe "${@:2}") 2>"$SCRATCH/complaint" || fail "the broken recipe passed"
    grep -F "$1" "$SCRATCH/complaint" || fail "not '$1' but: $(cat "$SCRATCH/complaint")"
}

# shellcheck disable=SC2016 # The dollars are the recipe's own.
test_control_archiving_the_originals_is_caught() {
    expect_caught "the library does not link" freebsd probed_archive.sh \
        's|^case ${AR|set -- "${archive%/*}"/*er.o; &|'
}

test_control_rewriting_the_inputs_is_caught() {
    expect_caught "cannot rewrite" illumos probed_archive.sh '/^for object/,/^done/d'
}

test_control_sites_without_the_anchor_are_caught() {
    expect_caught "the probe table: expected" freebsd backend_dtrace.h \
        's/#ifdef XTC_AMALGAMATION/#if 1/'
}

test_control_the_second_step_on_macos_is_caught() {
    expect_caught "illegal option" macos xtc_probes.sh 's/ = macos ]/ = none ]/'
}

test_control_dropping_the_flags_is_caught() {
    expect_caught "no header was made" illumos xtc_probes.sh 's/ .{DTRACEFLAGS:-}//'
}

test_control_a_header_that_keeps_its_names_is_caught() {
    expect_caught "a site does not compile" freebsd xtc_probes.sh 's/XTC_DT_/XTC_/g'
}
