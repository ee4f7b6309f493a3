# shellcheck shell=bash
# The recipe for Oracle's dtrace, with a stand-in for it, and controls that show what it gets past.

ROOT=$PWD
export DTRACE=$ROOT/probes/recipes/standin_dtrace.sh DTRACEFLAGS=-xsystem=oracle

# Enters the scratch folder, and makes the header and the objects there.
compile() {
    need nm objcopy readelf python3 ld.bfd
    cd "$SCRATCH" || return
    cp "$ROOT"/probes/xtc_probes.{d,sh} .
    sh xtc_probes.sh header xtc_probes.d xtc_probes_dtrace.h
    "$CC" -I. -I"$ROOT" -DXTC_HAVE_DTRACE -O2 -fPIC -Wall -Werror -c \
        "$ROOT"/probes/recipes/{program,reporter,sender}.c
}

make_archive() {
    compile
    sh "$ROOT/probes/probed_archive.sh" xtc_probes.sh xtc_probes.d lib.a reporter.o sender.o
}

expect_table() {
    expect_equal "the probes of $1" "msg-send sim-nondeterminism" \
        "$(readelf -p .SUNW_dof "$1" | grep -o '[a-z]*-[a-z]*$' | xargs)"
}

test_a_static_link_runs_and_has_the_table() {
    make_archive
    "$CC" -fuse-ld=bfd -pie -Wl,--gc-sections -o program program.o lib.a
    ./program
    expect_table program
}

test_so_does_a_shared_library() {
    make_archive
    "$CC" -fuse-ld=bfd -shared -Wl,-Bsymbolic-functions -o lib.so \
        -Wl,--whole-archive lib.a -Wl,--no-whole-archive
    "$CC" -o program program.o ./lib.so
    ./program
    expect_table lib.so
}

# A test of one module links its objects as the compiler made them.
test_objects_that_were_not_rewritten_run_too() {
    compile
    sh xtc_probes.sh object xtc_probes.d probes.o
    "$CC" -o program program.o reporter.o sender.o probes.o
    ./program
}

test_a_group_of_objects_is_linked_as_an_archive_is() {
    local name
    need ar ld.bfd
    cd "$SCRATCH" || return
    for name in wanted unwanted; do
        echo "int $name(void) { return 0; }" | "$CC" -x c -c -o "$name one.o" -
    done
    printf '%s\n' --start-lib 'wanted\ one.o' 'unwanted\ one.o' --end-lib >group
    sh "$ROOT/probes/gnu_ld.sh" -r -u wanted -o "linked one.o" @group
    expect_equal symbols wanted "$(nm -P "linked one.o" | cut -d ' ' -f 1)"
}

test_control_the_output_of_plain_dtrace_does_not_link() {
    compile
    "$DTRACE" "$DTRACEFLAGS" -G -s xtc_probes.d -o table.o reporter.o sender.o
    echo 'unsigned short xtc__probes_anchor;' >anchor.c
    ! "$CC" -fuse-ld=bfd -pie -o program program.o reporter.o sender.o table.o anchor.c 2>log ||
        fail "it linked"
    grep 'absolute symbol' log || fail "another reason: $(cat log)"
}

test_control_lld_refuses_the_table() {
    need ld.lld
    make_archive
    ! "$CC" -fuse-ld=lld -o program program.o lib.a 2>log || fail "it linked"
    grep relocation log || fail "another reason: $(cat log)"
}
