// The Go side of the benchmark: `workloads NAME OPS [THREADS]`. The method is in bench.py.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"
)

const opsUnit = 1000

var timed = map[string]func(ops uint64) time.Duration{
	"yield":    timeYield,
	"pingpong": timePingpong,
	"ring":     timeRing,
	"fanin":    timeFanin,
	"spawn":    timeSpawn,
	"timeout":  timeTimeout,
	"mutex":    timeMutex,
	"tree":     timeTree,
	"pairs":    timePairs,
	"uneven":   timeUneven,
	"4k":       timeCopies(512),
	"64k":      timeCopies(8192),
	"timers":   timerLateness,
	"trickle":  trickleCPU,

	"rendezvous": timePingpong, // its channels are unbuffered
	"mpmc":       timeMpmc,
	"select":     timeSelect,
	"group":      timeGroups(0),
	"forkjoin":   timeGroups(childWork),
}

func expect(got, want uint64) {
	if got != want {
		log.Fatalf("the checksum is %d, not %d", got, want)
	}
}

func expectSum(sum, n uint64) {
	expect(sum, n/2*(n+1))
}

func usage() {
	log.Fatalf("usage: workloads NAME OPS [THREADS], with OPS a multiple of %d", opsUnit)
}

func parseCount(text string) uint64 {
	count, err := strconv.ParseUint(text, 10, 64)
	if err != nil || count == 0 {
		usage()
	}
	return count
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 && len(os.Args) != 4 {
		usage()
	}
	name, ops, threads := os.Args[1], parseCount(os.Args[2]), uint64(1)
	if len(os.Args) == 4 {
		threads = parseCount(os.Args[3])
	}
	runtime.GOMAXPROCS(int(threads))
	workload, unit := timed[name], uint64(opsUnit)
	if shape := findShape(name); shape != nil {
		workload, unit = shape, shapeOpsUnit
	}
	switch {
	case ops%unit != 0:
		usage()
	case workload != nil:
		workload((ops/unit/10 + 1) * unit)
		fmt.Printf("ops=%d elapsed_ns=%d\n", ops, workload(ops).Nanoseconds())
	case name == "parked":
		measureParked(ops)
	default:
		usage()
	}
}
