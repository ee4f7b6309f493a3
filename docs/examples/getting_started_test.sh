# Holds docs/getting-started.md to the programs that LISTED names.
#
# A `c` block there is a whole file, which its first line names. The `text` block after it is what
# that program writes to stdout.
# shellcheck shell=bash

EXAMPLES=docs/examples

# Writes each listing to $SCRATCH/NAME, and its output to $SCRATCH/NAME.out.
extract_blocks() {
    awk -v dir="$SCRATCH" '
        /^```/ { kind = substr($0, 4); first = 1; next }
        kind == "c" && first { name = $2; sub(/:$/, "", name); first = 0 }
        kind == "c" { print > (dir "/" name) }
        kind == "text" { print > (dir "/" name ".out") }
    ' docs/getting-started.md
}

test_the_listings_are_the_files() {
    local name listing
    extract_blocks
    for name in $LISTED; do
        [[ -f $SCRATCH/$name.c ]] || fail "the page does not list $name.c"
    done
    for listing in "$SCRATCH"/*; do
        [[ $listing == *.out ]] || diff -u "$listing" "$EXAMPLES/${listing##*/}"
    done
}

test_the_programs_print_what_the_page_says() {
    local name
    extract_blocks
    for name in $LISTED; do
        "$EXAMPLES/$name" | diff -u "$SCRATCH/$name.c.out" -
    done
}
