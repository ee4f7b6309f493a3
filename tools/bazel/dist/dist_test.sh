# shellcheck shell=bash
# What the dist archive holds. testdata/consumers builds programs against it.

# Unpacks the archive, renames its top directory to PREFIX and points pkg-config at it.
unpack() {
    tar -C "$SCRATCH" -xzf "$ARCHIVE"
    PREFIX=$SCRATCH/moved
    mv "$SCRATCH"/libxtc-* "$PREFIX"
    export PKG_CONFIG_LIBDIR=$PREFIX/lib/pkgconfig
}

test_the_command_runs_and_has_its_page() {
    need pkg-config
    unpack
    expect_equal version "xtc $(pkg-config --modversion xtc)" "$("$PREFIX/bin/xtc" --version)"
    [[ -f $PREFIX/share/man/man1/xtc.1 ]] || fail "xtc(1) is missing"
}

test_users_get_stack_clash_protection() {
    need pkg-config
    unpack
    [[ $(pkg-config --cflags xtc) == *-fstack-clash-protection* ]] || fail "not in Cflags"
}

test_holds_every_header_and_the_licence() {
    unpack
    local header
    for header in $HEADERS; do
        cmp "$header" "$PREFIX/include/${header##*/}"
    done
    grep -q "ISC License" "$PREFIX/share/doc/libxtc/LICENSE"
}

test_holds_the_tracing_scripts_with_a_launcher_that_runs() {
    unpack
    local share=$PREFIX/share/libxtc
    expect_equal "bpftrace scripts" 5 "$(find "$share/bpftrace" -name 'xtc_*.bt' | wc -l)"
    expect_equal "D scripts" 5 "$(find "$share/dtrace" -name 'xtc_*.d' | wc -l)"
    [[ -f $share/gdb/xtc_gdb.py && -f $share/gdb/xtcgdb/__init__.py ]] || fail "gdb's are missing"
    [[ -x $share/bpftrace/xtc-bpftrace ]] || fail "the launcher is not executable"
}

test_has_one_top_directory() {
    expect_equal "top directories" 1 "$(tar -tzf "$ARCHIVE" | cut -d/ -f1 | sort -u | wc -l)"
}

test_records_nothing_of_the_build_machine() {
    local stamps
    stamps=$(TZ=UTC tar -tvzf "$ARCHIVE" | awk '{ print $2, $4, $5 }' | sort -u)
    expect_equal "owners and times" "0/0 2000-01-01 00:00" "$stamps"
    expect_equal "gzip's flags and time" " 00 00 00 00 00" "$(od -An -j3 -N5 -tx1 "$ARCHIVE")"
}
