# shellcheck shell=bash
# Stands in for Bazel's registry: makes each external repository from a system package, or empty
# where Bazel asks for a module that a C build never loads.

UNUSED_MODULES=(apple_support buildozer protobuf rules_java rules_license rules_proto zlib)

# new_repository DIRECTORY [LINE OF MODULE.bazel]...
new_repository() {
    mkdir -p "$1"
    touch "$1/WORKSPACE"
    [[ -e $1/BUILD ]] || touch "$1/BUILD.bazel"
    printf '%s\n' "module(name = \"${1##*/}\")" "${@:2}" >"$1/MODULE.bazel"
}

# Debian's rules_cc is older than the files that current versions are loaded through.
make_rules_cc() {
    local rule
    new_repository "$1" 'bazel_dep(name = "platforms", version = "0.0.10")'
    cp -RL /usr/share/bazel/rules/cc/cc "$1/"
    for rule in cc_binary cc_import cc_library cc_test; do
        [[ -e $1/cc/$rule.bzl ]] ||
            printf 'load(":defs.bzl", _rule = "%s")\n%s = _rule\n' "$rule" "$rule" >"$1/cc/$rule.bzl"
    done
    [[ ! -d $1/cc/common ]] || return 0
    mkdir -p "$1/cc/common"
    touch "$1/cc/common/BUILD"
    printf 'NATIVE = struct(info = CcInfo, common = cc_common)\n' >"$1/cc/common/native.bzl"
    printf 'load(":native.bzl", "NATIVE")\nCcInfo = NATIVE.info\n' >"$1/cc/common/cc_info.bzl"
    printf 'load(":native.bzl", "NATIVE")\ncc_common = NATIVE.common\n' >"$1/cc/common/cc_common.bzl"
}

# Bazel's own toolchains load these three rules.
make_rules_python() {
    local rule
    new_repository "$1"
    mkdir -p "$1/python"
    touch "$1/python/BUILD"
    for rule in py_binary py_library py_test; do
        printf 'def %s(**kwargs):\n    native.%s(**kwargs)\n' "$rule" "$rule"
    done >"$1/python/defs.bzl"
}

make_googletest() {
    new_repository "$1" 'bazel_dep(name = "rules_cc", version = "0.1.1")'
    cp -RL /usr/src/googletest/googletest /usr/src/googletest/googlemock "$1/"
    cp "$XTC_SETUP/googletest.BUILD" "$1/BUILD.bazel"
}

# make_platforms DIRECTORY INSTALL_BASE: Bazel carries a copy.
make_platforms() {
    cp -RL "$2/platforms" "$1"
    chmod -R u+w "$1"
    new_repository "$1" \
        'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
}

# make_system_deps DIRECTORY INSTALL_BASE
make_system_deps() {
    local module staging=$1.part
    rm -rf "$staging"
    for module in "${UNUSED_MODULES[@]}"; do
        new_repository "$staging/$module"
    done
    make_rules_cc "$staging/rules_cc"
    make_rules_python "$staging/rules_python"
    make_googletest "$staging/googletest"
    make_platforms "$staging/platforms" "$2"
    cp -RL /usr/share/bazel/tools/skylib "$staging/bazel_skylib"
    mv "$staging" "$1"
}

# Prints the rc lines that send Bazel to the repositories in a directory.
system_deps_options() {
    local name
    for name in "${UNUSED_MODULES[@]}" googletest platforms rules_cc rules_python; do
        echo "common \"--override_module=$name=$1/$name\""
    done
    for name in bazel_skylib googletest rules_cc rules_python; do
        echo "common:workspace \"--override_repository=$name=$1/$name\""
    done
    # The Linux sandbox gives each action an empty /tmp.
    [[ $1 != /tmp/* ]] || echo "build \"--sandbox_add_mount_pair=$1\""
}
