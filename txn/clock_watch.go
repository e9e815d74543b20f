package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/topology/plan"
)

const (
	markInterval = 500 * time.Millisecond
	// markTimeout keeps a broker that is down from holding up the marks of the other partitions for long.
	markTimeout = 2 * time.Second
	// noticeablyBehind is further than a healthy clock lags.
	noticeablyBehind = 5 * time.Second
	// roundsBeforeWarning outlasts the failures of a healthy cluster, as when a new partition has no leader yet.
	roundsBeforeWarning = 4
)

// clockWatch finds out how far a stage's clock may go, for all of the stage's tasks in this process.
//
// A home may pass a time once every record from before it has come home. Each round proves that in three
// steps, whose order is the whole point:
//
//  1. It notes the time, and then where each source partition ends.
//  2. It reads the group's offsets. Every task has committed its sources up to some earlier mark, and so
//     has forwarded its strays from before that time.
//  3. It notes where each inbox partition ends. A home that has read that far has those strays.
//
// An earlier stage is followed in the same way, and first. What it has finished takes the place of the time
// in step 1. No step asks another task for its clock: tasks that did would wait for each other for ever.
type clockWatch struct {
	*stage
	chain   []*followed // each after the stages that feed it, so this stage is last
	waivers waivers
}

// followed is a stage as its group's offsets show it.
type followed struct {
	*plan.Stage
	clock.Watch
	finished clock.Bound // every output with an earlier turn has been written
}

func newClockWatch(s *stage, generation int64) *clockWatch {
	w := &clockWatch{stage: s, waivers: waivers{generation: generation}}
	for _, planned := range s.plan.Chain() {
		w.chain = append(w.chain, &followed{Stage: planned})
	}
	return w
}

// watchClock hands the tasks new marks until ctx ends.
func (s *stage) watchClock(ctx context.Context) {
	w := newClockWatch(s, s.agreed.Generation)
	for failedRounds := 0; ctx.Err() == nil; _ = sleep(ctx, markInterval) {
		if !s.rules.KeepsTime() && len(s.growths(s.topics.Load())) == 0 {
			continue
		}
		r, bound := w.survey(ctx)
		for _, t := range s.ownedTasks() {
			if n := r.notices[t.number]; n != nil {
				t.tell(n)
			}
		}
		hold := r.explain(ctx, bound)
		s.hold.Store(&hold)
		if failedRounds++; r.failure == nil || hold.Why == "" {
			failedRounds = 0
		}
		if failedRounds == roundsBeforeWarning && ctx.Err() == nil {
			s.log.Warn("the stage's clock stands still, so its deadlines wait", "error", r.failure)
		}
		s.report(ctx, "ending a stop-waiting", w.waivers.endCaughtUp(ctx, s))
	}
}

// survey makes one round, and returns how far all homes have committed. A failure only leaves some marks
// out, which holds the clock.
func (w *clockWatch) survey(ctx context.Context) (r *round, bound clock.Bound) {
	r = &round{clockWatch: w, began: time.Now().UnixMilli(), notices: map[int32]*notice{}}
	r.leaders, r.failure = describeLeaders(ctx, w.engine.client, w.watchedTopics())
	for _, f := range w.chain {
		for _, topic := range f.InputTopics() {
			if r.leaders.described(topic) {
				f.Identify(topic, r.leaders.ids[topic])
			}
		}
		bound = r.surveyStage(ctx, f)
	}
	return r, bound
}

