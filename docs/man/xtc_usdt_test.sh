# Keeps xtc_usdt(3) in step with the provider, the numeric codes and the build modes.
# shellcheck shell=bash

PAGE=docs/man/xtc_usdt.3

defined_probes() {
    sed -n 's/^ *probe \(.*\);$/\1/p' probes/xtc_probes.d | sort
}

documented_probes() {
    sed -n 's/^\.It Fn \([a-z_]*\) "\(.*\)"$/\1(\2)/p' "$1" | sed 's/" "/, /g' | sort
}

defined_codes() {
    sed -n 's/^ *XTC__\([A-Z_]*\) = \(-\{0,1\}[0-9]*\),$/\1 \2/p' probes/codes.h | sort
}

# A table of codes follows a comment that gives their prefix.
documented_codes() {
    awk '
        $1 == ".\\\"" { prefix = $2 == "codes" ? $3 : "" }
        prefix != "" && $1 == ".It" && $2 != "Sy" {
            sub(/\\/, "", $2)
            print prefix "_" toupper($4), $2
        }
    ' "$1" | sort
}

defined_modes() {
    tr ' ' '\n' <<<"$MODES" | sort
}

documented_modes() {
    sed -n '/^\.\\" modes/,/^\.\\" end/s/^\.It Cm //p' "$1" | tr -s ' ,' '\n' | sort
}

# agrees KIND PAGE
agrees() {
    [[ -n $("defined_$1") ]] && diff -u <("defined_$1") <("documented_$1" "$2")
}

test_every_probe_is_there_with_its_arguments() {
    agrees probes "$PAGE"
}

test_every_code_is_there_with_its_number() {
    agrees codes "$PAGE"
}

test_every_mode_is_there() {
    agrees modes "$PAGE"
}

test_a_page_that_is_out_of_step_fails() {
    local kind
    sed -e 's/"uint64_t from" "uint64_t to"/"uint64_t to" "uint64_t from"/' \
        -e 's/^\.It 2 Ta sleep/.It 3 Ta sleep/' -e '/^\.It Cm auto/d' "$PAGE" >"$SCRATCH/stale.3"
    for kind in probes codes modes; do
        ! agrees "$kind" "$SCRATCH/stale.3" >/dev/null || fail "a change to the $kind went unseen"
    done
}
