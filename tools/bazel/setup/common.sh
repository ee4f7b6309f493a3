# shellcheck shell=bash
# Locations and messages that the set-up scripts share.

XTC_SETUP=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
XTC_ROOT=$(cd "$XTC_SETUP/../../.." && pwd -P)
XTC_CACHE=${XDG_CACHE_HOME:-~/.cache}/libxtc
export XTC_ROOT

say() {
    printf 'libxtc: %s\n' "$*" >&2
}

die() {
    say "$*"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

may_install() {
    [[ -z ${XTC_NO_INSTALL:-} ]]
}

# Runs a command with its output hidden unless it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    printf '%s\n' "$output" | tail -n 20 >&2
    return 1
}

# Runs a command while no other checkout is changing the cache. A daemon that the command starts
# does not inherit the lock.
with_setup_lock() {
    mkdir -p "$XTC_CACHE"
    (
        if have flock; then
            flock 9
        fi
        "$@" 9>&-
    ) 9>"$XTC_CACHE/lock"
}
