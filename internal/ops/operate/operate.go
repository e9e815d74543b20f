// Package operate answers an operator's questions about a stage, and carries commands to it.
//
// A question goes to the instance that owns the task, over the HTTP address that it advertises in the
// group. If that instance cannot be asked, the task's changelog is read from Kafka instead, and the same
// code answers from it. Commands only ever travel through Kafka.
package operate

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/link"
)

// Options connect a Stage to its user. All may be left out. The functions are called one at a time.
type Options struct {
	Token string // empty if none is known
	Log   *slog.Logger
	// Notice says, once for each reason, why an answer will be slow.
	Notice func(string)
	// Progress counts changelog offsets. A read has ended when done equals total.
	Progress func(done, total int64)
}

// Stage is one stage, across all its instances. It is safe for concurrent use.
type Stage struct {
	plan    *plan.Plan
	stage   *link.Stage
	options Options
	client  *kgo.Client
	http    *http.Client
	seal    *access.Seal
	loading chan struct{} // a slot for each changelog that is in memory

	mu          sync.Mutex
	noticed     map[string]bool
	done, total int64
}

// loadSlots is how many changelogs are read at once. They share the topology's memory.
const loadSlots = 4

// Open connects to the plan's cluster.
func Open(ctx context.Context, p *plan.Plan, stage *plan.Stage, options Options) (*Stage, error) {
	client, err := kafka.Connect(ctx, p.Cluster, producerOptions...)
	if err != nil {
		return nil, err
	}
	return &Stage{
		stage: link.New(client, p.Cluster, stage, cmp.Or(options.Log, slog.New(slog.DiscardHandler))),
		plan:  p, options: options, client: client, http: newHTTPClient(), seal: access.NewSeal(options.Token),
		loading: make(chan struct{}, loadSlots), noticed: map[string]bool{},
	}, nil
}

var producerOptions = []kgo.Opt{
	kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(50),
	kgo.RecordDeliveryTimeout(30 * time.Second), kgo.AllowIdempotentProduceCancellation(),
}

// Close ends the connections.
func (s *Stage) Close() {
	s.http.CloseIdleConnections()
	s.client.Close()
}

// Name is the stage's name in the topology file.
func (s *Stage) Name() string { return s.stage.Name }

// Members lists the instances in the stage's consumer group.
func (s *Stage) Members(ctx context.Context) ([]group.Member, error) {
	return group.Members(ctx, s.stage)
}

func (s *Stage) notice(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.Notice != nil && !s.noticed[text] {
		s.noticed[text] = true
		s.options.Notice(text)
	}
}

func (s *Stage) progress(done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done, s.total = s.done+done, s.total+total
	if s.options.Progress != nil && s.total > 0 {
		s.options.Progress(s.done, s.total)
	}
	if s.done == s.total {
		s.done, s.total = 0, 0
	}
}

// operator names whoever runs this process, for the audit trail.
func operator() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// pause returns ctx's error if ctx ends first.
func pause(ctx context.Context) error {
	select {
	case <-time.After(200 * time.Millisecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}
