# Holds the README to bank.c, and runs greeter.c, which xtc(7) lists.
# shellcheck shell=bash

block() {
    awk -v wanted="$1" '/^```/ { kind = substr($0, 4); next } kind == wanted' README.md
}

test_the_listing_is_the_file() {
    block c | diff -u - docs/examples/bank.c
}

test_it_prints_what_the_readme_says() {
    local unlike_addresses='s/0x[0-9a-f]+/ADDRESS/'
    ! docs/examples/bank 2>"$SCRATCH/printed" || fail "no seed failed"
    sed -E "$unlike_addresses; s/.* ended holding .*/.../" "$SCRATCH/printed" | uniq |
        diff -u <(block text | sed -E "$unlike_addresses") -
}

test_the_greeter_greets() {
    docs/examples/greeter | diff -u <(printf 'hello\nhello\nhello\n') -
}
