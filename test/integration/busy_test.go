//go:build unix

package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func firstEvents(prefix string, count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, event(fmt.Sprint(prefix, i), 1))
	}
	return records
}

func TestKeysThatAlwaysFailStopNoOtherAndParkInTheEnd(t *testing.T) {
	s := newScene(t, "")
	s.callService("[10ms]", func(_ context.Context, about subject, _ int) int {
		if strings.HasPrefix(about.Order, "bad") {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	s.create("in", 1)
	addr, good := s.serveHTTP(), firstEvents("good", 100)
	s.send("in", firstEvents("bad", 400)...)
	in := s.start("a")
	s.awaitMetric(addr, "eosproc_held_records", 390)
	in.Kill()
	s.send("in", good...)
	s.start("a")
	s.expect("out", good...)
	s.awaitParked(400)
}

func TestCommandsGetThroughWhenEverySlotHangs(t *testing.T) {
	s := newScene(t, "")
	var hanging atomic.Int64
	s.callService("[]", func(ctx context.Context, about subject, nth int) int {
		if nth > 1 || hanging.Add(1) > 65 {
			return http.StatusOK
		}
		<-ctx.Done()
		return hangUp
	})
	s.create("in", 1)
	addr, hung := s.serveHTTP(), firstEvents("hung", 400)
	s.send("in", hung...)
	in := s.start("a")
	s.awaitMetric(addr, "eosproc_held_records", 256)
	awaitHanging := func(want int64) {
		s.eventually(func() error {
			if got := hanging.Load(); got != want {
				return fmt.Errorf("%d calls have begun to hang, want %d", got, want)
			}
			return nil
		})
	}
	awaitHanging(64)

	s.askInstances("key", "hung0").says("waiting for the service that step call#1 calls")
	s.operate(0, "skip", "--record", s.full("in")+"/0@0", "hung0").says("step call#1 was running for it, and may have acted")
	awaitHanging(65) // The skip has freed a slot.
	s.operate(0, "retry", "--record", s.full("in")+"/0@1", "--timeout", "1m", "hung1")
	s.expect("out", append(hung[65:], hung[1])...)
	in.Kill()
}

func TestOneKeyThatGets401IsToldOfEverywhere(t *testing.T) {
	s := newScene(t, "")
	s.callService("[]", func(context.Context, subject, int) int { return http.StatusUnauthorized })
	s.create("in", 1)
	addr := s.serveHTTP()
	s.send("in", event("a", 1))
	in := s.start("a")
	s.eventually(func() error {
		_, err := metric(addr, `eosproc_trouble_seconds{kind="service-failing",stage="seq",step="call#1"}`)
		if err == nil && !strings.Contains(in.Log(), "the service fails") {
			return fmt.Errorf("the log says nothing of the service")
		}
		return err
	})
	for _, command := range [][]string{{"status"}, {"keys"}, {"key", "a"}} {
		s.askInstances(command...).says("the service of step call#1, which has answered 401")
	}
}
