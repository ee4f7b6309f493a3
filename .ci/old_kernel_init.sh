#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the machine that old_kernel.sh boots. It runs each program in /tests.

/bin/busybox --install -s /bin
export PATH=/bin HOME=/tmp TEST_TMPDIR=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
ip link set lo up
ulimit -n 65536
uname -sr

# run NAME COMMAND...: shows the output only of a program that fails.
run() {
    local name=$1 started outcome=PASSED
    shift
    started=$(date +%s)
    if ! timeout 900 "$@" --gtest_brief=1 --gtest_output="xml:/reports/$name.xml" >/output 2>&1; then
        outcome=FAILED
        touch /reports/failed
        cat /output
    fi
    echo "$name $outcome in $(($(date +%s) - started)) s"
}

find /tests -type f | sort | while read -r program; do
    run "$(echo "${program#/tests/}" | tr / -)" "$program" </dev/null
done
sysctl -w vm.overcommit_memory=2 || touch /reports/failed
run strict-overcommit /tests/xtc/mem/stack_limits_test --gtest_filter='StrictOvercommit.*'

stty -F /dev/ttyS1 raw
tar -c -C / reports >/dev/ttyS1
poweroff -f
