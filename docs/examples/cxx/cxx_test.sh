# Holds docs/cxx.md to its programs, with the cases of listings_test.sh and one more.
# shellcheck shell=bash

# shellcheck source=/dev/null
source docs/examples/listings_test.sh

# The examples use nearly every template of the header.
test_the_header_compiles_cleanly_as_cxx17_and_cxx20() {
    local standard
    for standard in c++17 c++20; do
        "$CC" -xc++ -std="$standard" -Wall -Wextra -Wshadow -pedantic -Werror -Ixtc/include \
            -fsyntax-only docs/examples/cxx/{chat,jobs}.cc
    done
}
