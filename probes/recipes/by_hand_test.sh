# shellcheck shell=bash
# xtc_probes.sh run by hand, with SystemTap's dtrace.

ROOT=$PWD
SOURCES=("$ROOT"/probes/recipes/{program,reporter,sender}.c)

# compile_in DIRECTORY [CC_OPTION]...: enters it, and makes the header and the objects there.
compile_in() {
    need dtrace readelf
    mkdir -p "$1"
    cd "$1" || return
    cp "$ROOT"/probes/xtc_probes.{d,sh} .
    sh xtc_probes.sh header xtc_probes.d xtc_probes_dtrace.h
    "$CC" -I. -I"$ROOT" -DXTC_HAVE_DTRACE -O2 -Wall -Werror "${@:2}" -c "${SOURCES[@]}"
}

expect_two_probes_with_semaphores() {
    "$CC" -o program program.o reporter.o sender.o probes.o
    ./program
    expect_equal semaphores 2 "$(readelf -n program | grep -c 'Semaphore: 0x0*[1-9a-f]')"
}

test_the_two_steps_make_a_program_with_semaphores() {
    compile_in "$SCRATCH"
    sh xtc_probes.sh object xtc_probes.d probes.o reporter.o sender.o
    expect_two_probes_with_semaphores
}

test_the_amalgamation_links_with_the_output_of_plain_dtrace() {
    compile_in "$SCRATCH" -DXTC_AMALGAMATION
    dtrace -G -s xtc_probes.d -o probes.o reporter.o sender.o
    expect_two_probes_with_semaphores
}

test_the_outputs_do_not_depend_on_the_directory() {
    local place
    for place in one another/deeper; do
        compile_in "$SCRATCH/$place"
        sh xtc_probes.sh object xtc_probes.d probes.o reporter.o sender.o
    done
    diff -r "$SCRATCH/one" "$SCRATCH/another/deeper"
}

test_a_failure_leaves_nothing_behind() {
    local step
    for step in header object unknown; do
        if DTRACE=false sh probes/xtc_probes.sh "$step" probes/xtc_probes.d "$SCRATCH/out"; then
            fail "$step succeeded"
        fi
    done
    expect_equal "files left" "" "$(ls -A "$SCRATCH")"
}
