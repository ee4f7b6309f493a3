/*
 * How long fibers stay parked, by reason: the wait for a wake, and then the wait for a loop.
 *
 *     dtrace -s xtc_park_latency.d -p PID
 *     dtrace -s xtc_park_latency.d -c COMMAND
 *
 * Its probes, arguments and codes are checked against the provider. No DTrace has run it.
 */
#pragma D option quiet
#pragma D option zdefs
#pragma D option dynvarsize=64m
#pragma D option aggsize=16m

string reason_name[int];
uint64_t parked[uint64_t];
uint64_t woken[uint64_t];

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
    printf("Tracing parks. Ctrl-C ends.\n");
}

xtc$target:::fiber-park
{
    woken[arg0] = 0;
    parked[arg0] = timestamp;
}

/*
 * A latched wake ends the wait of a migratable fiber whose park was not yet committed. But it may
 * also be a second wake, or one meant for an earlier park, so any other wake outranks it.
 */
xtc$target:::fiber-wake
/parked[arg0] != 0 && ((int)arg2 != 2 || woken[arg0] == 0)/
{
    woken[arg0] = timestamp;
}

/* With no wake seen, one was latched as it parked, and it never waited. */
xtc$target:::fiber-resume
/parked[arg0] != 0/
{
    this->parked = parked[arg0];
    this->woken = woken[arg0];
    this->woken = this->woken < this->parked ? this->parked : this->woken;
    this->runnable_us = timestamp > this->woken ? (timestamp - this->woken) / 1000 : 0;
    @parks[reason_name[(int)arg1]] = count();
    @waiting_us[reason_name[(int)arg1]] = quantize((this->woken - this->parked) / 1000);
    @runnable_us[reason_name[(int)arg1]] = quantize(this->runnable_us);
}

xtc$target:::fiber-resume
/parked[arg0] != 0 && this->runnable_us >= 1000/
{
    @worst[(uint64_t)arg0] = max(this->runnable_us);
}

xtc$target:::fiber-resume
{
    parked[arg0] = 0;
    woken[arg0] = 0;
}

dtrace:::END
{
    printa("%-10s %@d parks\n", @parks);
    printa("\n%s: waiting for a wake, us%@d", @waiting_us);
    printa("\n%s: runnable but not yet run, us%@d", @runnable_us);
    trunc(@worst, 10);
    printa("pid %u was runnable for %@d us\n", @worst);
}
