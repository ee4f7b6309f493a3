# shellcheck shell=bash
# Writes .bazelrc.machine: which Bazel to run, how to start it, and where its dependencies are.

# shellcheck source=tools/bazel/setup/find_bazel.sh
source "$XTC_SETUP/find_bazel.sh"
# shellcheck source=tools/bazel/setup/system_deps.sh
source "$XTC_SETUP/system_deps.sh"

MACHINE_RC=$XTC_ROOT/.bazelrc.machine
REGISTRY_TIMEOUT_S=120

# Changes whenever the file or the repositories that it names would be made differently.
setup_fingerprint() {
    cat "$XTC_ROOT/.bazelversion" "$XTC_SETUP"/{find_bazel,machine_rc,system_deps}.sh \
        "$XTC_SETUP/googletest.BUILD" | cksum | cut -d' ' -f1
}

machine_rc_field() {
    sed -n "s/^# $1: //p" "$MACHINE_RC"
}

machine_rc_is_current() {
    [[ -f $MACHINE_RC && $(machine_rc_field fingerprint) == "$(setup_fingerprint)" ]] || return 1
    local deps
    deps=$(machine_rc_field deps)
    [[ -x $(machine_rc_field bazel) && $deps == "${XTC_DEPS:-$deps}" ]] || return 1
    [[ $deps == registry || -d $(machine_rc_field repositories) ]]
}

# in_trial_workspace COMMAND...: runs it beside a copy of our MODULE.bazel, leaving nothing behind.
in_trial_workspace() {
    local trial status=0
    trial=$(mktemp -d)
    mkdir "$trial/workspace"
    cp "$XTC_ROOT/MODULE.bazel" "$XTC_ROOT/.bazelversion" "$trial/workspace"
    (cd "$trial/workspace" && "$@") || status=$?
    chmod -R u+w "$trial"
    rm -rf "$trial"
    return "$status"
}

# trial_bazel BAZEL ARGUMENT...: one command, with no server left running.
trial_bazel() {
    local option command=("$1" --batch "--output_base=$PWD/../output")
    while read -r option; do
        command+=("$option")
    done < <(startup_options "$1")
    if have timeout; then
        command=(timeout "$REGISTRY_TIMEOUT_S" "${command[@]}")
    fi
    "${command[@]}" "${@:2}" </dev/null
}

# Bazel itself is asked, so that the user's proxies, mirrors and caches count.
registry_answers() {
    say "checking whether Bazel can download its dependencies"
    in_trial_workspace trial_bazel "$1" query @googletest//:gtest_main >/dev/null 2>&1
}

# prepare_system_deps BAZEL DIRECTORY
prepare_system_deps() {
    say "taking Bazel's dependencies from system packages, by way of $2"
    [[ ! -d $2 ]] || return 0
    require_packages deps
    local install_base log=$XTC_CACHE/bazel-start.log
    install_base=$(in_trial_workspace trial_bazel "$1" info --noenable_bzlmod install_base 2>"$log") ||
        die "$1 does not start; see $log"
    make_system_deps "$2" "$install_base"
}

write_machine_rc() {
    local bazel deps=${XTC_DEPS:-} repositories
    [[ $deps =~ ^(registry|system)?$ ]] || die "XTC_DEPS is '$deps'; use registry or system"
    bazel=$(find_bazel)
    repositories=$XTC_CACHE/repositories-$(setup_fingerprint)
    if [[ -z $deps ]]; then
        deps=system
        if registry_answers "$bazel"; then
            deps=registry
        fi
    fi
    [[ $deps == registry ]] || prepare_system_deps "$bazel" "$repositories"
    {
        echo "# Written by tools/bazelw. Your own settings belong in .bazelrc.user."
        echo "# fingerprint: $(setup_fingerprint)"
        echo "# bazel: $bazel"
        echo "# deps: $deps"
        startup_options "$bazel" | sed 's/.*/startup "&"/'
        if [[ $deps == system ]]; then
            echo "# repositories: $repositories"
            system_deps_options "$repositories"
        fi
    } >"$MACHINE_RC.part"
    mv "$MACHINE_RC.part" "$MACHINE_RC"
    say "using $bazel; the settings are in $MACHINE_RC"
}
