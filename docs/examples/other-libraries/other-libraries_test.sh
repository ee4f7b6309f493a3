# Holds docs/other-libraries.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/other-libraries.md|' -e 's|^EXAMPLES=.*|&/other-libraries|' \
    docs/examples/getting_started_test.sh)
