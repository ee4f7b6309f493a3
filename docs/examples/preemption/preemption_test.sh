# Holds docs/preemption.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/preemption.md|' -e 's|^EXAMPLES=.*|&/preemption|' \
    docs/examples/getting_started_test.sh)
