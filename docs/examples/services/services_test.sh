# Holds docs/services.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/services.md|' -e 's|^EXAMPLES=.*|&/services|' \
    docs/examples/getting_started_test.sh)
