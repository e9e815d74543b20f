package simulation

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// effect is what a trap does.
type effect string

const (
	crashes      effect = "a crash"
	crashesLate  effect = "a crash whose last request arrives late"
	stops        effect = "a clean stop"
	loses        effect = "a lost request or reply"
	delays       effect = "a slow request or reply"
	arrivesLate  effect = "a request that arrives after its retry"
	replays      effect = "a replayed request"
	freezes      effect = "a process cut off past its session"
	isolates     effect = "a zombie that loses only the group"
	crashesOnIO  effect = "a crash inside a disk write"
	fillsTheDisk effect = "a full disk"
)

var effects = []effect{crashes, crashesLate, stops, loses, delays, arrivesLate, replays, freezes, isolates, crashesOnIO, fillsTheDisk}

const (
	sessionTimeout = 8 * time.Second
	// diskWrite stands for a request's kind in a trap that waits for a write to the disk.
	diskWrite = kmsg.Key(-1)
)

var errDiskFull = syscall.ENOSPC

// trap waits for a request of one kind, from any process.
type trap struct {
	kind kmsg.Key
	// spares is the number of requests that pass first.
	spares int
	// afterwards makes the trap strike once the broker has acted.
	afterwards bool
	effect     effect
	duration   time.Duration
	// produces is how many more Produce requests a straggler waits for, unless duration ends first.
	produces int
	end      ending
}

func (w *world) transactionRequests() []kmsg.Key {
	kinds := []kmsg.Key{kmsg.Produce, kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.EndTxn, kmsg.EndTxn}
	if !w.TV2 {
		kinds = append(kinds, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn)
	}
	return kinds
}

// lifeCycleRequests are sent when a process or a task starts or ends.
var lifeCycleRequests = []kmsg.Key{
	kmsg.InitProducerID, kmsg.InitProducerID, kmsg.InitProducerID, kmsg.Fetch, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetFetch,
	kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.FindCoordinator,
	kmsg.ApiVersions, kmsg.Metadata, kmsg.DescribeConfigs, kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteRecords,
}

func newEnding(d dice) ending {
	return ending{
		downtime: pick(d, time.Millisecond, time.Millisecond, 30*time.Millisecond, 30*time.Millisecond, 600*time.Millisecond, 600*time.Millisecond, 11*time.Second),
		survives: pick(d, 0, 50, 100), dice: newDice(d.Uint64(), 0),
		damage: pick(d, unharmed, unharmed, unharmed, unharmed, unharmed, corrupted, corrupted, corrupted, storesWiped, diskReplaced),
	}
}

func (w *world) arm(d dice, kind kmsg.Key, e effect) {
	t := &trap{
		kind: kind, effect: e, spares: d.IntN(3), afterwards: d.percent(50), produces: 1 + d.IntN(4), end: newEnding(d),
		duration: pick(d, 20*time.Millisecond, 400*time.Millisecond, 2*time.Second, 2*time.Second, 11*time.Second),
	}
	switch e {
	case arrivesLate, crashesLate:
		t.afterwards = false
	case replays:
		t.afterwards = true
	case freezes, isolates:
		t.spares, t.duration = 0, d.between(sessionTimeout+time.Second, sessionTimeout+3*time.Second)
	case crashesOnIO, fillsTheDisk:
		t.spares = d.IntN(60)
	}
	w.set(t)
}

func (w *world) set(t *trap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traps = append(w.traps, t)
}

func (p *process) sprungBy(kind kmsg.Key) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traps, func(t *trap) bool { return t.kind == kind })
	if i < 0 || p.alive.Err() != nil {
		return nil
	}
	t := p.traps[i]
	if t.spares--; t.spares >= 0 {
		return nil
	}
	p.traps = slices.Delete(p.traps, i, i+1)
	return t
}

// strike reports whether the exchange goes on.
func (t *trap) strike(l *link, request frame) bool {
	l.log.Info("simulator: "+string(t.effect), "request", t.kind.Name(), "afterwards", t.afterwards, "duration", t.duration)
	l.count(string(t.effect), slices.Contains(l.transactionRequests(), t.kind))
	switch t.effect {
	case crashesLate:
		l.deliverLater(request, t)
		l.crash(t.end)
	case crashes:
		l.crash(t.end)
	case stops:
		l.terminate(t.end)
	case delays:
		time.Sleep(t.duration)
	case arrivesLate, replays:
		l.deliverLater(request, t)
	case freezes, isolates:
		l.freeze(t.duration, t.effect == isolates)
	}
	return t.effect != loses && t.effect != arrivesLate && l.alive.Err() == nil
}

