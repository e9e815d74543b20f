package model

import (
	"fmt"
	"slices"
	"time"
)

// TimedKey is one key's inputs to a stage with deadlines, in the order of their arrival.
type TimedKey struct {
	Deadlines
	Name   string
	Inputs []Timed
	// Scattered means that they came by several partitions. No record waits for another partition's, so
	// a backlog may give such a key a kinder result than a live run. It has no last event.
	Scattered bool
	// Doubt is how far the stage may misjudge the time between two arrivals.
	Doubt time.Duration
}

// Check compares what a stage has committed with the live run. atRest says that no more is to come.
func (k TimedKey) Check(got Outcome, atRest bool) (findings []Finding) {
	live := k.Live(k.Inputs)
	for _, problem := range k.problems(got, live.Outcome, atRest) {
		detail := fmt.Sprintf("%s %s\n\tinputs %+v\n\tlive   %+v\n\tgot    %+v", k.Name, problem, k.Inputs, live.Outcome, got)
		findings = append(findings, Finding{Promise: AsLive, Detail: detail})
	}
	return findings
}

func (k TimedKey) problems(got, live Outcome, atRest bool) []string {
	if k.Scattered {
		return k.harshness(got, live, atRest)
	}
	var problems []string
	wanted := live.Outputs
	if !atRest {
		wanted = wanted[:min(len(wanted), len(got.Outputs))]
	}
	if !slices.Equal(got.Outputs, wanted) {
		problems = append(problems, "has other outputs than a live run")
	}
	unexpected := slices.ContainsFunc(got.Late, func(id int) bool { return !slices.Contains(live.Late, id) })
	if unexpected || atRest && !slices.Equal(got.Late, live.Late) {
		problems = append(problems, "has other dead letters than a live run")
	}
	return problems
}

func (k TimedKey) input(id int) Timed {
	return k.Inputs[slices.IndexFunc(k.Inputs, func(in Timed) bool { return in.ID == id })]
}

// harshness lists what no order of reading the partitions can excuse.
func (k TimedKey) harshness(got, live Outcome, atRest bool) (problems []string) {
	var applied []Timed
	for i, out := range got.Outputs {
		in := k.input(out.Input)
		if out.Count != int64(i+1) || k.Rule != Arrival && i > 0 && in.Number <= applied[i-1].Number {
			problems = append(problems, fmt.Sprintf("has input %d out of its turn", in.ID))
		}
		if slices.ContainsFunc(applied, func(o Timed) bool { return o.ID == in.ID || o.Token == in.Token && (o.At-in.At).Abs() < k.Dedupe }) {
			problems = append(problems, fmt.Sprintf("applied input %d, a repeat within the time of dedupe", in.ID))
		}
		applied = append(applied, in)
	}
	for _, id := range got.Late {
		if !slices.ContainsFunc(live.Late, func(late int) bool { return k.input(late).Number == k.input(id).Number }) {
			problems = append(problems, fmt.Sprintf("skipped the number of input %d, which had arrived in time", id))
		}
	}
	for _, in := range k.Inputs {
		if atRest && !slices.Contains(got.Late, in.ID) && !slices.ContainsFunc(applied, func(o Timed) bool { return k.standsFor(o, in) }) {
			problems = append(problems, fmt.Sprintf("dropped input %d for no reason", in.ID))
		}
	}
	return problems
}

// standsFor reports whether an applied input accounts for in: as itself, or as a reason to drop it.
func (k TimedKey) standsFor(applied, in Timed) bool {
	if k.Rule == Latest { // a newer record makes in stale even if it is then dropped as a repeat
		return slices.ContainsFunc(k.Inputs, func(o Timed) bool { return o.Number >= in.Number && o.Token == applied.Token })
	}
	if k.Rule == Sequence { // where a turn may come long after its arrival
		return applied.Number == in.Number || k.Dedupe > 0 && applied.Token == in.Token
	}
	return applied.ID == in.ID || k.Dedupe > 0 && applied.Token == in.Token && (applied.At-in.At).Abs() < k.Dedupe+k.Doubt
}
