// Work that is shaped like an application. xtcbench/shapes.py describes each shape.

package main

import (
	"strconv"
	"strings"
	"time"
)

const (
	shapeOpsUnit  = 10
	stages        = 4
	workers       = 4
	clients       = 64
	shapeCapacity = 128
)

// Each returns the checksum of ops items, with that many steps of work in each piece of an item.
var shapes = map[string]func(ops, steps uint64) uint64{
	"pipeline": leadPipeline,
	"scatter":  leadScatter,
	"fresh":    leadFresh,
	"clients":  leadClients,
}

// workOn returns word, after a chain of arithmetic that the compiler cannot remove.
func workOn(word, steps uint64) uint64 {
	state := uint32(word) | 1
	for step := uint64(0); step < steps; step++ {
		state ^= state << 13
		state ^= state >> 17
		state ^= state << 5
	}
	if state == 0 {
		return word + 1
	}
	return word
}

func takeSum(from <-chan uint64, n uint64) (sum uint64) {
	for i := uint64(0); i < n; i++ {
		sum += <-from
	}
	return sum
}

func startRelay(out chan<- uint64, n, steps uint64) chan uint64 {
	in := make(chan uint64, shapeCapacity)
	go func() {
		for i := uint64(0); i < n; i++ {
			out <- workOn(<-in, steps)
		}
	}()
	return in
}

func leadPipeline(ops, steps uint64) uint64 {
	own := make(chan uint64, shapeCapacity)
	first := own
	for i := 0; i < stages; i++ {
		first = startRelay(first, ops, steps)
	}
	go func() {
		for i := uint64(1); i <= ops; i++ {
			first <- i
		}
	}()
	return takeSum(own, ops)
}

func leadScatter(ops, steps uint64) (sum uint64) {
	own := make(chan uint64, shapeCapacity)
	var ins [workers]chan uint64
	for i := range ins {
		ins[i] = startRelay(own, ops, steps)
	}
	for op := uint64(1); op <= ops; op++ {
		for _, in := range ins {
			in <- op
		}
		sum += takeSum(own, workers) / workers
	}
	return sum
}

func leadFresh(ops, steps uint64) (sum uint64) {
	own := make(chan uint64, shapeCapacity)
	for op := uint64(1); op <= ops; op++ {
		for i := 0; i < workers; i++ {
			go func(op uint64) { own <- workOn(op, steps) }(op)
		}
		sum += takeSum(own, workers) / workers
	}
	return sum
}

func leadClients(ops, steps uint64) uint64 {
	type request struct {
		word  uint64
		reply chan uint64
	}
	requests := make(chan request, shapeCapacity)
	go func() {
		for each := range requests {
			each.reply <- each.word
		}
	}()
	defer close(requests)
	_, sum := timeSums(clients, func(client uint64) (sum uint64) {
		reply := make(chan uint64, 1)
		for i := client + 1; i <= ops; i += clients {
			requests <- request{workOn(i, steps), reply}
			sum += <-reply
		}
		return sum
	})
	return sum
}

// findShape returns the workload that a name such as "pipeline:200" spells, or nil.
func findShape(name string) func(ops uint64) time.Duration {
	name, number, _ := strings.Cut(name, ":")
	lead, found := shapes[name]
	steps, err := strconv.ParseUint(number, 10, 64)
	if !found || err != nil {
		return nil
	}
	return func(ops uint64) time.Duration {
		start := time.Now()
		sum := lead(ops, steps)
		elapsed := time.Since(start)
		expectSum(sum, ops)
		return elapsed
	}
}
