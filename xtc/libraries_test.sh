# shellcheck shell=bash
# What libxtc.so and libxtc.a show to a linker.

# As NAME@@VERSION. GNU ld adds an absolute symbol for each version.
versioned_symbols() {
    # gold lists local thread variables among the dynamic symbols too.
    nm -D --extern-only --defined-only --with-symbol-versions "$SHARED" | awk '$2 != "A" { print $3 }'
}

exported_symbols() {
    versioned_symbols | sed 's/@.*//' | sort
}

# The functions and variables that the public headers mark XTC_API.
declared_functions() {
    local headers
    read -r -a headers <<<"${HEADERS:?}"
    cat "${headers[@]}" | tr '\n' ' ' | grep -oE 'XTC_API [^(;#]*\bxtc_[a-z0-9_]+[(;]' |
        sed -E 's/.*\b(xtc_[a-z0-9_]+)[(;]$/\1/' | sort -u
}

dynamic_entries() {
    readelf -d "$SHARED" | sed -n "s/.*($1).*\[\(.*\)\]/\1/p"
}

test_exports_only_public_names() {
    need nm
    local symbols
    symbols=$(exported_symbols)
    [[ -n $symbols ]] || fail "nothing is exported"
    expect_equal "other symbols" "" "$(awk '!/^xtc_[^_]/' <<<"$symbols")"
}

test_exports_exactly_what_the_headers_declare() {
    need nm
    diff <(declared_functions) <(exported_symbols) || fail "< is only declared, > only exported"
}

test_every_symbol_has_a_version() {
    need nm
    expect_equal "symbols with none" "" "$(versioned_symbols | awk '!/@@XTC_2\.[0-9]+$/')"
}

test_runs_processes_after_dlopen_and_outlives_dlclose() {
    local first
    read -r first _ <<<"$HEADERS"
    "$CC" -std=c11 -Wall -Wextra -Werror -I"${first%/*}" xtc/dlopen_fixture.c -o "$SCRATCH/host" \
        -pthread -ldl
    expect_equal output "42 42" "$("$SCRATCH/host" "$PWD/$SHARED")"
}

# Only the shared library is linked with -z nodelete.
test_a_plug_in_with_the_archive_in_it_outlives_dlclose() {
    need readelf
    local first libraries=()
    [[ $(dynamic_entries NEEDED) != *liburing* ]] || libraries=(-luring)
    read -r first _ <<<"$HEADERS"
    "$CC" -shared -o "$SCRATCH/plugin.so" -Wl,--whole-archive "$ARCHIVE" -Wl,--no-whole-archive \
        -Wl,--version-script=xtc/exports.map -pthread "${libraries[@]}"
    "$CC" -std=c11 -I"${first%/*}" xtc/dlopen_fixture.c -o "$SCRATCH/host" -pthread -ldl
    expect_equal output "42 42" "$("$SCRATCH/host" "$SCRATCH/plugin.so")"
}

test_has_its_soname() {
    need readelf
    expect_equal soname libxtc.so.2 "$(dynamic_entries SONAME)"
}

# The dynamic loader is part of libc, as are libpthread, libdl and librt before glibc 2.34.
test_needs_only_libc_and_liburing() {
    need readelf
    local needed
    needed=$(dynamic_entries NEEDED)
    [[ $needed == *libc.* ]] || fail "libc is not among: $needed"
    expect_equal "other libraries" "" "$(awk '!/^(ld-|lib(c|pthread|dl|rt|uring)\.)/' <<<"$needed")"
}

test_shared_library_has_no_executable_stack() {
    need readelf
    expect_equal "stack flags" RW "$(readelf -lW "$SHARED" | awk '$1 == "GNU_STACK" { print $7 }')"
}

# GNU ld gives a program an executable stack if any object lacks this section; lld does not.
test_no_archive_member_asks_for_an_executable_stack() {
    need ar readelf
    local marked
    marked=$(readelf -SW "$ARCHIVE" | awk '/\.note\.GNU-stack/ && !/ X /' | wc -l)
    expect_equal "members with a plain .note.GNU-stack" "$(ar t "$ARCHIVE" | wc -l)" "$marked"
}

test_archive_members_have_unique_names() {
    need ar
    expect_equal "repeated names" "" "$(ar t "$ARCHIVE" | sort | uniq -d)"
}

# Hidden or not, a global symbol in the archive can collide with one in the program.
test_archive_defines_only_prefixed_names() {
    need nm
    local symbols
    symbols=$(nm -g --defined-only "$ARCHIVE" | awk 'NF == 3 && $2 !~ /[VW]/ { print $3 }')
    [[ -n $symbols ]] || fail "nothing is defined"
    expect_equal "other symbols" "" "$(awk '!/^xtc_/' <<<"$symbols")"
}
