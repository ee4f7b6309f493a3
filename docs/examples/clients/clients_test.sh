# Holds docs/clients.md to its programs, with the cases of getting_started_test.sh.
# shellcheck shell=bash

# shellcheck source=/dev/null
source <(sed -e 's|docs/getting-started.md|docs/clients.md|' -e 's|^EXAMPLES=.*|&/clients|' \
    docs/examples/getting_started_test.sh)

unset -f test_the_programs_print_what_the_page_says # it needs arguments
