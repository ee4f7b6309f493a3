# shellcheck shell=bash
# A build in MODE says so, at build time and from the library, and is what it says.

test_the_build_reports_the_mode() {
    expect_equal "//probes:mode" "$MODE" "$("$PRINTER")"
}

test_the_library_reports_the_mode() {
    local printed
    printed=$("$PROGRAM")
    expect_equal "xtc_probes_mode()" "$MODE" "$printed"
}

test_the_notes_are_those_of_the_mode() {
    need readelf
    local kinds
    kinds=$(readelf -n "$PROGRAM" |
        awk '/Semaphore:/ { print $NF ~ /^0x0+$/ ? "sdt" : "dtrace" }' | sort -u)
    expect_equal "the kind of notes" "$MODE" "${kinds:-none}"
}
