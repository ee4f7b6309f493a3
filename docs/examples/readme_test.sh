# Holds the README's program to greeter.c.
# shellcheck shell=bash

test_the_listing_is_the_file() {
    awk '/^```/ { kind = substr($0, 4); next } kind == "c"' README.md |
        diff -u - docs/examples/greeter.c
}

test_it_greets() {
    docs/examples/greeter | diff -u <(printf 'hello\nhello\nhello\n') -
}
