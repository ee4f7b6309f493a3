"""Runs libxtc beside Go, Tokio, Erlang, Boost.Fiber and oneTBB, and prints how they compare.

Programs
    Each runtime has one program, run as `PROGRAM NAME OPS THREADS`, which prints a line of
    `key=number` figures. Each checks its own result and fails on a wrong checksum, and a failure
    ends the benchmark. libxtc's, in libxtc/, uses the public API with default options, and receives
    with xtc_recv and xtc_free throughout. The peers', in peers/, are built into
    ${XDG_CACHE_HOME:-~/.cache}/libxtc and use what a user who cares for speed would: pooled stacks
    in Boost, whose tree runs each child at once; pooled buffers in Go; reused timers in Go and
    Tokio, and Tokio's single-threaded scheduler on one thread. Erlang has no bounded mailbox, so
    its fanin senders keep to the capacity by asking for credit.

Speed
    A program warms up on a tenth of the operations, then times the workload alone. Pilot runs
    choose for each runtime the number of operations that fills --seconds. In each round every
    runtime runs every workload once, and the runtime that goes first rotates, so that a change in
    the machine's pace falls on all alike. The table holds the medians, and libxtc's divided by the
    fastest peer's. A run on N threads is confined to N CPUs. With more than one thread, libxtc's
    processes are migratable and first placed round-robin, and the peers place tasks as they like.
    The tree's children start on their parent's loop, as the peers' do. A workload of a fixed size
    runs in the first three rounds only. xtcbench/shapes.py has the method for the shapes.

Memory
    On one thread, --processes tasks each wait on a mailbox or a channel of their own. The figure is
    the growth of the resident set from before the first spawn until 0.1 s after the last one waits,
    per task, so it includes all that the runtime has pooled. Page tables are not in the resident
    set, and are shown beside it. Every task must then answer a message. Hibernation is measured
    with tasks that hibernate at once, and with tasks that all park first; the worse counts.

Idling
    The CPU time of all the threads of a two-loop executor over one second, in which 1,000 processes
    are parked. It includes the one sleep and wake of the process that measures.

To add a workload, list it in xtcbench/catalog.py and add its function to each program's table.
"""

import sys

from xtcbench import cli

if __name__ == "__main__":
    sys.exit(cli.main(sys.argv[1:]))
