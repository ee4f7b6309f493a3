# shellcheck shell=bash
# Installs programs from conda-forge into the cache.

# conda_install PREFIX SPEC...: does nothing if PREFIX already holds exactly these.
conda_install() {
    local prefix=$1 installer
    shift
    grep -qsxF "$*" "$prefix/.installed" && return
    may_install || return 1
    for installer in micromamba mamba conda; do
        have "$installer" || continue
        say "installing $* from conda-forge into $prefix"
        rm -rf "$prefix"
        if quietly "$installer" create -y -p "$prefix" --override-channels -c conda-forge "$@"; then
            echo "$*" >"$prefix/.installed"
            return
        fi
    done
    return 1
}
