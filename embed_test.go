package eosproc_test

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc"
	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/topology"
)

func ExampleLoad() {
	engine, err := eosproc.Load("topology.yaml", eosproc.Options{Stages: []string{"sequencer"}})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/eosproc/", http.StripPrefix("/eosproc", engine.Handler()))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := engine.Run(ctx); err != nil {
		log.Print(err)
	}
}

func TestBadTopologyOrStageIsRefused(t *testing.T) {
	_, err := eosproc.Parse([]byte("name: x"), eosproc.Options{})
	if _, ok := errors.AsType[topology.Problems](err); !ok {
		t.Errorf("got %v, want problems", err)
	}
	_, err = eosproc.Load("topology.yaml", eosproc.Options{Stages: []string{"other"}})
	if err == nil || !strings.Contains(err.Error(), "its stages are: sequencer") {
		t.Errorf("got %v, want the names of the stages", err)
	}
}

func TestEngineRunsOnceAndReportsToTheServicesRegistry(t *testing.T) {
	broker, err := embedded.Start(embedded.Options{Topics: map[string]int32{"order-events": 1}})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	engine, err := eosproc.Parse(eosproc.ExampleTopology, eosproc.Options{
		Env:      func(string) (string, bool) { return broker.Addr(), true },
		Logger:   slog.New(slog.DiscardHandler),
		StateDir: t.TempDir(),
	})
	if err != nil || engine.Ready() {
		t.Fatalf("got %v, want an engine that is not ready yet", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(engine.Collector())

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var metrics []string
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for !engine.Ready() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		families, _ := registry.Gather()
		for _, family := range families {
			metrics = append(metrics, family.GetName())
		}
		stop()
	}()
	if err := engine.Run(ctx); err != nil {
		t.Fatal(err)
	}
	<-watched
	if !slices.Contains(metrics, "eosproc_held_records") || !slices.Contains(metrics, "eosproc_commit_seconds") || slices.Contains(metrics, "go_goroutines") {
		t.Errorf("got the metrics %v, want all of the engine's and no others", metrics)
	}
	if engine.Run(ctx) == nil {
		t.Error("the engine ran a second time")
	}
}
