# shellcheck shell=bash
# The real bpftrace on a running dtrace build of semaphore_fixture.c, which PROGRAM names.

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

PATIENCE_S=30

# send COUNT: has the program send that many messages, and sets `enabled` to its answer.
send() {
    echo "$1" >&"${FIXTURE[1]}"
    read -r -t "$PATIENCE_S" enabled <&"${FIXTURE[0]}" || fail "the program did not answer"
}

# bpftrace prints no event, the timer's included, until every probe is attached.
attach() {
    local deadline=$((SECONDS + PATIENCE_S))
    bpftrace -B none -p "$fixture" -e "
        interval:ms:20 /!@told/ { @told = 1; printf(\"attached\n\"); }
        usdt:\"$(realpath "$PROGRAM")\":xtc:msg__send /pid == $fixture/ { @messages = count(); }" \
        >"$SCRATCH/traced" 2>&1 &
    tracer=$!
    until grep -qs '^attached$' "$SCRATCH/traced"; do
        if ((SECONDS > deadline)) || ! kill -0 "$tracer"; then
            fail "bpftrace did not attach: $(cat "$SCRATCH/traced")"
        fi
        sleep 0.05
    done
}

test_a_semaphore_is_raised_while_bpftrace_counts_exactly() {
    need_bpftrace
    coproc FIXTURE { exec "$PROGRAM"; }
    fixture=$!
    trap 'kill "$fixture" ${tracer:+"$tracer"} 2>/dev/null' EXIT

    send 100
    expect_equal "before bpftrace" "send=0 recv=0" "$enabled"
    attach
    send 12345
    expect_equal "under bpftrace" "send=1 recv=0" "$enabled"
    kill -TERM "$tracer"
    wait "$tracer"
    tracer=""
    send 100
    expect_equal "after bpftrace" "send=0 recv=0" "$enabled"
    expect_equal "bpftrace's count" "@messages: 12345" "$(grep '^@messages' "$SCRATCH/traced")"
}
