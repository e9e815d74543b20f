// Command payments is eosproc with one Go handler, which keeps refunds within what an order was charged.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/cli"
	"github.com/eosproc/eosproc/processor"
)

type request struct {
	Kind  string `json:"kind"` // charge or refund
	Cents int64  `json:"cents"`
}

type receipt struct {
	request
	Paid int64 `json:"paid"` // for the whole order, after this request
}

const mostCents = 1_000_000_00

var (
	paid     = processor.NewState[int64]("paid")
	receipts = processor.NewOutput[receipt]("receipts")
	handlers = []processor.Handler{processor.Handle("book", book)}
)

// book takes effect only if the call to the gateway, the step after it, succeeds.
func book(_ context.Context, tx *processor.Tx, in request) error {
	if in.Cents <= 0 || in.Cents > mostCents {
		return processor.Reject(fmt.Errorf("cents is %d, and must be from 1 to %d", in.Cents, mostCents))
	}
	total := paid.Get(tx)
	switch in.Kind {
	case "charge":
		total += in.Cents
	case "refund":
		total -= in.Cents
	default:
		return processor.Reject(fmt.Errorf("kind is %q, and must be charge or refund", in.Kind))
	}
	if total < 0 {
		return processor.Refuse(errors.New("the refund is more than was paid"))
	}
	paid.Set(tx, total)
	receipts.Emit(tx, tx.Key(), receipt{in, total})
	return nil
}

func main() { cli.Main(handlers...) }
