// The memory of goroutines that each wait on a channel of their own.

package main

import (
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"time"
)

const settle = 100 * time.Millisecond

func statusBytes(field string) int64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		log.Fatalf("%s %v", field, err)
	}
	return kib * 1024
}

func measureParked(n uint64) {
	answers := make(chan uint64, 1)
	inboxes := make([]chan uint64, n)
	for i := range inboxes {
		inboxes[i] = answers // The list is resident before the measure starts.
	}
	resident, pageTables := statusBytes("VmRSS:"), statusBytes("VmPTE:")
	var arrivals sync.WaitGroup
	arrivals.Add(len(inboxes))
	for i := range inboxes {
		inbox := make(chan uint64)
		inboxes[i] = inbox
		go func() {
			arrivals.Done()
			answers <- <-inbox
		}()
	}
	arrivals.Wait()
	time.Sleep(settle)
	fmt.Printf("ops=%d resident_bytes=%d page_table_bytes=%d\n",
		n, statusBytes("VmRSS:")-resident, statusBytes("VmPTE:")-pageTables)
	var sum uint64
	for i, inbox := range inboxes {
		inbox <- uint64(i) + 1
		sum += <-answers
	}
	expectSum(sum, n)
}
