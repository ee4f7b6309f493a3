# shellcheck shell=bash
# Finds and installs the system packages of packages.txt, by group.

# Succeeds if any argument names a command, or is a pattern that matches a file.
any_present() {
    local evidence
    for evidence; do
        case $evidence in
        /*) compgen -G "$evidence" >/dev/null && return ;;
        *) have "$evidence" && return ;;
        esac
    done
    return 1
}

# Prints, on one line, the packages of the given groups that are absent.
missing_packages() {
    local fields missing=""
    while read -r -a fields; do
        if [[ " $* " == *" ${fields[0]:-#} "* ]] && ! any_present "${fields[@]:2}"; then
            missing+=" ${fields[1]}"
        fi
    done <"$XTC_SETUP/packages.txt"
    echo "${missing# }"
}

# Installs a space-separated list of packages, as root or through sudo.
install_packages() {
    local packages as_root=(env)
    read -r -a packages <<<"$1"
    may_install && have apt-get || return 1
    if ((EUID != 0)); then
        have sudo || return 1
        say "installing $1 needs root, so sudo may ask for your password"
        sudo true || return 1
        as_root=(sudo env)
    fi
    local apt=("${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=120)
    say "installing system packages: $1"
    # One unreachable source fails the update, though the others may hold all that is wanted.
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install --no-install-recommends "${packages[@]}"
}

# unpack_package PACKAGE FILE: puts a package's files under the cache, unless FILE is there.
unpack_package() {
    [[ ! -e $2 ]] || return 0
    may_install && have apt-get && mkdir -p "$XTC_CACHE/$1" && cd "$XTC_CACHE/$1" || return 1
    say "unpacking $1 into $XTC_CACHE/$1"
    apt-get -q download "$1" >/dev/null 2>&1 ||
        { quietly apt-get -q update && quietly apt-get -q download "$1"; } || return 1
    dpkg-deb --extract ./*.deb . && rm ./*.deb
}

install_advice() {
    if have apt-get; then
        echo "As root, run: apt-get install $1"
    else
        echo "Install your system's equivalents of the Debian packages: $1"
    fi
}

# Installs the given groups, or stops and says what to install.
require_packages() {
    local missing
    missing=$(missing_packages "$@")
    [[ -z $missing ]] || install_packages "$missing" ||
        die "cannot install required packages. $(install_advice "$missing")"
}

# Installs the given groups if it can. A failure is remembered, so that it costs one attempt and
# one password prompt, not one for each run.
offer_packages() {
    local missing failed=$XTC_CACHE/packages-not-installed
    missing=$(missing_packages "$@")
    [[ -n $missing ]] || return 0
    if may_install && ! grep -qsxF "$missing" "$failed"; then
        install_packages "$missing" && return
        mkdir -p "$XTC_CACHE"
        echo "$missing" >>"$failed"
    fi
    say "going on without optional packages. $(install_advice "$missing")"
}
