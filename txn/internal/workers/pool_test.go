package workers

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/order"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

func TestAKeyWaitsForAHandlerThatOutlivedItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sleep = 25 * time.Second
		var mu sync.Mutex
		began := map[string]int{}
		handler := func(h *turn.Handle) error {
			tx := (*processor.Tx)(h)
			mu.Lock()
			began[tx.Key()]++
			mu.Unlock()
			if tx.Key() == "slow" {
				time.Sleep(sleep)
			}
			return nil
		}
		runner := turn.NewRunner(turn.Effects{CallsOut: true, Opaque: true}, func(_ context.Context, tx *turn.Tx) error { return tx.RunHandler(handler) })
		rules := &core.Rules{Order: order.Settings{Kind: order.Arrival}, Steps: []core.Step{{Concurrency: 1, Runner: runner}}}
		var left Stragglers
		session := func(keys ...string) *Pool {
			topics := map[string]sinks.Topic{rules.Changelog(): {MaxBytes: 1 << 20}, rules.Inbox(): {MaxBytes: 1 << 20}}
			p := core.New(rules, core.Layout{Homes: 1, Topics: topics}, new(memstore.Store), nil, stored.Totals{})
			for _, key := range keys {
				p.Receive(decode.Plain(&record.Record{Key: []byte(key), Value: []byte("1")}))
			}
			w := NewPool(t.Context(), rules.Steps, &left, slog.New(slog.DiscardHandler))
			w.Submit(p.Jobs()...)
			synctest.Wait()
			return w
		}
		expect := func(want map[string]int) {
			t.Helper()
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			if !maps.Equal(began, want) {
				t.Errorf("the handler began %v times, want %v", began, want)
			}
		}

		session("slow").Abandon()
		session("slow").Abandon()
		session("slow", "other")
		expect(map[string]int{"slow": 1, "other": 1})
		time.Sleep(sleep)
		expect(map[string]int{"slow": 2, "other": 1})
		time.Sleep(2 * sleep)
		expect(map[string]int{"slow": 2, "other": 1})
	})
}
