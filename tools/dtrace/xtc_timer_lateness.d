/*
 * How long after their deadlines timers fire, on libxtc's own clock.
 *
 *     dtrace -s xtc_timer_lateness.d -p PID
 *     dtrace -s xtc_timer_lateness.d -c COMMAND
 *
 * Its probes, arguments and codes are checked against the provider. No DTrace has run it.
 */
#pragma D option quiet
#pragma D option zdefs
#pragma D option dynvarsize=64m
#pragma D option aggsize=16m

uint64_t owner[uint64_t];

dtrace:::BEGIN
{
    printf("Tracing timers. Ctrl-C ends.\n");
}

/* Plus one, because a callback's task is 0 and so is a missing entry. */
xtc$target:::timer-arm
{
    owner[arg0] = arg2 + 1;
}

xtc$target:::timer-cancel
{
    @timers["cancelled"] = count();
    owner[arg0] = 0;
}

xtc$target:::timer-fire
{
    this->late_us = (arg2 - arg1) / 1000;
    this->owner = owner[arg0];
    owner[arg0] = 0;
    @timers["fired"] = count();
    @late_us[this->owner == 0 ? "armed before the trace" : this->owner == 1 ? "callback" : "task"] =
        quantize(this->late_us);
}

xtc$target:::timer-fire
/this->owner > 1 && this->late_us >= 1000/
{
    @worst[this->owner - 1] = max(this->late_us);
}

dtrace:::END
{
    printa("%-10s %@d timers\n", @timers);
    printa("\n%s: lateness, us%@d", @late_us);
    trunc(@worst, 10);
    printa("pid %u was woken %@d us late\n", @worst);
}
