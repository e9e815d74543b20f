package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/txn/internal/wait"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/link"
)

func transactionalID(stage *link.Stage, task int32) string {
	return fmt.Sprintf("%s.%d", stage.Rules.ID, task)
}

// Fence ends a task's open transaction and its owner's right to commit, without becoming its owner.
func Fence(ctx context.Context, stage *link.Stage, task int32) error {
	id := transactionalID(stage, task)
	err := wait.WhileRetriable(ctx, func() error {
		_, _, err := takeEpoch(ctx, stage.Client, id)
		return err
	})
	if err != nil {
		return fault.Explain(fmt.Errorf("fencing %s: %w", id, err), stage.Rules.ID)
	}
	return nil
}

// takeEpoch aborts the open transaction of a transactional id, and takes the right to commit from whoever had it.
func takeEpoch(ctx context.Context, coordinator kmsg.Requestor, id string) (producerID int64, epoch int16, err error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, int32(limits.TransactionTimeout.Milliseconds())
	response, err := request.RequestWith(ctx, coordinator)
	if err != nil {
		return 0, 0, err
	}
	return response.ProducerID, response.ProducerEpoch, kerr.ErrorForCode(response.ErrorCode)
}

// IsFenced reports that err means that another owner, or a timeout, has ended a producer's right to commit.
func IsFenced(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}

// SpeaksTV2 reports whether the cluster uses the transaction protocol of KIP-890. TV1 is the one before it.
func SpeaksTV2(ctx context.Context, client *kgo.Client) (bool, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "eosproc", "1"
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return false, fmt.Errorf("asking for the transaction protocol: %w", err)
	}
	return slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	}), nil
}
