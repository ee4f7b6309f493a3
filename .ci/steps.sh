# shellcheck shell=bash
# Runs the steps of a CI script to the end, whichever fail, and totals their test cases.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
# shellcheck source=tools/bazel/setup/common.sh
source tools/bazel/setup/common.sh
# shellcheck source=tools/bazel/setup/packages.sh
source tools/bazel/setup/packages.sh
# shellcheck source=tools/bazel/setup/conda.sh
source tools/bazel/setup/conda.sh

passed=0
failed=0
skipped=0
n_steps=0
failed_steps=()
only_steps=${1:-.} # the script's argument, a pattern
scratch=$(mktemp -d)

# A step that fails with no failed test case, such as a linter or a build, counts as one failure.
step() {
    local name=$1 failed_before=$failed started=$SECONDS
    [[ $name =~ $only_steps ]] || return 0
    n_steps=$((n_steps + 1))
    echo "=== $name"
    if ! "${@:2}" || ((failed > failed_before)); then
        failed_steps+=("$name")
        ((failed > failed_before)) || failed=$((failed + 1))
    fi
    echo "=== $name took $((SECONDS - started)) s"
}

# A second reader of our profiles, which Debian lacks.
SAMPLY=$XTC_CACHE/samply/bin/samply
with_setup_lock conda_install "${SAMPLY%/bin/*}" samply=0.13.1 || SAMPLY=samply

# Prometheus's own reader of metrics, likewise. Installing its package would start its server.
PROMTOOL=$XTC_CACHE/prometheus/usr/bin/promtool
with_setup_lock unpack_package prometheus "$PROMTOOL" || PROMTOOL=promtool

# add_counts FILE: of a build event file, or of a JUnit report.
add_counts() {
    local counts
    read -r -a counts < <(python3 .ci/count_tests.py "$1" 2>>"$scratch/failures") || return
    passed=$((passed + counts[0]))
    failed=$((failed + counts[1]))
    skipped=$((skipped + counts[2]))
}

# bazel_test ARGUMENT...
bazel_test() {
    local status=0 events=$scratch/events.json
    rm -f "$events"
    tools/bazelw test --keep_going --noshow_progress --test_env=SAMPLY="$SAMPLY" \
        --test_env=PROMTOOL="$PROMTOOL" --build_event_json_file="$events" "$@" || status=$?
    add_counts "$events" && return "$status"
}

# shell_cases FILE: runs the cases of a shell test that cannot run under Bazel.
shell_cases() {
    local status=0 folder
    folder=$(mktemp -dp "$scratch")
    TEST_TMPDIR=$folder TEST_TARGET=$1 XML_OUTPUT_FILE=$folder/report.xml \
        bash tools/bazel/run_shell_test.sh "$1" || status=$?
    add_counts "$folder/report.xml" && return "$status"
}

# Names what failed, prints the last line and exits, also when the script stops early.
report() {
    local status=$? name
    [[ ! -s $scratch/failures ]] || cat "$scratch/failures"
    rm -rf "$scratch"
    ((status == 0 && n_steps > 0)) || failed=$((failed + 1))
    for name in "${failed_steps[@]}"; do
        echo "FAILED: $name"
    done
    echo "$skipped skipped, each for a reason in .ci/allowed_skips.txt"
    echo "$passed passed, $failed failed"
    exit $((failed > 0))
}
trap report EXIT
