package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/test/kit/load"
)

var testLoad = Load{Events: 2000, Partitions: 3, Keys: 50, Size: 240, Disorder: 0.1, Duplicates: 0.02}

// testInput starts a broker that holds testLoad, and that must hold nothing else when the test ends.
func testInput(t *testing.T) (*Harness, *Input) {
	t.Helper()
	broker, err := embedded.Start(embedded.Options{Topics: map[string]int32{"users-own": 1}})
	must(t, err)
	t.Cleanup(broker.Close)
	h, err := Connect(t.Context(), connection.Cluster{Brokers: []string{broker.Addr()}})
	must(t, err)
	input, err := h.Preload(t.Context(), testLoad, false)
	must(t, err)
	t.Cleanup(func() {
		defer h.Close()
		must(t, h.Remove(t.Context(), input))
		if topics, err := h.topics(context.Background()); err != nil || !slices.Equal(topics, []string{"users-own"}) {
			t.Errorf("the cluster is left with %q, %v", topics, err)
		}
	})
	return h, input
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rightOutput is testLoad's events, order by order.
func rightOutput(t *testing.T) (events []load.Record) {
	generator, err := testLoad.generator()
	must(t, err)
	for event, more := generator.Next(); more; event, more = generator.Next() {
		if !event.Duplicate {
			events = append(events, event)
		}
	}
	slices.SortFunc(events, func(a, b load.Record) int {
		return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(a.Number, b.Number))
	})
	return events
}

// commit writes events in transactions of 100, the first of which is aborted once before it commits.
func commit(t *testing.T, h *Harness, topic string, events []load.Record) {
	client, err := kgo.NewClient(h.clientOptions(kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic))...)
	must(t, err)
	defer client.Close()
	for i, batch := range append([][]load.Record{events[:100]}, slices.Collect(slices.Chunk(events, 100))...) {
		must(t, client.BeginTransaction())
		for _, event := range batch {
			client.Produce(t.Context(), &kgo.Record{Key: event.Key, Value: event.Value}, nil)
		}
		must(t, client.Flush(t.Context()))
		must(t, client.EndTransaction(t.Context(), i > 0))
	}
}

// scripted is a system that calls act as it starts, and then runs command.
func scripted(act func(topic string), command ...string) System {
	return func(_ context.Context, site Site) (Job, error) {
		sink := Sequenced(site.Name + ".out")
		return Job{Sinks: []Sink{sink}, Command: func(string) *exec.Cmd {
			act(sink.Topic)
			return exec.Command(command[0], command[1:]...)
		}}, nil
	}
}

func TestMarkersAndAbortedRecordsAreNotCounted(t *testing.T) {
	h, input := testInput(t)
	events := rightOutput(t)
	result, err := h.Throughput(t.Context(), scripted(func(topic string) { commit(t, h, topic, events) }, "sleep", "600"), input, Timing{})
	must(t, err)
	if result.Records != int64(len(events)) || !result.Unsteady {
		t.Errorf("got %+v, want %d records and no steady part", result, len(events))
	}
	if got, want := int(result.Transactions*result.Seconds+0.5), (len(events)+99)/100; got != want {
		t.Errorf("counted %d transactions, want %d", got, want)
	}
}

func TestWrongOutputHasNoSpeed(t *testing.T) {
	for fault, spoil := range map[string]func([]load.Record) []load.Record{
		"1 lost":         func(e []load.Record) []load.Record { e[1] = e[0]; return e },
		"1 doubled":      func(e []load.Record) []load.Record { return append(e, e[0]) },
		"1 out of order": func(e []load.Record) []load.Record { e[0], e[1] = e[1], e[0]; return e },
		"1 altered":      func(e []load.Record) []load.Record { e[0].Value = append(e[0].Value, ' '); return e },
	} {
		t.Run(fault, func(t *testing.T) {
			h, input := testInput(t)
			system := scripted(func(topic string) { commit(t, h, topic, spoil(rightOutput(t))) }, "sleep", "600")
			result, err := h.Throughput(t.Context(), system, input, Timing{})
			if !errors.Is(err, errWrongOutput) || !strings.Contains(err.Error(), " "+fault) || result.Rate != 0 {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
}

func TestAShortenedRunMustLeaveAPrefix(t *testing.T) {
	h, input := testInput(t)
	events := rightOutput(t)
	verdict := func(sink Sink, whole bool, events []load.Record) error {
		check := h.newSinkCheck(sink, input)
		for i, event := range events {
			check.add(&kgo.Record{Offset: int64(i), Key: event.Key, Value: event.Value})
		}
		return check.verdict(whole)
	}
	for _, sink := range []Sink{Sequenced("out"), {Ordered: true, Complete: true}} {
		must(t, verdict(sink, false, events[:500]))
		if verdict(sink, false, events[1:500]) == nil || verdict(sink, true, events[:500]) == nil {
			t.Errorf("%+v: a gap in a prefix, or a prefix for the whole, passed", sink)
		}
	}
	must(t, verdict(Sink{Ordered: true}, true, events[1:500]))
	if verdict(Sink{Copy: true}, false, events[:500]) == nil {
		t.Error("sorted events passed for a copy")
	}
}

func TestASystemThatDiesIsExplained(t *testing.T) {
	h, input := testInput(t)
	_, err := h.Throughput(t.Context(), scripted(func(string) {}, "sh", "-c", "echo no such store; exit 3"), input, Timing{})
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "no such store") {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedRunCleansUp(t *testing.T) {
	h, input := testInput(t)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := h.Throughput(ctx, scripted(func(string) { interrupt() }, "sleep", "600"), input, Timing{})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
