package txn

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/commit"
	"github.com/eosproc/eosproc/txn/fatal"
)

func TestResponsesToTheEndOfASession(t *testing.T) {
	for _, c := range []struct {
		err      error
		stopping bool
		want     response
	}{
		{nil, false, startAgain},
		{errOutOfDate, false, startAgain},
		{fmt.Errorf("restoring: %w", changelog.ErrStoreTooOld), false, startAgain},
		{context.Canceled, true, startAgain},
		{context.Canceled, false, backOff},
		{context.DeadlineExceeded, true, backOff},
		{kerr.ProducerFenced, false, backOff},
		{kerr.TopicAuthorizationFailed, false, stopProcess},
		{fatal.Errorf("the changelog is gone"), true, stopProcess},
	} {
		if got := responseTo(c.err, c.stopping); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestATaskLearnsFromWhatTheNextSessionCanAvoid(t *testing.T) {
	var learned lessons
	for _, c := range []struct {
		err     error
		want    response
		lessons lessons
	}{
		{kerr.ProducerFenced, backOff, lessons{}},
		{commit.ErrLargeRecord, startAgain, lessons{largeRecords: true}},
		{kerr.InvalidTimestamp, startAgain, lessons{largeRecords: true, restampAll: true}},
		{kerr.InvalidTimestamp, stopProcess, lessons{largeRecords: true, restampAll: true}},
	} {
		if got := responseTo(learned.learn(c.err, slog.New(slog.DiscardHandler)), false); got != c.want || learned != c.lessons {
			t.Errorf("%+v: got %v and %+v", c, got, learned)
		}
	}
}
