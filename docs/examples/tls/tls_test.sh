# Holds docs/tls.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/tls.md|' -e 's|^EXAMPLES=.*|&/tls|' \
    docs/examples/getting_started_test.sh)

unset -f test_the_programs_print_what_the_page_says # it needs arguments
