//go:build unix

package integration

import (
	"bytes"
	"errors"
	"hash/crc32"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/topic"
)

func TestSourceGrowsMidRun(t *testing.T) {
	s := newScene(t, orders)
	s.create("in", 3)
	events, kills := disordered(scaled(4000, 100_000)), scaled(2, 20)
	st := s.newStorm(3, events, kills+1)
	st.kills(kills / 2)
	st.round(func() { s.grow("in", 8) })
	s.awaitNoLag("seq", "in") // The new partitions are found with no restart.
	st.kills(kills / 2)
	s.awaitNoLag("seq", "in")
	s.checkOrders(events)
}

func TestKeylessEventsFromKcat(t *testing.T) {
	needApache(t)
	if _, err := exec.LookPath("kcat"); err != nil && os.Getenv("CI") == "" {
		t.Skip("kcat is not installed")
	}
	s := newScene(t, orders)
	s.create("in", 6)
	events, kills := disordered(scaled(4000, 100_000)), scaled(2, 20)
	st := s.newStorm(3, events, kills)
	st.deliver = func(burst []load.Record) {
		var lines bytes.Buffer
		for _, e := range burst {
			lines.Write(append(e.Value, '\n'))
		}
		kcat := exec.CommandContext(s.ctx, "kcat", "-P", "-b", strings.Join(brokers, ","), "-t", s.full("in"),
			"-X", "sticky.partitioning.linger.ms=0")
		kcat.Stdin = &lines
		if out, err := kcat.CombinedOutput(); err != nil {
			s.failIfAborted()
			t.Fatalf("kcat: %v\n%s", err, out)
		}
	}
	st.kills(kills)
	s.awaitNoLag("seq", "in")
	s.checkOrders(events)
}

func TestScatteredEventsMeetAgain(t *testing.T) {
	const partitions = 4
	for name, deliver := range map[string]func(*scene, []load.Record){
		"no key": func(s *scene, burst []load.Record) {
			records := recordsOf(burst)
			for i, r := range records {
				r.Key, r.Partition = nil, int32((i+burst[i].Number)%partitions)
			}
			s.sendAsIs("in", records...)
		},
		"CRC32": func(s *scene, burst []load.Record) {
			records := recordsOf(burst)
			for _, r := range records {
				r.Partition = int32(crc32.ChecksumIEEE(r.Key) % partitions)
			}
			s.sendAsIs("in", records...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, orders)
			s.create("in", partitions)
			events := disordered(2000)
			st := s.newStorm(2, events, 2)
			st.deliver = func(burst []load.Record) { deliver(s, burst) }
			st.kills(2)
			s.awaitNoLag("seq", "in")
			s.checkOrders(events)
		})
	}
}

func TestSeveralSourceTopics(t *testing.T) {
	s := newScene(t, strings.Replace(orders, "topic: @in", "topics: [@in, @wider, @narrower]", 1))
	s.create("in", 3)
	s.create("wider", 5)
	s.create("narrower", 1)
	topics := []string{"in", "wider", "narrower"}
	events := disordered(2000)
	st := s.newStorm(2, events, 1)
	st.deliver = func(burst []load.Record) {
		byTopic := map[string][]load.Record{}
		for _, e := range burst {
			topic := topics[e.Number%len(topics)]
			byTopic[topic] = append(byTopic[topic], e)
		}
		for topic, events := range byTopic {
			s.sendEvents(topic, events)
		}
	}
	st.kills(1)
	s.awaitNoLag("seq", topics...)
	s.checkOrders(events)
}

func TestAnInboxWiderThanTheSourcesLeavesTasksToSpare(t *testing.T) {
	s := newScene(t, strings.Replace(orders, "topic: @in", "topics: [@in, @other]", 1))
	s.create("in", 2)
	s.create("other", 1)
	s.create("seq.inbox", 4, "retention.ms=-1", "max.message.bytes=16777216")
	addr := s.serveHTTP()
	s.start("a")
	s.eventually(func() error { return answers(addr, "/readyz", http.StatusOK) })
	s.grow("other", 4)
	events := inOrder(200)
	s.sendEvents("other", events)
	s.awaitNoLag("seq", "other")
	s.checkOrders(events)
}

