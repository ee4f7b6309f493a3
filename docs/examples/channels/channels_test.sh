# Holds docs/channels.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/channels.md|' -e 's|^EXAMPLES=.*|&/channels|' \
    docs/examples/getting_started_test.sh)
