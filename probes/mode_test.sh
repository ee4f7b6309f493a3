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

# A real DTrace makes a section of DOF in place of notes.
test_the_probes_are_those_of_the_mode() {
    need readelf
    local kinds
    kinds=$(readelf -nS "$PROGRAM" | awk '
        /Semaphore:/ { print $NF ~ /^0x0+$/ ? "sdt" : "dtrace" }
        / \.SUNW_dof / { print "dtrace" }' | sort -u)
    expect_equal "the kind of probes" "$MODE" "${kinds:-none}"
}
