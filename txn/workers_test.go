package txn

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
	"github.com/eosproc/eosproc/processor/memstore"
)

func TestAKeyWaitsForAHandlerThatOutlivedItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sleep = 25 * time.Second
		var mu sync.Mutex
		began := map[string]int{}
		rules := &core.Rules{Steps: []core.Step{{Concurrency: 1, Runner: core.NewRunner(core.Effects{CallsOut: true, Opaque: true}, func(_ context.Context, tx *processor.Tx) error {
			mu.Lock()
			began[tx.Key()]++
			mu.Unlock()
			if tx.Key() == "slow" {
				time.Sleep(sleep)
			}
			return nil
		})}}}
		var left stragglers
		session := func(keys ...string) *workers {
			topics := map[string]core.Topic{rules.Changelog(): {MaxBytes: mib}, rules.Inbox(): {MaxBytes: mib}}
			p := core.New(rules, core.Layout{Homes: 1, Topics: topics}, new(memstore.Store), nil, core.Totals{})
			for _, key := range keys {
				p.Receive(&record.Record{Key: []byte(key), Value: []byte("1")})
			}
			w := newWorkers(t.Context(), rules.Steps, &left, slog.New(slog.DiscardHandler))
			w.submit(p.Jobs())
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

		session("slow").abandon()
		session("slow").abandon()
		session("slow", "other")
		expect(map[string]int{"slow": 1, "other": 1})
		time.Sleep(sleep)
		expect(map[string]int{"slow": 2, "other": 1})
		time.Sleep(2 * sleep)
		expect(map[string]int{"slow": 2, "other": 1})
	})
}
