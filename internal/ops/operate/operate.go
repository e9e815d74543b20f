// Package operate answers an operator's questions about a stage, and carries commands to it.
//
// A question goes to the instance that owns the task, at the HTTP address that it advertises in the consumer
// group. If that instance cannot be asked, the task's changelog is read from Kafka instead, and the same code
// answers from it. A command only ever travels through Kafka, so Kafka's ACLs decide who may send one.
//
// Nothing here holds more than a few pages in memory. What must be sorted or remembered goes to a temporary store.
//
// Read operate.go first. A question's way is then survey.go, instances.go, query.go and answer.go. merge.go joins the
// tasks' answers, and views.go has what comes back. A command's way is plan.go, command.go and send.go.
package operate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/link"
)

// Options connect a Stage to its user. Each is optional. The functions are called one at a time.
type Options struct {
	// Token lets instances be asked for keys and records. Without it, those are read from Kafka.
	Token string
	Log   *slog.Logger
	// Notice says why an answer will be slow or incomplete. It gets each text once.
	Notice func(string)
	// Progress says how far a phase of the work has come. The phase has ended when done equals total.
	Progress func(phase string, done, total int64)
	// InstancesOnly forbids reading a changelog. A page of a list then leaves out the tasks that cannot be asked, and
	// any other question fails with ErrNeedsChangelog.
	InstancesOnly bool
}

// These are the phases that Options.Progress is told of.
const (
	readingPhase = "reading state"
	listingPhase = "searching"
	sendingPhase = "sending commands"
	waitingPhase = "waiting for results"
	runningPhase = "waiting for retried records"
	journalPhase = "reading the journal"
	reportPhase  = "collecting results"
)

// Stage is one stage, across all its instances. It is safe for concurrent use.
type Stage struct {
	*reporter
	plan  *plan.Plan
	stage *link.Stage
	http  *instanceClient
	// loading holds a slot for each changelog partition that is being read.
	loading chan struct{}
	// tails lets the status page poll a stage with many stopped tasks.
	tails changelog.Tails
}

// loadSlots is how many changelog partitions are read at once. Each may hold two fetches that have inflated twentyfold.
const loadSlots = 2

// Open connects to the plan's cluster.
func Open(ctx context.Context, p *plan.Plan, stage *plan.Stage, options Options) (*Stage, error) {
	client, err := kafka.Connect(ctx, p.Cluster, producerOptions...)
	if err != nil {
		return nil, err
	}
	return &Stage{
		reporter: &reporter{options: options, noticed: map[string]bool{}},
		plan:     p,
		stage:    link.New(client, p.Cluster, stage, cmp.Or(options.Log, slog.New(slog.DiscardHandler))),
		http:     newInstanceClient(stage.Name, options.Token),
		loading:  make(chan struct{}, loadSlots),
	}, nil
}

var producerOptions = []kgo.Opt{
	kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(50),
	kgo.RecordDeliveryTimeout(30 * time.Second), kgo.AllowIdempotentProduceCancellation(),
}

// Close ends the connections.
func (s *Stage) Close() {
	s.http.client.CloseIdleConnections()
	s.stage.Client.Close()
}

// Name is the stage's name in the topology file.
func (s *Stage) Name() string { return s.stage.Name }

// Identity tells the stage from every other, also from one with the same name on another cluster.
func (s *Stage) Identity() string { return fmt.Sprint(s.stage.Rules.ID, s.plan.Cluster.Brokers) }

// reporter passes notices and progress from many goroutines to the user's functions.
type reporter struct {
	options Options

	mu          sync.Mutex
	noticed     map[string]bool
	done, total int64
}

func (r *reporter) notice(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.options.Notice != nil && !r.noticed[text] {
		r.noticed[text] = true
		r.options.Notice(text)
	}
}

// progress stays silent while a changelog is being read, because that is then what the work waits for.
func (r *reporter) progress(phase string, done, total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.options.Progress != nil && r.total == 0 {
		r.options.Progress(phase, done, total)
	}
}

// addProgress adds to the counts of changelog offsets, so that partitions that are read together show as one piece of work.
func (r *reporter) addProgress(done, total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done, r.total = r.done+done, r.total+total
	if r.options.Progress != nil && r.total > 0 {
		r.options.Progress(readingPhase, r.done, r.total)
	}
	if r.done == r.total {
		r.done, r.total = 0, 0
	}
}

// operator names whoever runs this process, for the audit records.
func operator() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// pause waits between two looks at the cluster. It returns ctx's error if ctx ends first.
func pause(ctx context.Context) error {
	select {
	case <-time.After(200 * time.Millisecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}
