package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var (
	workerSeeds = flag.String("worker.seeds", "", "the runs of TestWorker, as PLAY:SEED, with commas between them")
	workerUntil = flag.String("worker.until", "", "go on past failures that do not contain this text")
)

// TestWorker runs seeds in a process that the other tests build and start. It needs the build tag
// synctests, without which a goroutine that waits for one of franz-go's locks stops the fake clock.
func TestWorker(t *testing.T) {
	if *workerSeeds == "" {
		t.Skip("started by TestSeeds and TestControls")
	}
	var current atomic.Uint64
	go watch(&current)
	// One bubble serves all seeds, as libraries pool objects with channels that belong to the first.
	synctest.Test(t, func(t *testing.T) {
		sum, records := tally{}, 0
		for text := range strings.SplitSeq(*workerSeeds, ",") {
			play, number, _ := strings.Cut(text, ":")
			seed, err := strconv.ParseUint(number, 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			current.Add(1)
			fmt.Println(startedPrefix + text)
			// Every seed starts on a whole minute of the fake clock.
			time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
			w := plays[play](seed)
			if report := strings.Join(w.failures, "\n"); report != "" && strings.Contains(report, *workerUntil) {
				fmt.Printf("%s\n%+v\n%s\n", w.logText.String(), w.scenario, report)
				os.Exit(1) // A failed run may leave goroutines, for which the bubble would wait.
			}
			records += int(w.sent.Load())
			for name, n := range w.tally {
				sum.add(name, n.struck, n.inFlight)
			}
		}
		sum.add(inputRecords, records, records)
		for _, name := range slices.Sorted(maps.Keys(sum)) {
			fmt.Printf(tallyFormat+"\n", name, sum[name].struck, sum[name].inFlight)
		}
		time.Sleep(time.Hour) // Whatever is still running after this has leaked, and fails the test.
	})
}

// watch runs on the real clock, and ends a seed that spins or is stuck on a lock.
func watch(current *atomic.Uint64) {
	debug.SetTraceback("all")
	for last := current.Load(); ; last = current.Load() {
		if time.Sleep(*stuckAfter); current.Load() == last {
			panic("the seed makes no progress")
		}
	}
}
