// Package fatal tells the errors that need a person from those that a retry may cure.
//
// There are only these two kinds. A fatal error stops the process, since going on would break the
// guarantees or could never work. After any other error a task starts again from its checkpoint.
package fatal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn/limits"
)

type marked struct{ error }

func (e *marked) Unwrap() error { return e.error }

// Errorf returns a fatal error. Its message should end with the next step.
func Errorf(format string, args ...any) error { return &marked{fmt.Errorf(format, args...)} }

// Marked reports whether err comes from Errorf or Explain, and so names its next step.
func Marked(err error) bool {
	_, is := errors.AsType[*marked](err)
	return is
}

// Is reports whether err needs a person, either because it is marked or because of its cause.
func Is(err error) bool { return Marked(Explain(err, "")) }

// Explain marks err and adds the next step, if its cause needs a person. It returns any other error as it is.
// The names of the stage's group, transactional ids and own topics start with stageID.
func Explain(err error, stageID string) error {
	if err == nil || Marked(err) {
		return err
	}
	if _, is := errors.AsType[*kgo.ErrDataLoss](err); is {
		return Errorf("Kafka lost records that it had acknowledged, as an unclean leader election does: %w. "+
			"Set unclean.leader.election.enable=false, then choose where to go on with `eosproc reset`", err)
	}
	if advice := adviceFor(err, stageID); advice != "" {
		return Errorf("%w. %s", err, advice)
	}
	return err
}

func adviceFor(err error, stageID string) string {
	causedBy := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	switch _, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err); {
	case tooLarge:
		return "Move past it with `eosproc reset`, and have the producer send smaller batches"
	case causedBy(kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return "Allow this user to read the sources, to write the sinks, and all operations on the topics, group and transactional ids that start with " + stageID
	case causedBy(kerr.InvalidTransactionTimeout):
		return fmt.Sprintf("Raise the brokers' transaction.max.timeout.ms to %d or more", limits.TransactionTimeout.Milliseconds())
	case causedBy(kerr.InvalidSessionTimeout):
		return fmt.Sprintf("Lower the brokers' group.min.session.timeout.ms to %d or less", limits.SessionTimeout.Milliseconds())
	case causedBy(kerr.InconsistentGroupProtocol):
		return "Another kind of consumer uses the group " + stageID + ": stop it, or rename the stage"
	case causedBy(kerr.InvalidTimestamp):
		return "That is the time of writing: check this machine's clock against the brokers', " +
			"or raise that topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms"
	case causedBy(state.ErrNewerFormat, state.ErrMalformed):
		return "The local store is kept as it is"
	}
	return ""
}
