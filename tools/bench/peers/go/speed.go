// The timed workloads.

package main

import (
	"log"
	"runtime"
	"sync"
	"time"
)

const (
	yielders      = 2
	ringSize      = 1000
	senders       = 8
	faninCapacity = 4096
	spawnBatch    = 1000
	lockers       = 64
	holdsPerYield = 16
)

// startShares divides the numbers from 1 to ops among n goroutines.
func startShares(n, ops uint64, work func(first, last uint64)) {
	share := ops / n
	for i := uint64(0); i < n; i++ {
		go work(i*share+1, (i+1)*share)
	}
}

func timeYield(ops uint64) time.Duration {
	sums := make(chan uint64, yielders)
	start := time.Now()
	startShares(yielders, ops, func(first, last uint64) {
		var sum uint64
		for i := first; i <= last; i++ {
			sum += i
			runtime.Gosched()
		}
		sums <- sum
	})
	sum := <-sums + <-sums
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

func timePingpong(ops uint64) time.Duration {
	ping, pong := make(chan uint64), make(chan uint64)
	go func() {
		for i := uint64(0); i < ops; i++ {
			pong <- <-ping
		}
	}()
	var sum uint64
	start := time.Now()
	for i := uint64(1); i <= ops; i++ {
		ping <- i
		sum += <-pong
	}
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

// receiveWithin reuses its timer, which is cheaper than time.After, and arms it only to wait.
func receiveWithin(from <-chan uint64, timer *time.Timer) uint64 {
	select {
	case word := <-from:
		return word
	default:
	}
	timer.Reset(time.Second)
	select {
	case word := <-from:
		return word
	case <-timer.C:
		log.Fatal("a receive timed out")
		return 0
	}
}

func timeTimeout(ops uint64) time.Duration {
	ping, pong := make(chan uint64), make(chan uint64)
	go func() {
		timer := time.NewTimer(time.Second)
		defer timer.Stop()
		for i := uint64(0); i < ops; i++ {
			pong <- receiveWithin(ping, timer)
		}
	}()
	timer := time.NewTimer(time.Second)
	defer timer.Stop()
	var sum uint64
	start := time.Now()
	for i := uint64(1); i <= ops; i++ {
		ping <- i
		sum += receiveWithin(pong, timer)
	}
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

func relay(from <-chan uint64, to chan<- uint64) {
	for token := range from {
		to <- token + 1
	}
	close(to)
}

func timeRing(ops uint64) time.Duration {
	head := make(chan uint64)
	tail := head
	for i := 1; i < ringSize; i++ {
		next := make(chan uint64)
		go relay(tail, next)
		tail = next
	}
	goRound := func(laps uint64) (token uint64) {
		for ; laps > 0; laps-- {
			head <- token + 1
			token = <-tail
		}
		return token
	}
	goRound(1)
	start := time.Now()
	hops := goRound(ops / ringSize)
	elapsed := time.Since(start)
	close(head)
	<-tail
	expect(hops, ops)
	return elapsed
}

func timeFanin(ops uint64) time.Duration {
	packets := make(chan [8]uint64, faninCapacity)
	start := time.Now()
	startShares(senders, ops, func(first, last uint64) {
		for i := first; i <= last; i++ {
			packets <- [8]uint64{7: i}
		}
	})
	var sum uint64
	for i := uint64(0); i < ops; i++ {
		sum += (<-packets)[7]
	}
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

func timeSpawn(ops uint64) time.Duration {
	words := make(chan uint64, spawnBatch)
	var sum uint64
	start := time.Now()
	for done := uint64(0); done < ops; done += spawnBatch {
		for i := uint64(1); i <= spawnBatch; i++ {
			word := done + i
			go func() { words <- word }()
		}
		for i := 0; i < spawnBatch; i++ {
			sum += <-words
		}
	}
	elapsed := time.Since(start)
	expectSum(sum, ops)
	return elapsed
}

func timeMutex(ops uint64) time.Duration {
	var mutex sync.Mutex
	var done sync.WaitGroup
	var guardedSum uint64
	start := time.Now()
	done.Add(lockers)
	for first := uint64(1); first <= lockers; first++ {
		go func(first uint64) {
			defer done.Done()
			for i, holds := first, uint64(1); i <= ops; i, holds = i+lockers, holds+1 {
				mutex.Lock()
				sum := guardedSum
				if holds%holdsPerYield == 0 {
					runtime.Gosched()
				}
				guardedSum = sum + i
				mutex.Unlock()
			}
		}(first)
	}
	done.Wait()
	elapsed := time.Since(start)
	expectSum(guardedSum, ops)
	return elapsed
}
