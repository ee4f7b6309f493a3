# shellcheck shell=bash

test_a_short_soak_leaves_nothing_on_any_backend() {
    local backend
    for backend in auto epoll poll; do
        XTC_IO_BACKEND=$backend tools/endurance/connections/connections 1000
    done
}
