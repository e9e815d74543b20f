// Command handler is eosproc with one typed Go handler, for measuring what a handler costs.
package main

import (
	"context"
	"math"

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
	}))
}
