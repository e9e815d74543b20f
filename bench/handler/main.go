// Command handler is eosproc with two Go handlers: a typed one, for measuring what a handler costs, and
// one that waits, for measuring how busy a task keeps its call slots.
package main

import (
	"context"
	"math"
	"time"

	"github.com/eosproc/eosproc/cli"
	"github.com/eosproc/eosproc/processor"
)

type payment struct {
	Data struct {
		Amount float64 `json:"amount"`
	} `json:"data"`
}

func main() {
	cents := processor.NewState[int64]("cents")
	cli.Main(processor.Handle("credit", func(_ context.Context, tx *processor.Tx, in payment) error {
		cents.Set(tx, cents.Get(tx)+int64(math.Round(100*in.Data.Amount)))
		return nil
	}), processor.Handle("wait", func(context.Context, *processor.Tx, []byte) error {
		time.Sleep(10 * time.Millisecond)
		return nil
	}))
}
