# shellcheck shell=bash
# Holds the adapters' libraries and headers to their golden file.

test_nothing_has_changed() {
    local name
    need gcc python3 nm readelf
    for name in curl hiredis pq tls; do
        python3 -B tools/api/abi.py gcc xtc/include "xtc/adapters/$name/libxtc-$name.so" \
            -I/usr/include/postgresql -include "xtc/adapters/$name/include/xtc_$name.h"
    done | grep -vxFf testdata/abi/libxtc.txt | diff testdata/abi/adapters.txt - ||
        fail "A line with < breaks programs that were built before; one with only > is an addition."
}
