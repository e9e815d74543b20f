package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/orders"
	"github.com/eosproc/eosproc/txn/group"
)

const (
	// steadyRate is the average number of records a second.
	steadyRate = 200
	// steadyTime ends the load, since the embedded broker keeps every record in memory.
	steadyTime = time.Hour
	steadyTick = 100 * time.Millisecond

	gapKey, parkedKey, conflictKey = "order-gap", "order-parked", "order-conflict"
)

// stuckEvents leave three orders waiting, each for a reason of its own.
var stuckEvents = []struct {
	key    string
	number int
	kind   string
}{
	{parkedKey, 1, "ORDER_CREATED"}, {parkedKey, 2, "PAYMENT_OK"}, {parkedKey, 3, "ORDER_SHIPPED"}, {parkedKey, 4, "ORDER_DELIVERED"},
	{gapKey, 1, "ORDER_CREATED"}, {gapKey, 3, "PAYMENT_SUCCESS"}, {gapKey, 4, "ORDER_SHIPPED"},
	{conflictKey, 1, "ORDER_CREATED"}, {conflictKey, 2, "PAYMENT_SUCCESS"}, {conflictKey, 2, "PAYMENT_FAILED"}, {conflictKey, 3, "ORDER_SHIPPED"},
}

func eventJSON(key string, number int, kind string) []byte {
	return fmt.Appendf(nil, `{"orderNo":%q,"eventType":%q,"sequenceNo":%d,"data":{"merchantId":"m-7","amount":100.00}}`, key, kind, number)
}

// stay keeps the worker busy until ctx ends, which is no failure.
func (d *demo) stay(ctx context.Context) error {
	writer, err := d.newWriter(ctx)
	if err != nil {
		return err
	}
	defer func() { _, _ = writer.Close() }() // Write has already reported any failure.
	for _, e := range stuckEvents {
		if err := writer.Write(&record.Record{Key: []byte(e.key), Value: eventJSON(e.key, e.number, e.kind)}); err != nil {
			return err
		}
	}
	fixed := filepath.Join(d.dir, "fixed.json")
	if err := os.WriteFile(fixed, eventJSON(parkedKey, 2, "PAYMENT_SUCCESS"), 0o600); err != nil {
		return fmt.Errorf("write the corrected record: %w", err)
	}
	address, err := d.workerAddress(ctx)
	if err == nil {
		d.invite(address, d.topologyFile(), fixed)
		err = d.sendSteadily(ctx, writer)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// workerAddress asks the group, since the worker takes another port if its own is in use.
func (d *demo) workerAddress(ctx context.Context) (string, error) {
	members, err := group.Members(ctx, d.stage)
	if len(members) == 0 {
		return "", cmp.Or(err, errors.New("the worker has left its group"))
	}
	return members[0].HTTP, nil
}

func (d *demo) sendSteadily(ctx context.Context, writer *kafka.Writer) error {
	generator, err := orders.New(orders.Options{Prefix: "live-", Options: load.Options{
		Events: steadyRate * int64(steadyTime/time.Second), Open: 30, OutOfOrder: 0.1, Duplicated: 0.02,
		Now: func() int64 { return time.Now().UnixMilli() },
	}})
	if err != nil {
		return err
	}
	for ticks, start := time.Tick(steadyTick), time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		// The rate rises and falls, so that the status page's charts are seen to be live.
		swell := 1 + 0.3*math.Sin(time.Since(start).Seconds()/4)
		for range int(swell * steadyRate * steadyTick.Seconds()) {
			e, ok := generator.Next()
			if !ok {
				break
			}
			if err := writer.Write(&record.Record{Key: e.Key, Value: e.Value}); err != nil {
				return err
			}
		}
	}
}

func (n narrator) invite(address, file, fixed string) {
	fmt.Fprintf(n.out, `
The demo stays up until Ctrl-C, with about %[1]d records a second for an hour, and three stuck orders.

  The status page: http://%[2]s/

In another terminal, find them and move them on:

  eosproc keys -f %[3]s
  eosproc retry -f %[3]s --value %[4]s %[5]s
  eosproc skip -f %[3]s %[6]s
  eosproc skip -f %[3]s %[7]s
`, steadyRate, address, printable.ShellWord(file), printable.ShellWord(fixed), parkedKey, gapKey, conflictKey)
}
