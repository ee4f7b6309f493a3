// The workloads that mix several costs.

package main

import (
	"log"
	"runtime"
	"sort"
	"sync"
	"syscall"
	"time"
)

const (
	treeFanout   = 10
	pairs        = 64
	crunchers    = 50
	heavyShare   = 39
	stepsPerUnit = 100
	unitsPerTurn = 100
	timerSpacing = 10 * time.Microsecond
	timerShuffle = 7919
)

func sumLeaves(first, count uint64, parent chan<- uint64) {
	if count == 1 {
		parent <- first
		return
	}
	children := count
	if children > treeFanout {
		children = treeFanout
	}
	sums := make(chan uint64, children)
	for i := uint64(0); i < children; i++ {
		from, to := count*i/children, count*(i+1)/children
		go sumLeaves(first+from, to-from, sums)
	}
	var sum uint64
	for i := uint64(0); i < children; i++ {
		sum += <-sums
	}
	parent <- sum
}

func timeTree(ops uint64) time.Duration {
	root := make(chan uint64, 1)
	start := time.Now()
	go sumLeaves(1, ops, root)
	sum := <-root
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

// timeSums runs n goroutines, and adds up what they return.
func timeSums(n uint64, work func(i uint64) uint64) (time.Duration, uint64) {
	sums := make(chan uint64, n)
	start := time.Now()
	for i := uint64(0); i < n; i++ {
		go func(i uint64) { sums <- work(i) }(i)
	}
	var sum uint64
	for i := uint64(0); i < n; i++ {
		sum += <-sums
	}
	return time.Since(start), sum
}

func timePairs(ops uint64) time.Duration {
	elapsed, sum := timeSums(pairs, func(pair uint64) (sum uint64) {
		ping, pong := make(chan uint64), make(chan uint64)
		go func() {
			for word := range ping {
				pong <- word
			}
		}()
		for i := pair + 1; i <= ops; i += pairs {
			ping <- i
			sum += <-pong
		}
		close(ping)
		return sum
	})
	expectSum(sum, ops)
	return elapsed
}

func crunch(units uint64) (done uint64) {
	state := uint32(1)
	for unit := uint64(1); unit <= units; unit++ {
		for step := 0; step < stepsPerUnit; step++ {
			state ^= state << 13
			state ^= state >> 17
			state ^= state << 5
		}
		if state != 0 {
			done++
		}
		if unit%unitsPerTurn == 0 {
			runtime.Gosched()
		}
	}
	return done
}

func timeUneven(ops uint64) time.Duration {
	elapsed, done := timeSums(crunchers, func(i uint64) uint64 {
		if i%2 == 0 {
			return crunch(ops / opsUnit * heavyShare)
		}
		return crunch(ops / opsUnit)
	})
	expect(done, ops)
	return elapsed
}

// The copies are pooled, which is cheaper than leaving them to the collector.
func timeCopies(words int) func(ops uint64) time.Duration {
	return func(ops uint64) time.Duration {
		pool := sync.Pool{New: func() any { buffer := make([]uint64, words); return &buffer }}
		ping, pong := make(chan *[]uint64), make(chan uint64)
		go func() {
			for message := range ping {
				word := (*message)[words-1]
				pool.Put(message)
				pong <- word
			}
		}()
		buffer := make([]uint64, words)
		for i := range buffer {
			buffer[i] = 1
		}
		var sum uint64
		start := time.Now()
		for i := uint64(1); i <= ops; i++ {
			buffer[words-1] = i
			message := pool.Get().(*[]uint64)
			copy(*message, buffer)
			ping <- message
			sum += <-pong
		}
		elapsed := time.Since(start)
		close(ping)
		expectSum(sum, ops)
		return elapsed
	}
}

func timerLateness(ops uint64) time.Duration {
	lateness := make([]time.Duration, ops)
	start := time.Now()
	_, fired := timeSums(ops, func(i uint64) uint64 {
		deadline := start.Add(time.Duration(ops+i*timerShuffle%ops) * timerSpacing)
		time.Sleep(time.Until(deadline))
		lateness[i] = time.Since(deadline)
		return 1
	})
	expect(fired, ops)
	sort.Slice(lateness, func(a, b int) bool { return lateness[a] < lateness[b] })
	return lateness[ops/100*99]
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func trickleCPU(ops uint64) time.Duration {
	words := make(chan uint64, 1)
	before := cpuTime()
	go func() {
		for i := uint64(1); i <= ops; i++ {
			time.Sleep(time.Millisecond)
			words <- i
		}
	}()
	expectSum(takeSum(words, ops), ops)
	return cpuTime() - before
}
