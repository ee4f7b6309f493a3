"""Runs libxtc's I/O beside Redis, libuv, Go and liburing, and prints how they compare.

Rounds
    A pilot run chooses for each program the number of operations that fills --seconds. In each
    round every program runs once, and the one that goes first rotates. The tables hold medians,
    ours divided by each peer's, and the quartiles of that ratio over the rounds, to show the noise.
    A server, with all its threads, is confined to one CPU and its load to another, over loopback.
    Where a server is not busy all the time, the load or the disk set the pace, and its CPU time
    per operation says more than its rate does. The targets are judged on the rate all the same.

kv
    docs/examples/kv on one loop and redis-server, under redis-benchmark with its 50 connections and
    3-byte values, on 10,000 keys that all exist. Without syncing, the target is against Redis with
    no persistence. kv still writes its log before it replies, so Redis doing that is shown too.
    The CPU time here includes connecting and closing, so a server can seem just over 100% busy.

echo
    128 connections each keep one 64-byte message in flight, and programs/load.c checks each reply.
    libxtc has a process per connection with default options, Go a goroutine, and libuv uses
    uv_try_write and allocates nothing. All read into 1 KiB.

reads
    Random 4 KiB blocks of a 128 MiB file, 64 at a time and on one CPU, from the page cache and with
    O_DIRECT. libxtc has a process for each of the 64. Every block's number is checked.

idle
    Two copies of a server run, and one holds 10,000 connections that have each made one request.
    Memory is the growth of its resident set, which leaves out the kernel's sockets. Then a single
    connection to each copy makes round trips, and their median times are compared.
"""

import sys

from iobench import cli

if __name__ == "__main__":
    sys.exit(cli.main(sys.argv[1:]))
