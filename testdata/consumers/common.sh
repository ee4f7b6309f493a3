# shellcheck shell=bash
# What the tests of the consumers share.

CONSUMERS=$PWD/testdata/consumers

# enter PROJECT: copies it and the programs out of the checkout, and goes there.
enter() {
    mkdir "$SCRATCH/project"
    cp -L "$CONSUMERS"/*.c "$CONSUMERS"/*.cc "$SCRATCH/project"
    [[ -z ${1:-} ]] || cp -L "$CONSUMERS/$1"/* "$SCRATCH/project"
    cd "$SCRATCH/project" || exit
}

# expect_answers MODE C_PROGRAM CXX_PROGRAM
expect_answers() {
    local output
    output=$("$2")
    [[ $output == "C 42 "[1-9]*.*.*" $1" ]] || fail "$2 printed '$output'"
    output=$("$3")
    [[ $output == "C++ 42 "[1-9]*.*.*" $1" ]] || fail "$3 printed '$output'"
}

# expect_secure_answers FOLDER: of the two programs that were built there from secure/.
expect_secure_answers() {
    need openssl
    openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost -keyout - >localhost.pem 2>/dev/null
    expect_equal "over TLS" "C hello, C++ hello" \
        "$("$1/secure" localhost.pem), $("$1/secure_cxx" localhost.pem)"
}

# expect_probes MODE FILE...: each has every probe once, or in the mode "none" has none.
expect_probes() {
    local file count=35
    [[ $1 != none ]] || count=0
    for file in "${@:2}"; do
        expect_equal "probes in $file" "$count" "$(readelf -n "$file" | grep -c 'Provider: xtc')"
    done
}

# expect_listed PAGE FILE: the page shows this file as one of its blocks, or the start of it.
expect_listed() {
    local block
    while IFS= read -rd '' block; do
        [[ $(<"$2")$'\n' != "$block"* ]] || return 0
    done < <(awk '/^```/ { if (is_open) printf "%c", 0; is_open = !is_open; next } is_open' "$1")
    fail "$1 does not show $2"
}
