# shellcheck shell=bash
# Finds a suitable Bazel, or installs the pinned one.

# shellcheck source=tools/bazel/setup/conda.sh
source "$XTC_SETUP/conda.sh"

BAZEL_VERSION=$(<"$XTC_ROOT/.bazelversion")

# The rules need 7.4, and the stand-ins for the registry match what Bazel 7 asks of it. Bazelisk
# answers with the pinned version if it has it or can fetch it.
is_suitable_bazel() {
    [[ $(cd "$XTC_ROOT" && "$1" --version 2>/dev/null) =~ ^bazel\ 7\.([0-9]+)\. ]] &&
        ((BASH_REMATCH[1] >= 4))
}

# conda-forge's `bazel` is a script that splits arguments at spaces; the program is beside it.
unwrap_bazel() {
    local directory
    directory=$(dirname "$1")
    if [[ -d $directory/../conda-meta && -x $directory/bazel-real ]]; then
        echo "$directory/bazel-real"
    else
        echo "$1"
    fi
}

# Prints the start-up options that a Bazel needs, one to a line. conda-forge's would otherwise
# start on the system's Java, and its helpers find their libraries only from inside its prefix.
startup_options() {
    local prefix
    prefix=$(dirname "$(dirname "$1")")
    if [[ $1 == */bazel-real && -d $prefix/conda-meta ]]; then
        echo "--server_javabase=$prefix/lib/jvm"
        echo "--output_user_root=$prefix/share/bazel"
    fi
}

bazel_on_path() {
    local name path
    for name in bazel bazelisk; do
        path=$(command -v "$name") || continue
        if is_suitable_bazel "$path"; then
            unwrap_bazel "$path"
            return
        fi
        say "not using $path: it does not run Bazel 7.4 or a later 7.x"
    done
    return 1
}

bazel_from_conda() {
    local prefix=$XTC_CACHE/bazel-$BAZEL_VERSION
    conda_install "$prefix" "bazel=$BAZEL_VERSION" && echo "$prefix/bin/bazel-real"
}

# Downloads the official binary, from Bazelisk's mirror if one is set.
bazel_from_release() {
    local base=${BAZELISK_BASE_URL:-https://github.com/bazelbuild/bazel/releases/download}
    local name path expected actual
    name=bazel-$BAZEL_VERSION-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
    name=${name/aarch64/arm64}
    path=$XTC_CACHE/$name
    if [[ ! -x $path ]]; then
        may_install || return 1
        have curl || install_packages "curl ca-certificates" || return 1
        local url=$base/$BAZEL_VERSION/$name fetch=(curl -fsSL --connect-timeout 15)
        say "downloading $url"
        expected=$("${fetch[@]}" "$url.sha256") && "${fetch[@]}" -o "$path.part" "$url" || return 1
        actual=$(sha256sum "$path.part" 2>/dev/null || shasum -a 256 "$path.part")
        if [[ ${actual%% *} != "${expected%% *}" ]]; then
            say "the download does not match its checksum"
            rm "$path.part"
            return 1
        fi
        chmod +x "$path.part" && mv "$path.part" "$path" || return 1
    fi
    echo "$path"
}

# Prints the path of the Bazel to run.
find_bazel() {
    bazel_on_path || bazel_from_conda || bazel_from_release ||
        die "cannot install Bazel. Put one of these on PATH and run this again:" \
            "Bazel $BAZEL_VERSION, Bazelisk, or micromamba, mamba or conda (which can install it)."
}