func (p *process) beforeDiskOp(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
		return nil
	}
	t := p.sprungBy(diskWrite)
	if t != nil {
		p.log.Info("simulator: "+string(t.effect), "file", op.Path, "op", op.Kind)
		p.count(string(t.effect), false)
		if t.effect == crashesOnIO {
			p.crash(t.end)
			return nil
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if t != nil {
		p.diskFullUntil = time.Now().Add(min(t.duration, 2*time.Second))
	}
	if time.Now().Before(p.diskFullUntil) && (op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWrite) {
		return fmt.Errorf("writing %s: %w", op.Path, errDiskFull)
	}
	return nil
}

const (
	brokerError = "a broker's error"
	unreadable  = "a partition cannot be read"
)

// answerWithError has the brokers answer one request, or one topic of it, with an error.
func (w *world) answerWithError(d dice) {
	fault := kfake.Fault{Keys: []kmsg.Key{pick(d, kmsg.Produce, kmsg.Produce, kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn)}}
	if fault.Keys[0] == kmsg.Produce {
		// The operator's own writes are spared.
		fault.When = func(r kmsg.Request) bool { return r.(*kmsg.ProduceRequest).TransactionID != nil }
		fault.Topic = pick(d, "all", "all", "even", changelog, inbox, deadLetters)
		fault.Err = pick(d, kerr.CorruptMessage, kerr.TransactionAbortable, kerr.UnknownServerError, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut)
	} else {
		fault.When = func(r kmsg.Request) bool {
			end, ends := r.(*kmsg.EndTxnRequest)
			return !ends || end.TransactionalID != upstreamID
		}
		fault.Err = pick(d, kerr.ConcurrentTransactions, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator, kerr.RequestTimedOut, kerr.UnknownServerError)
	}
	w.log.Info("simulator: armed "+brokerError, "request", fault.Keys[0].Name(), "topic", fault.Topic, "error", fault.Err.Message)
	w.brokerErrors = append(w.brokerErrors, w.cluster.Fault(fault))
}

func (w *world) process(instance int) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.processes[instance]
}

// bounce ends one process, so that tasks move and stores are applied.
func (w *world) bounce(d dice) { w.end(d.IntN(w.Instances), newEnding(d), d.percent(60)) }

func (w *world) end(instance int, end ending, clean bool) {
	switch p := w.process(instance); {
	case p == nil || p.alive.Err() != nil:
	case clean:
		p.log.Info("simulator: " + string(stops))
		w.count(string(stops), false)
		p.terminate(end)
	default:
		p.log.Info("simulator: " + string(crashes))
		w.count(string(crashes), false)
		p.crash(end)
	}
}

// expireOffsets stops every instance and has the group forgotten, as a week's pause would.
func (w *world) expireOffsets(d dice, meanwhile func()) {
	for instance := range w.Instances {
		if p := w.process(instance); p != nil {
			end := newEnding(d)
			end.downtime = time.Second
			p.terminate(end)
		}
	}
	time.Sleep(900 * time.Millisecond)
	meanwhile()
	if deleted, err := w.admin.DeleteGroup(context.Background(), group); err == nil && deleted.Err == nil {
		w.log.Info("simulator: the group's offsets expire")
		w.count("the group's offsets expire", false)
	}
}

func (w *world) moveLeaders(d dice) {
	for _, topic := range []string{"all", changelog, inbox} {
		partitions, to := w.cluster.PartitionInfos(topic), d.Int32N(int32(w.Brokers))
		if len(partitions) > 0 {
			w.must(w.cluster.MoveTopicPartition(topic, 0, to))
		}
	}
	w.cluster.RehashCoordinators()
	w.count("leaders and coordinators move", false)
}

// compact cleans the changelog, unless a transaction is open: kfake would then lose committed values.
func (w *world) compact() {
	if synctest.Wait(); len(w.unstable(changelog, feederGroup+".changelog", booksGroup+".changelog")) == 0 {
		w.log.Info("simulator: the changelog is compacted")
		w.cluster.Compact()
		w.count("the changelog is compacted", false)
	}
}

// makeUnreadable fails every fetch from some partitions, until the fault is removed.
func (w *world) makeUnreadable(topic string, partitions ...int32) *kfake.FaultHandle {
	w.log.Info("simulator: "+unreadable, "topic", topic, "partitions", partitions)
	w.count(unreadable, false)
	return w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Partitions: partitions, Err: kerr.ReplicaNotAvailable, Count: -1})
}
