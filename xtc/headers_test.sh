# shellcheck shell=bash
# Each public header stands alone, and may be included twice, in strict C and C++.

compile_each_header() {
    local header
    for header in ${HEADERS:?}; do
        printf '#include <%s>\n#include <%s>\nextern int not_empty;\n' "${header##*/}"{,} |
            "$CC" "$@" -Wall -Wextra -Wshadow -pedantic -Werror -Ixtc/include -I"${header%/*}" \
                -fsyntax-only - ||
            fail "$header does not stand alone with $*"
    done
}

test_headers_are_c11() {
    compile_each_header -xc -std=c11 -Wstrict-prototypes
}

test_headers_are_cxx17() {
    compile_each_header -xc++ -std=c++17
}
