/*
 * How long file operations take on the ring, and how long the blocking pool's jobs queue and run.
 *
 *     dtrace -s xtc_aio_latency.d -p PID
 *     dtrace -s xtc_aio_latency.d -c COMMAND
 *
 * Its probes, arguments and codes are checked against the provider. No DTrace has run it.
 */
#pragma D option quiet
#pragma D option zdefs
#pragma D option dynvarsize=64m
#pragma D option aggsize=16m

string op_name[int];
uint64_t submitted[uint64_t];
uint64_t enqueued[uint64_t];
uint64_t started[uint64_t];

dtrace:::BEGIN
{
    op_name[0] = "pread";
    op_name[1] = "pwrite";
    op_name[2] = "fsync";
    op_name[3] = "fdatasync";
    op_name[4] = "preadv";
    op_name[5] = "pwritev";
    printf("Tracing file operations and the blocking pool. Ctrl-C ends.\n");
}

xtc$target:::aio-submit
{
    submitted[arg0] = timestamp;
}

xtc$target:::aio-done
/submitted[arg0] != 0 && (int)arg2 < 0/
{
    @failures[op_name[(int)arg1]] = count();
}

xtc$target:::aio-done
/submitted[arg0] != 0/
{
    @aio_us[op_name[(int)arg1]] = quantize((timestamp - submitted[arg0]) / 1000);
    submitted[arg0] = 0;
}

/* A job that is withdrawn leaves its entry, until another job has the same address. */
xtc$target:::blocking-enqueue
{
    @longest_queue = max((int)arg1);
    enqueued[arg0] = timestamp;
}

xtc$target:::blocking-start
/enqueued[arg0] != 0/
{
    @queue_us = quantize((timestamp - enqueued[arg0]) / 1000);
    enqueued[arg0] = 0;
}

xtc$target:::blocking-start
{
    started[arg0] = timestamp;
}

xtc$target:::blocking-done
/started[arg0] != 0/
{
    @run_us = quantize((timestamp - started[arg0]) / 1000);
    started[arg0] = 0;
}

dtrace:::END
{
    printa("\n%s: from submission to result, us%@d", @aio_us);
    printa("%-10s %@d failures\n", @failures);
    printa("\npool: in the queue, us%@d", @queue_us);
    printa("\npool: running, us%@d", @run_us);
    printa("pool: the longest queue had %@d jobs\n", @longest_queue);
}
