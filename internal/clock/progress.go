package clock

import "fmt"

// Progress is what a task commits beside a group offset, so that others learn it without asking the task.
type Progress struct {
	// ReadUpTo is a time before which the task has read every record of the partition.
	ReadUpTo int64
	// Owes is the earliest time at which a record that the task still holds may have its turn. Zero means none.
	Owes int64
}

// progressFormat is stored, and other releases parse it.
const progressFormat = "eosproc reached=%d owes=%d"

func (p Progress) String() string { return fmt.Sprintf(progressFormat, p.ReadUpTo, p.Owes) }

// ParseProgress reads an offset's metadata. Anything else gives the zero Progress.
func ParseProgress(metadata string) (p Progress) {
	if _, err := fmt.Sscanf(metadata, progressFormat, &p.ReadUpTo, &p.Owes); err != nil {
		return Progress{}
	}
	return p
}
