/*
 * The fibers that are still parked when the trace ends: never woken, or woken but never resumed.
 *
 *     dtrace -s xtc_lost_wake.d -p PID | (trap '' INT; grep -v ' at 0 ms')
 *     dtrace -s xtc_lost_wake.d -c COMMAND | (trap '' INT; grep -v ' at 0 ms')
 *
 * It knows only what fires while it is attached. A fiber that parked earlier shows if it is woken
 * and does not resume, and not otherwise.
 *
 * D can neither list an array nor remove a row from an aggregation. So a wait adds its time to a
 * row and its end takes that away again, and the rows that come back to 0 are for grep to drop.
 *
 * Its probes, arguments and codes are checked against the provider. No DTrace has run it.
 */
#pragma D option quiet
#pragma D option zdefs
#pragma D option dynvarsize=64m
#pragma D option aggsize=16m

string reason_name[int];
uint64_t began;
int64_t last_ms;
uint64_t task_of[uint64_t];
int has_timer[uint64_t];
int reason[uint64_t];
uint64_t object[uint64_t];
int loop[uint64_t];
int64_t parked_ms[uint64_t];
int64_t latched_ms[uint64_t];
int64_t woken_ms[uint64_t];

dtrace:::BEGIN
{
    reason_name[1] = "mailbox";
    reason_name[2] = "sleep";
    reason_name[3] = "fd";
    reason_name[4] = "aio";
    reason_name[5] = "blocking";
    reason_name[6] = "sync";
    reason_name[7] = "lwlock";
    reason_name[8] = "lockmgr";
    reason_name[9] = "future";
    reason_name[10] = "channel";
    reason_name[11] = "select";
    reason_name[12] = "group";
    began = timestamp;
    printf("Tracing parks and wakes. Ctrl-C ends.\n");
}

xtc$target:::timer-arm
/arg2 != 0/
{
    task_of[arg0] = arg2;
    has_timer[arg2] = 1;
}

xtc$target:::timer-fire,
xtc$target:::timer-cancel
/task_of[arg0] != 0/
{
    this->task = task_of[arg0];
    has_timer[this->task] = 0;
    task_of[arg0] = 0;
}

/* Rounded up, because 0 is a missing entry. */
xtc$target:::fiber-park,
xtc$target:::fiber-wake,
xtc$target:::fiber-resume
{
    this->now_ms = (int64_t)((timestamp - began) / 1000000 + 1);
    this->is_over = 0;
    last_ms = this->now_ms;
}

/* A sleep, or a wait with a timeout, ends by itself. */
xtc$target:::fiber-park
/(int)arg1 != 2 && has_timer[arg0] == 0/
{
    reason[arg0] = (int)arg1;
    object[arg0] = arg2;
    parked_ms[arg0] = this->now_ms;
    @never_woken[(uint64_t)arg0, reason_name[(int)arg1], (uint64_t)arg2] = sum(this->now_ms);
}

/*
 * Either this beat the commit of a migratable fiber's park, which is now runnable, or it was meant
 * for an earlier park and fired late. Nothing tells which, so the park stands.
 */
xtc$target:::fiber-wake
/(int)arg2 == 2 && parked_ms[arg0] != 0 && latched_ms[arg0] == 0/
{
    latched_ms[arg0] = this->now_ms;
    @latched[(uint64_t)arg0] = sum(this->now_ms);
}

xtc$target:::fiber-wake
/(int)arg2 != 2/
{
    this->is_over = 1;
    loop[arg0] = (int)arg1;
    woken_ms[arg0] = this->now_ms;
    @woken[(uint64_t)arg0, (int)arg1] = sum(this->now_ms);
}

xtc$target:::fiber-resume
{
    this->is_over = 1;
}

xtc$target:::fiber-resume
/woken_ms[arg0] != 0/
{
    @woken[(uint64_t)arg0, loop[arg0]] = sum(-woken_ms[arg0]);
    woken_ms[arg0] = 0;
    loop[arg0] = 0;
}

xtc$target:::fiber-wake,
xtc$target:::fiber-resume
/this->is_over && parked_ms[arg0] != 0/
{
    this->reason = reason[arg0];
    @never_woken[(uint64_t)arg0, reason_name[this->reason], object[arg0]] = sum(-parked_ms[arg0]);
    parked_ms[arg0] = 0;
    reason[arg0] = 0;
    object[arg0] = 0;
}

xtc$target:::fiber-wake,
xtc$target:::fiber-resume
/this->is_over && latched_ms[arg0] != 0/
{
    @latched[(uint64_t)arg0] = sum(-latched_ms[arg0]);
    latched_ms[arg0] = 0;
}

dtrace:::END
{
    printf("\nThe last park or wake was at %d ms, and the trace ended at %d ms.\n", last_ms,
        (timestamp - began) / 1000000 + 1);
    printf("If the program was cut off, waits from just before then were only in progress.\n");
    printf("Fibers that parked before the trace began may be missing.\n");
    printf("\nParked with no timeout, and never woken:\n");
    printa("pid %u, %s 0x%x, parked at %@d ms\n", @never_woken);
    printf("\nOf those, perhaps woken just as they parked:\n");
    printa("pid %u, woken at %@d ms\n", @latched);
    printf("\nWoken but never resumed:\n");
    printa("pid %u, loop %d, woken at %@d ms\n", @woken);
}
