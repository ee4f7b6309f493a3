// The workloads of channels, select and groups.

package main

import (
	"context"
	"log"
	"sync"
	"time"
)

const (
	sides        = 4
	mpmcCapacity = 128
	children     = 4
	childWork    = 15 * time.Microsecond
)

func sendShare(to chan<- uint64, index, ops uint64) {
	share := ops / sides
	for i := index*share + 1; i <= (index+1)*share; i++ {
		to <- i
	}
}

func timeMpmc(ops uint64) time.Duration {
	words, sums := make(chan uint64, mpmcCapacity), make(chan uint64, sides)
	start := time.Now()
	for i := uint64(0); i < sides; i++ {
		go sendShare(words, i, ops)
	}
	startShares(sides, ops, func(first, last uint64) {
		var sum uint64
		for i := first; i <= last; i++ {
			sum += <-words
		}
		sums <- sum
	})
	sum := <-sums + <-sums + <-sums + <-sums
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

// timeSelect resets one timer, which is faster than time.After.
func timeSelect(ops uint64) time.Duration {
	var from [sides]chan uint64
	var sum uint64
	start := time.Now()
	for i := range from {
		from[i] = make(chan uint64, 1)
		go sendShare(from[i], uint64(i), ops)
	}
	timer := time.NewTimer(time.Second)
	for i := uint64(0); i < ops; i++ {
		var word uint64
		timer.Reset(time.Second)
		select {
		case word = <-from[0]:
		case word = <-from[1]:
		case word = <-from[2]:
		case word = <-from[3]:
		case <-timer.C:
			log.Fatal("a select timed out")
		}
		sum += word
	}
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

func runChild(ctx context.Context, number *uint64, work time.Duration, group *sync.WaitGroup) {
	if work != 0 {
		for start := time.Now(); time.Since(start) < work; {
		}
	}
	if ctx.Err() == nil {
		*number++
	}
	group.Done()
}

func timeGroups(work time.Duration) func(ops uint64) time.Duration {
	return func(ops uint64) time.Duration {
		var sum uint64
		start := time.Now()
		for i := uint64(0); i < ops; i++ {
			var numbers [children]uint64
			var group sync.WaitGroup
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			group.Add(children)
			for j := range numbers {
				numbers[j] = i*children + uint64(j)
				go runChild(ctx, &numbers[j], work, &group)
			}
			group.Wait()
			cancel()
			for _, number := range numbers {
				sum += number
			}
		}
		elapsed := time.Since(start)
		expectSum(sum, ops*children)
		return elapsed
	}
}
