#!/bin/sh
# The two dtrace steps of a build with -DXTC_HAVE_DTRACE.
#
#   xtc_probes.sh header xtc_probes.d xtc_probes_dtrace.h
#       Before compiling: runs dtrace -h, and renames its XTC_ macros to XTC_DT_.
#   xtc_probes.sh object xtc_probes.d OUT.o OBJECT...
#       After compiling: runs dtrace -G, except for macOS, whose linker does that work. Link OUT.o
#       with the objects. On FreeBSD and illumos, and with Oracle's dtrace for Linux, they are
#       REWRITTEN IN PLACE, and only once. Oracle's output must be linked by GNU ld.
#
#   DTRACE, DTRACEFLAGS  the program (default: dtrace) and its flags
#   CC, CFLAGS           the target's C compiler (default: cc) and its flags
#   NM, OBJCOPY          the target's, which only Oracle's dtrace needs (default: nm, objcopy)
#   XTC_PROBES_OS        linux, freebsd, illumos or macos (default: this system)
#
# shellcheck disable=SC2086 # CC and the flags are lists of words.
set -euf

usage() {
    echo "usage: xtc_probes.sh header PROVIDER.d OUT.h" >&2
    echo "       xtc_probes.sh object PROVIDER.d OUT.o OBJECT..." >&2
    exit 2
}

target_os() {
    case ${XTC_PROBES_OS:-$(uname -s)} in
    linux | Linux) echo linux ;;
    freebsd | FreeBSD) echo freebsd ;;
    illumos | SunOS) echo illumos ;;
    macos | Darwin) echo macos ;;
    *) echo "xtc_probes.sh: no recipe for ${XTC_PROBES_OS:-$(uname -s)}" >&2 && exit 2 ;;
    esac
}

run_dtrace() {
    "${DTRACE:-dtrace}" ${DTRACEFLAGS:-} "$@"
}

# XTC_ is the prefix of the public macros. DTrace also drops `const` from its prototypes.
make_header() {
    run_dtrace -h -s "$provider" -o "$work/xtc_probes_gen.h"
    sed -e 's/^XTC_/XTC_DT_/' -e 's/\([^A-Za-z0-9_]\)XTC_/\1XTC_DT_/g' \
        -e '/^extern /s/\([(,] *\)char \*/\1const char */g' "$work/xtc_probes_gen.h" >"$work/result"
}

# Each object with a site refers to the anchor, so a linker takes this object from an archive.
# On Linux it shares the semaphores' section, so that keeping it through --gc-sections keeps them.
make_anchor() {
    section=
    [ "$os" != linux ] || section=', section(".probes")'
    echo "__attribute__((visibility(\"hidden\")$section)) unsigned short xtc__probes_anchor = 0;" |
        $CC $CFLAGS -fPIC -x c -c -o "$1" -
}

# Oracle's macros call functions that -G disposes of. SystemTap's call none.
is_oracle() {
    [ "$os" = linux ] || return 1
    run_dtrace -h -s "$provider" -o "$work/trial.h" || exit
    grep -q __dtrace_ "$work/trial.h"
}

# make_functions OUT.o: defines each symbol that is named on stdin as a function that returns 0.
# The names may have hyphens, which only the assembler can spell.
make_functions() {
    echo '__attribute__((used)) static int xtc__probe_off(void) { return 0; }' >"$work/functions.c"
    sort -u | while read -r name; do
        printf '__asm__("%s \\"%s\\"%s");\n' \
            .globl "$name" "" .hidden "$name" "" .set "$name" ", xtc__probe_off"
    done >>"$work/functions.c"
    $CC $CFLAGS -fPIC -c -o "$1" "$work/functions.c"
}

# Oracle's -G turns each probe's symbol into an absolute one, which GNU ld refuses in position-
# independent code although no instruction uses it any more. So those are made weak, and give way
# to ordinary definitions. With no objects to rewrite, the definitions are what the sites call.
make_oracle_object() {
    if [ $# = 0 ]; then
        grep -o '__dtrace[a-z]*_xtc___[a-z_]*' "$work/trial.h" >"$work/names"
    else
        run_dtrace -G -s "$provider" -o "$work/table.o" "$@"
        for object; do
            "${NM:-nm}" -P "$object" >"$work/symbols"
            if awk '/^__dtrace/ { print $1; found = 1 } END { exit !found }' "$work/symbols"; then
                "${OBJCOPY:-objcopy}" --wildcard --weaken-symbol='__dtrace*' "$object"
            fi
        done >"$work/names"
        set -- "$work/table.o"
    fi
    make_functions "$work/functions.o" <"$work/names"
    make_anchor "$work/anchor.o"
    $CC $CFLAGS -fuse-ld=bfd -nostdlib -r -o "$work/result" "$@" "$work/anchor.o" "$work/functions.o"
}

make_object() {
    if [ "$os" = macos ]; then
        make_anchor "$work/result"
        return
    fi
    if is_oracle; then
        make_oracle_object "$@"
        return
    fi
    run_dtrace -G -s "$provider" -o "$work/table.o" "$@"
    make_anchor "$work/anchor.o"
    $CC $CFLAGS -nostdlib -r -o "$work/result" "$work/table.o" "$work/anchor.o"
}

[ $# -ge 3 ] || usage
step=$1
provider=$2
output=$3
shift 3
case $step:$# in
header:0 | object:*) ;;
*) usage ;;
esac
os=$(target_os)

# SystemTap's dtrace compiles with these. It would record the working directory as debug
# information, and it does record a hash of its arguments, so the scratch folder's name is fixed.
CC=${CC:-cc}
CFLAGS="${CFLAGS:-} -g0"
export CC CFLAGS
work=$output.work
mkdir -p "$work"
trap 'rm -rf "$work"' EXIT

"make_$step" "$@"
mv "$work/result" "$output"
