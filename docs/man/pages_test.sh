# shellcheck shell=bash
# Holds the man pages of the dist archive to its headers and its library.

unpack() {
    need mandoc nm
    tar -C "$SCRATCH" -xzf "$ARCHIVE" --strip-components=1
    cd "$SCRATCH/share/man" || exit
}

# Those of section 3 that do more than lead to another.
real_pages() {
    grep -L '^\.so ' man3/*.3
}

render() {
    mandoc -Tascii -Owidth=1000 "$1" | sed 's/.\x08//g'
}

synopsis() {
    render "$1" | awk '/^[A-Z]/ { is_inside = $0 == "SYNOPSIS"; next } is_inside'
}

# A synopsis includes its header and declares each function again, so a stale one is a conflict.
compile_synopsis() {
    synopsis "$1" | "$CC" -x c -std=c11 -Werror -fsyntax-only -I"$SCRATCH/include" \
        -I/usr/include/postgresql -
}

exported() {
    nm -D --extern-only --defined-only "$SCRATCH"/lib/libxtc*.so |
        awk 'NF == 3 && $2 != "A" { sub(/@.*/, ""); print $3 }' | sort
}

test_each_header_has_a_page() {
    local header
    unpack
    for header in "$SCRATCH"/include/*.h; do
        header=${header##*/}
        grep -qx ".In $header" "man3/${header%.h}.3" || fail "$header has no page"
    done
    [[ -s man1/xtc.1 && -s man7/xtc.7 ]] || fail "xtc(1) or xtc(7) is missing"
}

test_each_exported_symbol_is_in_a_synopsis() {
    local page
    unpack
    for page in $(real_pages); do
        synopsis "$page"
    done | grep -oE '\bxtc_[a-z0-9_]+[(;]' | tr -d '(;' | sort -u >"$SCRATCH/documented"
    (($(exported | wc -l) > 300)) || fail "the library's symbols were not read"
    expect_equal "in no synopsis" "" "$(exported | comm -23 - "$SCRATCH/documented")"
}

test_each_signature_is_current() {
    local page
    unpack
    for page in $(real_pages); do
        # The archive has the page of an adapter that it lacks, but not its header.
        [[ -f $SCRATCH/include/$(basename "$page" .3).h || $page == *usdt* ]] || continue
        compile_synopsis "$page" || fail "$page is stale"
    done
}

test_a_stale_signature_would_be_noticed() {
    unpack
    sed 's/^\.Fa "int64_t ns"$/.Fa "int ns"/' man3/xtc_proc.3 >stale.3
    ! compile_synopsis stale.3 2>errors || fail "it compiled"
    grep -q 'conflicting types.*xtc_proc_sleep' errors
}

test_a_function_name_leads_to_its_page() {
    unpack
    [[ $(render man3/xtc_send.3) == *"Queues a copy of size bytes."* ]] || fail "xtc_send does not"
}

# No word of a header's comments is lost on the way.
test_each_page_says_what_its_header_does() {
    local header page
    unpack
    words() { grep -oE '[A-Za-z_0-9]+' | sort -u; }
    for header in "$SCRATCH"/include/*.h; do
        page=man3/$(basename "$header" .h).3
        expect_equal "words missing from $page" "" "$(
            grep -E '^ ?/?\*' "$header" | sed -E '/clang-format|-Wshadow/d; s/\.h>//g' | words |
                comm -23 - <(render "$page" | words)
        )"
    done
}

test_the_pages_are_well_formed() {
    unpack
    real_pages | xargs mandoc -Tlint -Wwarning
}

test_references_lead_somewhere() {
    local name section
    unpack
    while read -r _ name section; do
        [[ -f man$section/$name.$section ]] || fail "there is no $name($section)"
    done < <(cat man*/* | grep -oE 'Xr xtc\w* [0-9]' | sort -u)
}

test_the_overview_lists_every_page() {
    local page
    unpack
    for page in $(real_pages); do
        grep -q "Xr $(basename "$page" .3) 3" man7/xtc.7 || fail "xtc(7) does not name $page"
    done
}
