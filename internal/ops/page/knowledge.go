package page

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/ops/health"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/trouble"
)

// oldAfter is the age from which figures no longer count as live. It leaves a read the time to give up on an instance.
const oldAfter = 6 * time.Second

// knowledge is what the page knows of one stage. It is a value, whose slices are never changed.
type knowledge struct {
	// status is the last one that could be read, and read is when. The next three fields are derived from it.
	status   operate.Status
	read     time.Time
	sum      health.Sum
	rates    *rates
	findings []finding

	// asked is when the last read began, and unanswered when the first one since status did.
	asked, unanswered time.Time
	// failure is why the last read failed, and troubles are those that it learnt of all the same.
	failure  error
	troubles []operate.Trouble
	// failed is when that read ended.
	failed time.Time
}

// rates are in records a second.
type rates struct {
	Read     float64 `json:"read"`
	Released float64 `json:"released"`
}

// finding adds what only a series of statuses can tell.
type finding struct {
	health.Finding
	// Seen is since when every status has had the finding. It stands in for a Since that nothing records.
	Seen time.Time `json:"seen,omitzero"`
	// Old says that the finding is from figures that are no longer live.
	Old bool `json:"old,omitempty"`
}

// asking notes that a read begins. A failure from before a time when nobody looked says nothing about now.
func (k knowledge) asking(now time.Time) knowledge {
	if k.unanswered.IsZero() || now.Sub(k.asked) > 2*readTimeout {
		k.unanswered, k.failure, k.troubles = now, nil, nil
	}
	k.asked = now
	return k
}

// with takes a new status.
func (k knowledge) with(status operate.Status, cli operate.Invocation, now time.Time) knowledge {
	next := knowledge{status: status, read: now, sum: health.SumOf(status.Tasks, now), asked: k.asked}
	found := health.Judge(status, cli, now)
	if now.Sub(k.read) > 3*oldAfter {
		k.findings = nil
	} else {
		next.rates = ratesBetween(k.status.Tasks, status.Tasks, now.Sub(k.read))
		found = append(found, health.Behind(status.Stage, next.sum, next.rates.Read)...)
	}
	for _, f := range found {
		seen := now
		if at := slices.IndexFunc(k.findings, func(earlier finding) bool { return earlier.ID == f.ID }); at >= 0 {
			seen = k.findings[at].Seen
		}
		next.findings = append(next.findings, finding{Finding: f, Seen: seen})
	}
	return next
}

// ratesBetween compares task by task. Totals move with their task, so only a reset makes one fall.
func ratesBetween(before, after []operate.Task, apart time.Duration) *rates {
	var r rates
	for i := range min(len(before), len(after)) {
		r.Read += float64(max(after[i].Totals.Read-before[i].Totals.Read, 0)) / apart.Seconds()
		r.Released += float64(max(after[i].Totals.Released-before[i].Totals.Released, 0)) / apart.Seconds()
	}
	return &r
}

func (k knowledge) live(now time.Time) bool { return k.failure == nil && now.Sub(k.read) < oldAfter }

// The ids of the findings that say why figures are not live.
const stillReading, kafkaSilent = "reading", "kafka"

// whyOld says why the figures are not live. Instances get only a short time to answer, so a long wait is for Kafka.
func (k knowledge) whyOld(stage string, now time.Time) health.Finding {
	f := health.Finding{Stage: stage, Level: health.Unknown, Since: k.unanswered}
	if k.failure != nil && !isSilence(k.failure) && k.asked.After(k.failed) && now.Sub(k.asked) >= oldAfter {
		k.failure, f.Since = nil, k.asked // Kafka answered with that error, and now does not answer at all.
	}
	if k.failure != nil {
		f.Detail = k.failure.Error()
	}
	switch {
	case k.failure == nil && now.Sub(k.unanswered) < oldAfter/2:
		f.ID, f.Title, f.Since = stillReading, "Reading the status", time.Time{}
	case k.failure == nil || isSilence(k.failure):
		f.ID, f.Title, f.Level = kafkaSilent, "Kafka does not answer", health.Problem
		f.Why = "The instance that serves this page gets no status from Kafka. Check the brokers, and the network between them and this instance."
	default:
		f = health.Unreadable(stage, k.failure)
		f.Since = k.unanswered
	}
	return f
}

func isSilence(err error) bool {
	_, isNetwork := errors.AsType[net.Error](err)
	return isNetwork || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF)
}

// judge returns the findings as they stand now. own are the troubles of this very process, which are known
// even while Kafka cannot say who is in the group.
func (k knowledge) judge(stage string, own []operate.Trouble, now time.Time) (found []finding) {
	live := k.live(now)
	if own = slices.Concat(k.troubles, own); !live {
		found = append(found, finding{Finding: k.whyOld(stage, now)})
		own = slices.DeleteFunc(own, func(t operate.Trouble) bool { return t.Kind == trouble.KafkaSilent && found[0].ID == kafkaSilent })
	}
	for _, f := range health.Troubles(stage, own) {
		if !live || !slices.ContainsFunc(k.findings, func(known finding) bool { return known.ID == f.ID }) {
			found = append(found, finding{Finding: f})
		}
	}
	for _, f := range k.findings {
		if f.Old = !live; !slices.ContainsFunc(found, func(newer finding) bool { return newer.ID == f.ID }) {
			found = append(found, f)
		}
	}
	return found
}
