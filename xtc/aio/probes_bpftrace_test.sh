# The real bpftrace on probes_fixture.c, which PROGRAM names.
# shellcheck shell=bash

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

# trace BACKEND: prints the events in order. A 1 at a line's end says that its object matched.
trace() {
    local program at
    program=$(realpath "${PROGRAM:?}")
    at="usdt:\"$program\":xtc"
    XTC_IO_BACKEND=$1 bpftrace -o "$SCRATCH/traced" -c "$program $SCRATCH/file" -e "
        $at:proc__start /pid == cpid/ { @task = arg1; }
        $at:fiber__park /pid == cpid && arg1 == 3/ { printf(\"%llu park fd %d\n\", nsecs, arg2); }
        $at:fiber__park /pid == cpid && arg1 == 4/ { printf(\"%llu park aio %d\n\", nsecs, arg2 == @aio); }
        $at:fiber__park /pid == cpid && arg1 == 5 && @n_work == 1/ {
            printf(\"%llu park blocking %d\n\", nsecs, arg2 == @work);
        }
        $at:loop__poll /pid == cpid && arg2 != 0 && @n_work == 0/ {
            printf(\"%llu poll %d %lld %d\n\", nsecs, (int32)arg0, arg1, arg2);
        }
        $at:loop__poll /pid == cpid && arg1 == 0/ { printf(\"%llu poll with no wait\n\", nsecs); }
        $at:io__dispatch /pid == cpid/ {
            printf(\"%llu dispatch %d %d %d %d\n\", nsecs, (int32)arg0, (int32)arg1, arg2, arg3 == @task);
        }
        $at:aio__submit /pid == cpid/ { @aio = arg0; printf(\"%llu submit %d %d %d\n\", nsecs, arg1, arg2, arg3); }
        $at:aio__done /pid == cpid/ { printf(\"%llu done %d %d %d\n\", nsecs, arg1, (int32)arg2, arg0 == @aio); }
        $at:blocking__enqueue /pid == cpid/ { @work = arg0; @n_work++; printf(\"%llu enqueue %d\n\", nsecs, arg1); }
        $at:blocking__start /pid == cpid/ { @started = (uint64)(arg0 == @work); }
        $at:blocking__done /pid == cpid/ {
            printf(\"%llu ran %d %d\n\", nsecs, (int32)arg1, @started == 1 && arg0 == @work);
            @started = 0;
        }" >"$SCRATCH/printed"
    ! grep -q '^refused' "$SCRATCH/printed" || skip "$(grep '^refused' "$SCRATCH/printed")"
    grep -qx finished "$SCRATCH/printed" || fail "the program did not finish"
    grep '^[0-9]' "$SCRATCH/traced" | sort -n | cut -d' ' -f2- >"$SCRATCH/events"
}

socket_and_pool_events() {
    printf '%s\n' "park fd 41" "poll -1 -1 1" "dispatch -1 41 1 1" \
        "enqueue 1" "park blocking 1" "ran 42 1"
}

# The operation, its descriptor, its length and its result.
OPERATIONS="1 40 10 10
0 40 16 6
2 40 0 0
3 40 0 0
4 40 0 2
5 40 0 3
0 99 1 -9"

test_the_ring_fires_the_aio_probes() {
    need_bpftrace
    trace uring
    diff -u - "$SCRATCH/events" < <(
        socket_and_pool_events
        awk '{ print "submit", $1, $2, $3; print "park aio 1\ndispatch -1 -1 32 1"; print "done", $1, $4, 1 }' \
            <<<"$OPERATIONS"
    )
}

test_the_other_backends_fire_the_blocking_probes_instead() {
    need_bpftrace
    local backend
    for backend in epoll poll; do
        rm -f "$SCRATCH/file"
        trace "$backend"
        diff -u - "$SCRATCH/events" < <(
            socket_and_pool_events
            awk '{ print "enqueue 1"; print "ran", $4, 1 }' <<<"$OPERATIONS"
        )
    done
}
