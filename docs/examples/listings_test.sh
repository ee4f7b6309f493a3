# Holds a page of the manual to its programs. page.bzl sets these variables:
#   PAGE      the page
#   EXAMPLES  the folder of its programs
#   LISTED    the sources of those programs that succeed with no arguments
#
# A `c` or `cpp` block in the page is a whole file, which its first line names. The `text` block
# after it is what that program writes to stdout.
# shellcheck shell=bash

# Writes each listing to $SCRATCH/NAME, and its output to $SCRATCH/NAME.out.
extract_blocks() {
    awk -v dir="$SCRATCH" '
        /^```/ { kind = substr($0, 4); is_code = kind == "c" || kind == "cpp"; first = 1; next }
        is_code && first { name = $2; sub(/:$/, "", name); first = 0 }
        is_code { print > (dir "/" name) }
        kind == "text" { print > (dir "/" name ".out") }
    ' "$PAGE"
}

test_the_listings_are_the_files() {
    local source listing
    extract_blocks
    for source in $LISTED; do
        [[ -f $SCRATCH/$source ]] || fail "the page does not list $source"
    done
    for listing in "$SCRATCH"/*; do
        [[ $listing == *.out ]] || diff -u "$listing" "$EXAMPLES/${listing##*/}"
    done
}

if [[ -n ${LISTED:-} ]]; then
    test_the_programs_print_what_the_page_says() {
        local source
        extract_blocks
        for source in $LISTED; do
            "$EXAMPLES/${source%.*}" | diff -u "$SCRATCH/$source.out" -
        done
    }
fi
