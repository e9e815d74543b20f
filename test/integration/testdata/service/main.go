// Service is a user's own program: eosproc's commands with Go handlers, and `serve ADDRESS`, which embeds
// a stage beside the program's own HTTP server, logger, signals and garbage collector settings.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/eosproc/eosproc"
	"github.com/eosproc/eosproc/cli"
	"github.com/eosproc/eosproc/processor"
)

type event struct {
	Order  string `json:"orderNo"`
	Number int    `json:"sequenceNo"`
}

var seen = processor.NewState[int]("seen")

// count counts its key's events, and then trips over one of them, or waits and ignores its context.
var count = processor.Handle("count", func(_ context.Context, tx *processor.Tx, in event) error {
	seen.Set(tx, seen.Get(tx)+1)
	if in.Order == "fatal" && in.Number == 2 || in.Order == "shaky" && tx.Attempt() == 1 {
		var missing map[string]int
		missing[in.Order]++
	}
	if in.Order == "stuck" {
		fmt.Fprintln(os.Stderr, "stuck until the file unstuck exists")
		for _, err := os.Stat("unstuck"); err != nil; _, err = os.Stat("unstuck") {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
})

func main() {
	if os.Args[1] != "serve" {
		cli.Main(count)
	}
	if err := serve(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(addr string) error {
	const gcPercent, memoryLimit = 77, 5 << 30
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(memoryLimit)
	own := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("logger", "default")
	slog.SetDefault(own)

	engine, err := eosproc.Load("topology.yaml", eosproc.Options{
		Handlers:    []processor.Handler{count},
		Logger:      slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Stages:      []string{"seq"},
		Token:       "the service's token",
		HTTPAddress: addr,
	})
	if err != nil {
		return err
	}
	go func() { panic(http.ListenAndServe(addr, engine.Handler())) }()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
	defer stop()
	if err := engine.Run(ctx); err != nil {
		return err
	}
	if debug.SetGCPercent(gcPercent) != gcPercent || debug.SetMemoryLimit(-1) != memoryLimit || slog.Default() != own {
		return errors.New("the engine changed a setting of the process")
	}
	return nil
}
