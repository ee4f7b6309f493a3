/*
 * The time that fibers and threads sleep for locks: by kind, by lock, by stack and by pid.
 *
 *     dtrace -s xtc_lock_contention.d -p PID
 *     dtrace -s xtc_lock_contention.d -c COMMAND
 *
 * Its probes, arguments and codes are checked against the provider. No DTrace has run it.
 */
#pragma D option quiet
#pragma D option zdefs
#pragma D option dynvarsize=64m
#pragma D option aggsize=16m

string kind_name[int];
/* Oracle's lexer misreads a typedef name that comes before a comma here. */
uint64_t started[unsigned long long, uint64_t];

dtrace:::BEGIN
{
    kind_name[1] = "amutex";
    kind_name[2] = "arwlock";
    kind_name[3] = "lwlock";
    kind_name[4] = "lockmgr";
    printf("Tracing lock waits. Ctrl-C ends.\n");
}

/* A fiber may finish its wait on another thread; a plain thread has no task. */
xtc$target:::lock-wait-start,
xtc$target:::lock-wait-done
{
    this->thread = arg3 == 0 ? (uint64_t)tid : 0;
}

xtc$target:::lock-wait-start
{
    started[arg3, this->thread] = timestamp;
}

xtc$target:::lock-wait-done
/started[arg3, this->thread] != 0/
{
    this->us = (timestamp - started[arg3, this->thread]) / 1000;
    started[arg3, this->thread] = 0;
    @wait_us[kind_name[(int)arg1]] = quantize(this->us);
    @waits[kind_name[(int)arg1], (uint64_t)arg0] = count();
    @by_lock[kind_name[(int)arg1], (uint64_t)arg0] = sum(this->us);
    @by_stack[kind_name[(int)arg1], (uint64_t)arg0, ustack(16)] = sum(this->us);
    @by_pid[(uint64_t)arg3] = sum(this->us);
}

dtrace:::END
{
    trunc(@waits, 10);
    trunc(@by_lock, 10);
    trunc(@by_stack, 10);
    trunc(@by_pid, 10);
    printa("\n%s: waits, us%@d", @wait_us);
    printa("%-8s 0x%x: %@d waits\n", @waits);
    printa("%-8s 0x%x: %@d us\n", @by_lock);
    printa("\n%s 0x%x, from%k    %@d us\n", @by_stack);
    printa("pid %u waited %@d us\n", @by_pid);
}
