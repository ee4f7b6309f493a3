# Holds docs/profiling.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/profiling.md|' -e 's|^EXAMPLES=.*|&/profiling|' \
    docs/examples/getting_started_test.sh)
