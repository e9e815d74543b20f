package txn

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/commit"
	"github.com/eosproc/eosproc/txn/topics"
)

// lessons are what a task keeps from the records that the brokers denied, so that its next session does not send them
// again. Only the task's goroutine uses them. sinks.Lessons says how a denial becomes a dead letter.
//
// A denial means that the topic's settings are hidden from the stage, have just changed, or are not the whole truth.
// So a lesson holds only for as long as they read the same.
type lessons struct {
	byTopic map[string]*lesson
	// batchBytes is the size of the batch that was denied, until the task next commits one. A larger batch could
	// bring new culprits at every try, and never commit.
	batchBytes int
}

// lesson is what is known of one topic.
type lesson struct {
	sinks *sinks.Lessons
	// under is what the topic's settings said, and since is when the last denial came.
	under sinks.Topic
	since time.Time
	// kafkaBatch bounds a Kafka batch of several records, unless it is zero.
	kafkaBatch int
	restamps   bool
}

// ownLessonLife bounds a lesson of one of the stage's own topics, which no operator's retry can put to the test.
const ownLessonLife = 10 * time.Minute

// isOwn reports that the task writes its own formats to a topic, so that a record there has no turn to fail.
func (t *task) isOwn(topic string) bool {
	rules := t.stage.Rules
	return slices.Contains([]string{rules.Changelog(), rules.Inbox(), rules.Journal()}, topic)
}

// lessonOf returns nil unless the topic has a lesson that still holds.
func (t *task) lessonOf(name string, described *topics.Description) *lesson {
	l := t.learned.byTopic[name]
	if l == nil || l.under != described.Topics[name].AsSink() || t.isOwn(name) && time.Since(l.since) > ownLessonLife {
		return nil
	}
	return l
}

// rulesFor returns what the task may write to a topic.
func (t *task) rulesFor(name string, described *topics.Description) sinks.Topic {
	rules, l := described.Topics[name].AsSink(), t.lessonOf(name, described)
	if l != nil && l.restamps {
		rules.Freshness = sinks.Freshness{Before: 1, After: 1}
	}
	if l != nil && t.isOwn(name) && l.sinks.MaxBytes > 0 {
		rules.MaxBytes = l.sinks.MaxBytes
	}
	return rules
}

// recall drops the lessons that hold no more. It returns the limits on Kafka batches of the others.
func (s *session) recall() (kafkaBatches map[string]int) {
	maps.DeleteFunc(s.learned.byTopic, func(name string, _ *lesson) bool { return s.lessonOf(name, s.described) == nil })
	kafkaBatches = map[string]int{}
	for name, l := range s.learned.byTopic {
		kafkaBatches[name] = l.kafkaBatch
	}
	return kafkaBatches
}

// lend returns the topics for a processor, with copies of their lessons. It notes those in s.lent.
func (s *session) lend(outputs map[string]sinks.Topic) map[string]sinks.Topic {
	outputs, s.lent = maps.Clone(outputs), lentLessons{}
	for name, l := range s.learned.byTopic {
		topic := outputs[name]
		topic.Lessons = l.sinks.Clone()
		outputs[name], s.lent[name] = topic, topic.Lessons
	}
	return outputs
}

// lentLessons are those that a processor works with, by topic.
type lentLessons map[string]*sinks.Lessons

// snapshot returns nil if there are none.
func (lent lentLessons) snapshot() (copies lentLessons) {
	if len(lent) > 0 {
		copies = lentLessons{}
	}
	for name, l := range lent {
		copies[name] = l.Clone()
	}
	return copies
}

// committed takes the lessons as they were at the end of a batch that has committed.
func (l *lessons) committed(after lentLessons) {
	for name, left := range after {
		l.byTopic[name].sinks, l.batchBytes = left, 0
	}
}

// learn returns errOutOfDate if the next session can avoid err. It leaves any error alone that blames no record.
func (s *session) learn(err error) error {
	if denial, is := errors.AsType[*commit.Denial](err); is {
		return s.learnDenial(denial)
	}
	if denied, is := errors.AsType[*commit.WriteError](err); is && errors.Is(err, kerr.InvalidTimestamp) {
		return s.learnTimestamp(denied)
	}
	return err
}

func (s *session) lessonFor(topic string) *lesson {
	if s.learned.byTopic == nil {
		s.learned.byTopic = map[string]*lesson{}
	}
	if s.learned.byTopic[topic] == nil {
		s.learned.byTopic[topic] = &lesson{sinks: &sinks.Lessons{}, under: s.described.Topics[topic].AsSink()}
	}
	s.learned.byTopic[topic].since = time.Now()
	return s.learned.byTopic[topic]
}

// learnTimestamp can do nothing for a record that already had the time of its writing, as all but a sink's have.
func (s *session) learnTimestamp(denied *commit.WriteError) error {
	l := s.lessonFor(denied.Topic)
	if l.restamps || s.isOwn(denied.Topic) {
		return fault.Stage.Errorf("%w That is the time of writing: check this machine's clock against the brokers', "+
			"or raise that topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms", denied)
	}
	l.restamps = true
	s.log.Warn("a topic did not accept a timestamp, so the task starts again and gives each output there the time of its writing", "error", denied)
	return errOutOfDate
}

func (s *session) learnDenial(d *commit.Denial) error {
	l := s.lessonFor(d.Topic)
	if s.isOwn(d.Topic) && slices.ContainsFunc(d.Alone, l.cannotAvoid) {
		return fault.Task.Errorf("%w That topic holds the stage's own records, and must accept them: "+
			"raise its max.message.bytes, and turn off any validation of its records on the brokers", d.Alone[0])
	}
	l.take(d)
	s.learned.batchBytes = max(s.inFlight.bytes, 1)
	s.stage.metrics.Denials.Inc()
	s.log.Warn("a topic did not accept a batch, so the task starts again and does without the records that are to blame",
		"records", len(d.Alone), "error", d.WriteError)
	return errOutOfDate
}

// cannotAvoid is for the stage's own topics. A lower limit there makes dead letters of large records and states before
// they are stored. That cannot help if it has been tried, or if it would leave no room for any record.
func (l *lesson) cannotAvoid(culprit *commit.WriteError) bool {
	size := culprit.Records[0].WireSize()
	return !culprit.ForSize() || size < 2*stored.Room || l.sinks.MaxBytes > 0 && size > l.sinks.MaxBytes
}

func (l *lesson) take(d *commit.Denial) {
	if half := max(d.LeastTooLarge/2, 1); d.LeastTooLarge > 0 && (l.kafkaBatch == 0 || half < l.kafkaBatch) {
		l.kafkaBatch = half
	}
	l.sinks.NeedsKey = l.sinks.NeedsKey || d.NeedsKey
	for _, culprit := range d.Alone {
		if out := &culprit.Records[0]; culprit.ForSize() {
			l.sinks.DenySize(out)
		} else {
			l.sinks.Deny(out, fmt.Sprintf("%v %s", culprit.Err, culprit.Message))
		}
	}
}
