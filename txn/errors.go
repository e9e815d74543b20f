package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/state"
)

// fatalError stops the process, since going on would break the promise or could never work.
// Every other error of a task leads out and in again.
type fatalError struct{ error }

func (e *fatalError) Unwrap() error { return e.error }

func fatalf(format string, args ...any) error { return &fatalError{fmt.Errorf(format, args...)} }

// classify makes an error fatal, with the next step, if it needs a person.
func classify(err error, prefix string) (_ error, fatal bool) {
	if _, ok := errors.AsType[*fatalError](err); ok {
		return err, true
	}
	if _, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
		return fatalf("Kafka lost records that it had acknowledged, as an unclean leader election does: %w. "+
			"Set unclean.leader.election.enable=false, then choose where to go on with `eosproc reset`", err), true
	}
	if _, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		return fatalf("%w. Move past it with `eosproc reset`, and have the producer send smaller batches", err), true
	}
	for _, known := range []struct {
		causes []error
		advice string
	}{
		{
			[]error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed},
			"Allow this user to read the sources, to write the sinks, and all operations on the topics, group and transactional ids that start with " + prefix,
		},
		{[]error{kerr.InvalidTransactionTimeout}, fmt.Sprintf("Raise the brokers' transaction.max.timeout.ms to %d or more", TransactionTimeout.Milliseconds())},
		{[]error{kerr.InvalidSessionTimeout}, fmt.Sprintf("Lower the brokers' group.min.session.timeout.ms to %d or less", SessionTimeout.Milliseconds())},
		{[]error{kerr.InconsistentGroupProtocol}, "Another kind of consumer uses the group " + prefix + ": stop it, or rename the stage"},
		{[]error{kerr.InvalidTimestamp}, "That is the time of writing: check this machine's clock against the brokers', or raise that topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms"},
		{[]error{state.ErrNewerFormat, state.ErrMalformed}, "The local store is kept as it is"},
	} {
		for _, cause := range known.causes {
			if errors.Is(err, cause) {
				return fatalf("%w. %s", err, known.advice), true
			}
		}
	}
	return err, false
}

func isFenced(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}

// sleep returns ctx's error if ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
