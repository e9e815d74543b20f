package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/printable"
)

// counted writes a number and the words that agree with it, as in "1 key is" and "2,000 keys are".
func counted[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return printable.Thousands(int64(n)) + " " + many
}

// listed names the first few of many, since one cause may trouble 1,000 tasks.
func listed(names []string) string {
	const most = 4
	switch last := len(names) - 1; {
	case last < 1:
		return strings.Join(names, "")
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}

// named writes "stage a" or "stages a and b".
func named(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return noun + " " + listed(names)
}

// Tasks names some tasks.
func Tasks(tasks []int32) string {
	var numbers []string
	for _, task := range tasks {
		numbers = append(numbers, fmt.Sprint(task))
	}
	return named("task", numbers)
}

// place collects where something is wrong.
type place struct {
	tasks     []int32
	instances []string
}

// add takes a negative task for none, and an empty instance likewise.
func (p *place) add(task int32, instance string) {
	if at, found := slices.BinarySearch(p.tasks, task); task >= 0 && !found {
		p.tasks = slices.Insert(p.tasks, at, task)
	}
	if at, found := slices.BinarySearch(p.instances, instance); instance != "" && !found {
		p.instances = slices.Insert(p.instances, at, instance)
	}
}

func (p *place) String() string {
	switch {
	case len(p.tasks) == 0:
		return listed(p.instances)
	case len(p.instances) == 0:
		return Tasks(p.tasks)
	}
	return Tasks(p.tasks) + " on " + listed(p.instances)
}
