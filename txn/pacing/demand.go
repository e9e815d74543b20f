package pacing

import (
	"fmt"

	"github.com/eosproc/eosproc/internal/fault"
)

// Demand is what some stages need of a process's memory, at the least.
type Demand struct {
	// Tasks counts all their tasks, because an instance gets them all when the others are down.
	Tasks int
	// Turn is the bytes of the largest turn that their topics' limits allow, and TurnOf says what makes it so large.
	Turn   int
	TurnOf string
}

// LeastMiB returns the least setting that holds the demand. Nothing else limits a stage's settings, since whatever
// there are many of, such as calls, can wait for memory.
func (d Demand) LeastMiB() int { return mibFor(d.Tasks, max(d.Turn, leastUsable)) }

// Explain says what LeastMiB is made of.
func (d Demand) Explain() string {
	rest := fmt.Sprintf("records and state take at least %d MiB", leastUsable/mib)
	if d.Turn > leastUsable {
		rest = fmt.Sprintf("one record may take %d MiB, since %s", inMiB(d.Turn), d.TurnOf)
	}
	return fmt.Sprintf("the program takes %d MiB; each task takes %d KiB, and one instance must be able to run all that the stages have (%d); and %s",
		programBytes/mib, taskBytes/kib, d.Tasks, rest)
}

// Check returns an error if total is less than LeastMiB.
func (d Demand) Check(total int64) error {
	if total >= int64(d.LeastMiB())*mib {
		return nil
	}
	return fault.Process.Errorf("`memory` is %dMiB, which is too little: %s. Set `memory: %dMiB` or more", total/mib, d.Explain(), d.LeastMiB())
}

// Calls returns the size of the pool for calls that each of so many stages has.
func (d Demand) Calls(total int64, stages int) int {
	return usableOf(int(total), d.Tasks) / 100 * callsShare / stages
}

// MiBForCalls returns a setting for which Calls gives so many bytes.
func (d Demand) MiBForCalls(bytes, stages int) int {
	return mibFor(d.Tasks, (bytes*stages/callsShare+1)*100)
}

func inMiB(bytes int) int { return (bytes + mib - 1) / mib }

// mibFor returns the setting that leaves so many usable bytes.
func mibFor(tasks, usable int) int { return inMiB(programBytes + tasks*taskBytes + usable) }

// largestFetchOf is less than the pool for fetches and all that the stores can give up.
func largestFetchOf(usable int) int { return usable / 8 * 3 }

// tooLargeToRead names an eighth more than would just do, since the read may then ask for a little more.
func tooLargeToRead(bytes, total, tasks int) error {
	return fault.Task.Errorf("to read it takes %d MiB at once, and `memory: %dMiB` allows %d MiB. Nothing is lost: set `memory: %dMiB` or more. "+
		"To give up the record instead, move past it with `eosproc reset --keep-state --to TOPIC/PARTITION=OFFSET`, or failing that, past the whole batch",
		inMiB(bytes), total/mib, largestFetchOf(usableOf(total, tasks))/mib, mibFor(tasks, 3*bytes))
}
