package edits

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/processor/core"
)

// stepList holds those steps of one version of a topology that own idempotency keys or dedupe ids.
type stepList []core.OwningStep

func (l stepList) named(name string) *core.OwningStep {
	if i := slices.IndexFunc(l, func(s core.OwningStep) bool { return s.Name == name }); i >= 0 {
		return &l[i]
	}
	return nil
}

// SameSteps reports whether two versions of a topology have the same owning steps.
func SameSteps(one, other []core.OwningStep) bool {
	return slices.EqualFunc(one, other, func(a, b core.OwningStep) bool {
		return a.Name == b.Name && a.Kind == b.Kind && a.Detail == b.Detail
	})
}

func (l stepList) count(matches func(core.OwningStep) bool) (n int) {
	for _, s := range l {
		if matches(s) {
			n++
		}
	}
	return n
}

// stepEdit compares a topology's steps with those that the stage ran before. A step has no identity but
// its name, so it is recognized by what it does, and where that leaves a doubt the file must name it.
type stepEdit struct {
	now, last stepList
	// known has every name that was ever used, with the step that last had it.
	known stepList
}

func newStepEdit(versions [][]core.OwningStep, now stepList) *stepEdit {
	e := &stepEdit{now: now, last: versions[len(versions)-1]}
	for _, version := range slices.Backward(versions) {
		for _, step := range version {
			if e.known.named(step.Name) == nil {
				e.known = append(e.known, step)
			}
		}
	}
	return e
}

// checkSteps accepts any version that has run before: during a rollout, instances of two restart.
func checkSteps(versions [][]core.OwningStep, now stepList) error {
	if len(versions) == 0 || slices.ContainsFunc(versions, func(version []core.OwningStep) bool { return SameSteps(version, now) }) {
		return nil
	}
	e := newStepEdit(versions, now)
	for _, check := range []func(core.OwningStep) string{e.moved, e.doubtful} {
		var problems []string
		for _, step := range now {
			if problem := check(step); problem != "" {
				problems = append(problems, fmt.Sprintf("The %s on line %d %s", step.Kind, step.Line, problem))
			}
		}
		if len(problems) > 0 {
			return fault.Stage.Errorf("the steps were edited, and a step's name decides its idempotency keys and dedupe ids, so an effect could be repeated or lost. %s",
				strings.Join(problems, " "))
		}
	}
	return nil
}

// isFree reports that no step claims an earlier one's name in the file, or gives it up on purpose.
func (e *stepEdit) isFree(earlier core.OwningStep) bool {
	return e.now.count(func(s core.OwningStep) bool {
		return s.Replaces == earlier.Name || s.Named && s.Name == earlier.Name
	}) == 0
}

// moved finds a step that does what one of another name did, which that name's present step does not do.
func (e *stepEdit) moved(step core.OwningStep) string {
	own := e.known.named(step.Name)
	if own != nil && step.Named {
		return ""
	}
	for _, trait := range []func(*core.OwningStep) string{
		func(s *core.OwningStep) string { return s.Kind + s.Detail },
		func(s *core.OwningStep) string { return s.Kind + s.Target },
	} {
		if own != nil && trait(own) == trait(&step) {
			return ""
		}
		for _, earlier := range e.known {
			holder := e.now.named(earlier.Name)
			if trait(&earlier) == trait(&step) && e.isFree(earlier) && (holder == nil || trait(holder) != trait(&earlier)) {
				return fmt.Sprintf("was %[1]s and is now %[2]s: add `name: %[1]s` to it, and give any new step a name of its own. "+
					"For new keys on purpose, give it a new name and `replaces: %[1]s`.", earlier.Name, step.Name)
			}
		}
	}
	return ""
}

// doubtful finds a step that may or may not be an earlier one.
func (e *stepEdit) doubtful(step core.OwningStep) string {
	own := e.known.named(step.Name)
	switch {
	case own == nil:
		for _, gone := range e.last {
			if gone.Kind == step.Kind && e.now.named(gone.Name) == nil && e.isFree(gone) {
				return fmt.Sprintf("is new, and %[1]s is gone: if it is that step, give it `name: %[1]s`, and if not, `replaces: %[1]s`.", gone.Name)
			}
		}
	case step.Named:
	case e.last.named(step.Name) == nil && own.Detail != step.Detail:
		return fmt.Sprintf("would take over from %[1]s, which was removed: give it a name of its own, or `name: %[1]s` if it is that step.", step.Name)
	case e.mayHaveShifted(step, *own):
		return fmt.Sprintf("may or may not be the earlier %[1]s: add `name: %[1]s` to the step that is, and give any new step a name of its own.", step.Name)
	}
	return ""
}

// mayHaveShifted reports that steps which count towards an unnamed one's rank have come or gone, and that
// what it does is no proof of its being the step that had that rank.
func (e *stepEdit) mayHaveShifted(step, earlier core.OwningStep) bool {
	ranked := func(s core.OwningStep) bool {
		return s.Kind == step.Kind && (!step.RankedByTarget || s.Target == step.Target)
	}
	if e.now.count(ranked) == e.last.count(ranked) {
		return false
	}
	proves := func(alike func(core.OwningStep) bool) bool {
		return alike(step) && e.now.count(alike) == e.known.count(alike)
	}
	return !proves(func(s core.OwningStep) bool { return s.Detail == earlier.Detail }) &&
		!proves(func(s core.OwningStep) bool { return s.Target == earlier.Target })
}
