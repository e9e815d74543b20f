//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/proxy"
)

// withEndTxn hands the next EndTxn to meddle, and then drops its connection unless meddle passed it.
func (f *fault) withEndTxn(meddle func(context.Context, *proxy.Held) (string, error)) (string, error) {
	end, err := f.catch(is(kmsg.EndTxn))
	if err != nil {
		return "", err
	}
	defer end.Drop()
	ctx, cancel := context.WithTimeout(f.ctx, chanceTime)
	defer cancel()
	fate, err := meddle(ctx, end)
	return fmt.Sprintf("the %v %s", end, fate), missed(err)
}

func dropEndTxn(f *fault) (string, error) {
	return f.withEndTxn(func(context.Context, *proxy.Held) (string, error) { return "never arrived", nil })
}

func dropEndTxnReply(f *fault) (string, error) {
	return f.withEndTxn(func(ctx context.Context, end *proxy.Held) (string, error) {
		answer, err := end.Deliver(ctx)
		if err == nil && answer != proxy.Accepted {
			err = fmt.Errorf("the broker answered %s", answer)
		}
		return "took effect, and its reply was lost", err
	})
}

func lateEndTxn(deliver func(*proxy.Proxy, context.Context, *proxy.Held, kmsg.Key) (string, error)) func(*fault) (string, error) {
	return func(f *fault) (string, error) {
		return f.withEndTxn(func(ctx context.Context, end *proxy.Held) (string, error) {
			at := []kmsg.Key{kmsg.Produce, kmsg.TxnOffsetCommit}[f.random.IntN(2)]
			answer, err := deliver(f.proxy, ctx, end, at)
			if strings.Contains(answer, "COORDINATOR") {
				// The coordinator has moved, so nobody judged the request.
				err = fmt.Errorf("the broker answered %s", answer)
			}
			return fmt.Sprintf("arrived at a later transaction's %s, and got %s", at.Name(), answer), err
		})
	}
}

// timeOutTransaction also keeps everyone from fencing, so that only the coordinator's timer can end
// the transaction.
func timeOutTransaction(f *fault) (string, error) {
	return f.withEndTxn(func(ctx context.Context, end *proxy.Held) (string, error) {
		defer f.proxy.Stall(func(r proxy.Request) bool { return r.Transaction == end.Transaction })()
		var state kadm.DescribedTransaction
		start := time.Now()
		err := f.awaitFor(chanceTime, "the transaction to time out", func(ctx context.Context) error {
			described, err := f.admin.DescribeTransactions(ctx, end.Transaction)
			if state = described[end.Transaction]; err == nil && state.State != "CompleteAbort" {
				err = fmt.Errorf("it is %q", state.State)
			}
			return err
		})
		if err != nil {
			return "", err
		}
		waited := time.Since(start).Round(time.Second)
		if waited < time.Duration(state.TimeoutMillis)*time.Millisecond/2 {
			return "", fmt.Errorf("something else aborted the transaction after %v", waited)
		}
		answer, err := end.Deliver(ctx)
		return fmt.Sprintf("waited %v for the coordinator to abort, and got %s", waited, answer), err
	})
}
