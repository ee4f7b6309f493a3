# Holds docs/cxx.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/cxx.md|' -e 's|^EXAMPLES=.*|&/cxx|' \
    -e 's|kind == "c"|kind == "cpp"|' -e 's|name\.c\b|&c|g' docs/examples/getting_started_test.sh)

# The examples use nearly every template of the header.
test_the_header_compiles_cleanly_as_cxx17_and_cxx20() {
    local standard
    for standard in c++17 c++20; do
        "$CC" -xc++ -std="$standard" -Wall -Wextra -Wshadow -pedantic -Werror -Ixtc/include \
            -fsyntax-only docs/examples/cxx/{chat,jobs}.cc
    done
}