// sendAcrossGrowth leaves each order's first events on 3 partitions, and its last on 8.
func (s *scene) sendAcrossGrowth(events []load.Record) {
	s.Helper()
	var early, late []load.Record
	for _, e := range events {
		if e.Number < eventsPerOrder-1 {
			early = append(early, e)
		} else {
			late = append(late, e)
		}
	}
	s.sendEvents("in", early)
	s.grow("in", 8)
	s.sendEvents("in", late)
}

func TestArrivalOrderSurvivesGrowthBehindABacklog(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 3)
	s.start("a").awaitTasks(3).stop()
	events := inOrder(scaled(20_000, 100_000))
	s.sendAcrossGrowth(events)
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.check("out", unchanged, events)
}

func TestArrivalOrderSurvivesGrowthBeforeTheFirstStart(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 3)
	events := inOrder(scaled(5000, 100_000))
	s.sendAcrossGrowth(events)
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.check("out", unchanged, events)
}

// growThrough sends each order's next events after each growth. These counts move keys both ways.
func (s *scene) growThrough(events []load.Record, counts ...int) {
	s.Helper()
	for era := 0; era <= len(counts); era++ {
		var now []load.Record
		for _, e := range events {
			if min((e.Number-1)/2, len(counts)) == era {
				now = append(now, e)
			}
		}
		if s.sendEvents("in", now); era < len(counts) {
			s.grow("in", counts[era])
		}
	}
}

func TestArrivalOrderSurvivesSeveralGrowths(t *testing.T) {
	for name, ranBefore := range map[string]bool{"while stopped": true, "before the first start": false} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, relay)
			if s.create("in", 2); ranBefore {
				s.start("a").awaitTasks(2).stop()
			}
			events := inOrder(scaled(2000, 100_000))
			s.growThrough(events, 3, 4, 7)
			s.start("a")
			s.start("b")
			s.checkOn("out", map[bool]int{true: 2, false: 7}[ranBefore], unchanged, events)
		})
	}
}

func TestArrivalOrderSurvivesGrowthsInQuickSuccession(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 2)
	s.start("a").awaitTasks(2)
	events := inOrder(200)
	s.growThrough(events, 3, 4)
	s.checkOn("out", 2, unchanged, events)
}

func TestArrivalOrderSurvivesASecondGrowthBehindABacklog(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 2)
	a := s.start("a").awaitTasks(2)
	s.grow("in", 3)
	a.awaitTasks(3)
	// An open transaction keeps the stage from reading the new partition.
	blocker := s.newClient(kgo.TransactionalID(s.full("blocker")), kgo.TransactionTimeout(5*time.Minute))
	defer blocker.Close()
	s.must(blocker.BeginTransaction())
	s.must(s.sendWith(blocker, "in", &kgo.Record{Partition: 2, Value: []byte("aborted")}))
	events := inOrder(200)
	s.growThrough(events, 5)
	s.eventually(func() error {
		committed, err := s.admin.FetchOffsets(s.ctx, s.full("seq"))
		if newest, _ := committed.Lookup(s.full("in"), 4); err == nil && newest.At <= 0 {
			err = errors.New("the newest partition has not been read")
		}
		return err
	})
	s.must(blocker.EndTransaction(s.ctx, kgo.TryAbort))
	s.checkOn("out", 2, unchanged, events)
}

func TestOneMisplacedRecordLeavesAHomeForEachPartition(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 6)
	events := inOrder(900)
	first := slices.IndexFunc(events, func(e load.Record) bool { return !slices.Contains([]int32{0, 1}, topic.PartitionOf(e.Key, 6)) })
	s.sendAsIs("in", recordsOf(events[first:first+1])...)
	s.sendEvents("in", slices.Delete(slices.Clone(events), first, first+1))
	s.start("a")
	s.check("out", unchanged, events)
	s.operate(0, "status", "--json").says(`"homes":6`)
}