func (w *clockWatch) watchedTopics() []string {
	topics := []string{w.rules.Journal()}
	for _, f := range w.chain {
		topics = append(topics, f.InputTopics()...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// round is what one round of a clockWatch has learned so far.
type round struct {
	*clockWatch
	began   int64
	leaders leaders
	notices map[int32]*notice // by task
	failure error
}

func (r *round) noticeFor(task int32) *notice {
	if r.notices[task] == nil {
		r.notices[task] = new(notice)
	}
	return r.notices[task]
}

func (r *round) ends(ctx context.Context, topics ...string) map[clock.Partition]int64 {
	ends, err := r.leaders.ends(ctx, r.engine.client, topics, readUncommitted)
	r.failure = cmp.Or(r.failure, err)
	return ends
}

// surveyStage takes one stage through the three steps.
func (r *round) surveyStage(ctx context.Context, f *followed) clock.Bound {
	own, topics := f.Stage == r.plan, f.Sources
	if own {
		topics = append(slices.Clone(topics), r.rules.Journal())
	}
	ends := r.ends(ctx, topics...)
	answered := time.Now().UnixMilli()
	if own {
		r.failure = cmp.Or(r.failure, r.waivers.follow(ctx, r.stage, ends[clock.Partition{Topic: r.rules.Journal()}]))
	}
	r.readCommits(ctx, f)

	sourcesRead := clock.Bound{Time: r.began}
	for _, topic := range f.Sources {
		written := r.writtenTo(f, topic)
		for p := range r.leaders.of(topic) {
			if end, known := ends[p]; known {
				f.Mark(p, written.Time, end)
				if own {
					r.noticeFor(p.Number).add(topic, clock.Mark{Offset: end, Time: r.began, Answered: answered})
				}
			}
			sourcesRead = clock.Earlier(sourcesRead, r.waivers.apply(f.ReadUpTo(p, written, f.Rules.FedBy[topic] == nil), p.String(), written))
		}
		if !r.knowsAllOf(topic) {
			sourcesRead = clock.Earlier(sourcesRead, clock.Bound{Partition: clock.Partition{Topic: topic}})
		}
	}
	return r.surveyInbox(ctx, f, sourcesRead)
}

// knowsAllOf reports that no partition was left out. One broker's metadata may lack what another has told of.
// Nor may the tasks lack one, since they must know of a growth before they merge its records.
func (r *round) knowsAllOf(topic string) bool {
	found, known := len(r.leaders.epochs[topic]), 0
	if ts := r.topics.Load(); ts != nil {
		known = int(ts.byName[topic].partitions)
	}
	merges := known > 0 && r.rules.Order.Sequence == nil && slices.Contains(r.plan.Sources, topic)
	return r.leaders.described(topic) && (found == known || found > known && !merges)
}

func (r *round) surveyInbox(ctx context.Context, f *followed, sourcesRead clock.Bound) clock.Bound {
	inbox, homesRead, owed := f.Rules.Inbox(), sourcesRead, int64(clock.Never)
	ends := r.ends(ctx, inbox)
	tasks := r.leaders.widest(f.Sources)
	for p := range r.leaders.of(inbox) {
		if tasks > 0 && p.Number >= tasks { // left over from a wider source, so nobody will ever read it
			continue
		}
		end, known := ends[p]
		if known {
			f.Mark(p, sourcesRead.Time, end)
		}
		homesRead = clock.Earlier(homesRead, r.waivers.apply(f.ReadUpTo(p, sourcesRead, false), p.String(), sourcesRead))
		owed = min(owed, f.Owes(p))
		switch {
		case f.Stage != r.plan:
		case r.waivers.covers(p.String()):
			r.noticeFor(p.Number).inboxWaived = sourcesRead.Time
		case known:
			r.noticeFor(p.Number).add(inbox, clock.Mark{Offset: end, Time: sourcesRead.Time})
		}
	}
	if f.finished = (clock.Bound{Time: min(homesRead.Time, owed), Stage: f.Name}); !r.leaders.described(inbox) {
		f.finished.Time = 0
	}
	return homesRead
}

// writtenTo returns a time before which a source has all its records.
func (r *round) writtenTo(reader *followed, topic string) clock.Bound {
	now := clock.Bound{Time: r.began}
	written := now
	for _, f := range r.chain {
		if slices.Contains(reader.Rules.FedBy[topic], f.Rules.ID) {
			written = clock.Earlier(written, r.waivers.apply(f.finished, f.Name, now))
		}
	}
	return written
}

func (r *round) readCommits(ctx context.Context, f *followed) {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	committed, err := r.engine.admin.FetchOffsets(ctx, f.Rules.ID)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		r.failure = cmp.Or(r.failure, fmt.Errorf("reading the offsets of the group %s: %w", f.Rules.ID, err))
		return
	}
	committed.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			f.Commit(clock.Partition{Topic: o.Topic, Number: o.Partition}, o.At, clock.ParseProgress(o.Metadata))
		}
	})
	if f.Stage != r.plan {
		return
	}
	for _, t := range r.ownedTasks() {
		for _, topic := range t.inputTopics() {
			if o, has := committed.Lookup(topic, t.number); !has || o.At < 0 {
				r.noticeFor(t.number).offsetsLost = true
			}
		}
	}
}

// Hold says what a stage's clock waits for. It is zero while the clock keeps up.
type Hold struct {
	Input string `json:"waits_for,omitempty"` // TOPIC/PARTITION, or an earlier stage's name
	Why   string `json:"why,omitempty"`
}

func (r *round) explain(ctx context.Context, bound clock.Bound) Hold {
	hold, p := Hold{Input: bound.Input(), Why: "it has unread records"}, bound.Partition
	switch {
	case r.began-bound.Time <= noticeablyBehind.Milliseconds():
		return Hold{}
	case r.failure != nil:
		hold.Why = "a request to Kafka fails, and the instance's log says how" // a status is open to all, and an error may name a login
	case bound.Stage != "":
		hold.Why = "that earlier stage is behind, or stopped"
	default:
		stable, _ := r.leaders.ends(ctx, r.engine.client, []string{p.Topic}, readCommitted)
		if end, known := stable[p]; known && end <= r.chain[len(r.chain)-1].Next(p) {
			hold.Why = "a producer has a transaction open there"
		}
	}
	return hold
}
