#!/usr/bin/env bash
# Stands in for the dtrace of FreeBSD, illumos or macOS, or for Oracle's, as -xsystem=NAME says.
#
# -h makes each probe a call to a function that nothing defines. -G rewrites its inputs in place so
# that they link, and emits a table that only its own constructor refers to. That constructor
# prints the command line, and the header holds its own in a comment. macOS has no -G.
#
# As Oracle's, on x86-64, -G leaves absolute symbols in its inputs, and emits a .SUNW_dof section
# with the probes' names and types, and a relocation that only GNU ld takes.
set -euo pipefail

# Takes the place of the no-op instructions: it has no effect and returns 0.
HARMLESS=sched_yield

die() {
    echo "dtrace: $*" >&2
    exit 1
}

write_header() {
    local name arguments macro symbol label=""
    # There the linker disposes of the calls.
    [[ $system != macos ]] || label=" __asm__(\"$HARMLESS\")"
    echo "/* command: $command */"
    [[ $system != oracle ]] || echo "#include <unistd.h>"
    [[ $system == oracle ]] || echo "#pragma GCC visibility push(default)"
    sed -n 's/^ *probe \(.*\)(\(.*\));$/\1 \2/p' "$provider" | while read -r name arguments; do
        macro=${name//__/_}
        symbol=xtc___$name
        echo "#define XTC_${macro^^}(...) __dtrace_$symbol(__VA_ARGS__)"
        echo "#define XTC_${macro^^}_ENABLED() __dtraceenabled_$symbol()"
        echo "extern void __dtrace_$symbol(${arguments//const /})$label;"
        echo "extern int __dtraceenabled_$symbol(void)$label;"
    done
    [[ $system == oracle ]] || echo "#pragma GCC visibility pop"
}

write_dof() {
    local here bytes
    here=$(dirname "$0")
    bytes=$(python3 -B "$here/standin_sites.py" "$@" | python3 -B "$here/standin_dof.py" "$provider" |
        od -An -v -tu1 | sed 's/  */,/g; s/^,/.byte /')
    "$CC" -x assembler -c -o "$output" - <<DOF
.text
.globl standin_register
.hidden standin_register
standin_register: lea table(%rip), %rax; ret
.section .init_array, "aw"
.quad standin_register
.section .SUNW_dof, "a"
table: .reloc . + 56, R_X86_64_GLOB_DAT, standin_register # in the header's padding
$bytes
.section .note.GNU-stack, ""
DOF
}

write_table() {
    local object symbol
    [[ $system != macos ]] || die "illegal option -- G"
    (($# > 0)) || die "no probe sites found"
    if [[ $system == oracle ]]; then
        write_dof "$@"
        return
    fi
    for object; do
        [[ ! -L $object && $(stat -c %A "$object") == ??w* ]] || die "cannot rewrite $object"
        for symbol in $(nm -u "$object" | awk '$2 ~ /^__dtrace/ { print $2 }'); do
            objcopy --redefine-sym "$symbol=$HARMLESS" "$object"
        done
    done
    "$CC" -fPIC -x c -c -o "$output" - <<TABLE
#include <stdio.h>
__attribute__((constructor)) static void announce(void) { puts("table: $command"); }
TABLE
}

command="${*##*/}"
step="" system="" provider="" output=""
while getopts 'hGs:o:x:64' option; do
    case $option in
    h | G) step=$option ;;
    s) provider=$OPTARG ;;
    o) output=$OPTARG ;;
    x) system=${OPTARG#system=} ;;
    6 | 4) ;;
    *) die "usage" ;;
    esac
done
shift $((OPTIND - 1))
[[ -n $system && -f $provider && -n $output ]] || die "needs -xsystem=NAME, -s and -o"
case $step in
h) write_header >"$output" ;;
G) write_table "$@" ;;
*) die "needs -h or -G" ;;
esac
