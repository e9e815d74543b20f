//go:build unix

package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestStartFromAGroupIsRefusedWhileItHasMembers(t *testing.T) {
	for protocol, options := range map[string][]kgo.Opt{
		"classic":  nil,
		"consumer": {kgo.ServerSideBalancer()},
	} {
		t.Run(protocol, func(t *testing.T) {
			if protocol == "consumer" && strings.HasPrefix(os.Getenv("EOSPROC_KAFKA"), "3.") {
				t.Skip("the consumer protocol came with Kafka 4.0")
			}
			s := newScene(t, startingAt("{group: @legacy}"))
			s.create("in", 1)
			s.send("in", event("a", 1))
			legacy := s.newClient(append(options, kgo.ConsumerGroup(s.full("legacy")), kgo.ConsumeTopics(s.full("in")), kgo.DisableAutoCommit())...)
			defer legacy.Close()
			s.must(legacy.CommitRecords(s.ctx, legacy.PollRecords(s.ctx, 1).Records()...))
			listed, err := s.admin.ListGroupsByType(s.ctx, []string{protocol})
			if s.must(err); listed[s.full("legacy")].Group == "" {
				t.Fatalf("the group does not use the %s protocol", protocol)
			}
			s.operate(1, "doctor").says("cannot begin where its source.start says")
			s.launch("a", "run").expectFailure(s.full("legacy"), "members", "stop them first")

			s.must(legacy.LeaveGroupContext(s.ctx))
			s.send("in", event("a", 2))
			s.start("a")
			s.expect("out", event("a", 2))
		})
	}
}

func TestStartFromAShareGroupIsRefused(t *testing.T) {
	if strings.HasPrefix(os.Getenv("EOSPROC_KAFKA"), "3.") {
		t.Skip("share groups came with Kafka 4")
	}
	s := newScene(t, startingAt("{group: @workers}"))
	s.create("in", 1)
	worker := s.newClient(kgo.ShareGroup(s.full("workers")), kgo.ConsumeTopics(s.full("in")))
	defer worker.Close()
	s.eventually(func() error {
		listed, err := s.admin.ListGroupsByType(s.ctx, []string{"share"})
		if err == nil && listed[s.full("workers")].Group == "" {
			err = os.ErrNotExist
		}
		return err
	})
	s.launch("a", "run").expectFailure(s.full("workers"), "share group", "start: latest")
}
