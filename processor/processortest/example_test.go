package processortest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/processortest"
)

const bank = `
name: bank
kafka: {brokers: localhost}
stages:
  - name: ledger
    source: {topic: payments}
    state: {balance: 100}
    steps:
      - handler: debit
        else: {topic: declined}
    sinks:
      - {topic: balances, when: false}
    retry: [1m]
`

type Payment struct {
	Cents int64 `json:"cents"`
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A handler with typed input, state and output.
func Example() {
	balance := processor.NewState[int64]("balance")
	balances := processor.NewOutput[int64]("balances")
	debit := processor.Handle("debit", func(_ context.Context, tx *processor.Tx, in Payment) error {
		left := balance.Get(tx) - in.Cents
		if left < 0 {
			return processor.Refuse(errors.New("overdraft"))
		}
		balance.Set(tx, left)
		balances.Emit(tx, tx.Key(), left)
		return nil
	})

	driver, err := processortest.Parse(bank, processortest.Options{Handlers: []processor.Handler{debit}})
	must(err)
	must(driver.SendValues("ann", `{"cents":70}`, `{"cents":50}`, `{"cents":30}`))
	fmt.Println(driver.Values("balances"), driver.Values("declined"))
	// Output: [30 0] [{"cents":50}]
}

// A failed attempt leaves no trace, and its key waits for the clock.
func ExampleDriver_Advance() {
	balance := processor.NewState[int64]("balance")
	debit := processor.Handle("debit", func(_ context.Context, tx *processor.Tx, in Payment) error {
		balance.Set(tx, balance.Get(tx)-in.Cents)
		if tx.Attempt() == 1 {
			return errors.New("the bank is closed")
		}
		return nil
	})

	driver, err := processortest.Parse(bank, processortest.Options{Handlers: []processor.Handler{debit}})
	must(err)
	must(driver.SendValues("ann", `{"cents":70}`))
	for range 2 {
		story := driver.Stage("ledger").Key("ann")
		fmt.Printf("balance %s, wait %s\n", story.State["balance"], story.Wait)
		must(driver.Advance(time.Minute))
	}
	// Output:
	// balance 100, wait retry
	// balance 30, wait none
}
