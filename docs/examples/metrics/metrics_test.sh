# Holds docs/metrics.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/metrics.md|' -e 's|^EXAMPLES=.*|&/metrics|' \
    docs/examples/getting_started_test.sh)
