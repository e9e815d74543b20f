package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc"
	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/test/kit/apache"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"eosproc": func() { Main() }, "bank": func() { Main(processor.Handle("debit", debit)) }})
}

// debit is the one handler of the program bank.
func debit(_ context.Context, tx *processor.Tx, in struct{ Cents int }) error {
	if in.Cents < 0 {
		return processor.Reject(errors.New("the amount is negative"))
	}
	spent := processor.NewState[int]("spent")
	spent.Set(tx, spent.Get(tx)+in.Cents)
	return nil
}

// Each script starts with the example as topology.yaml, an embedded broker at $KAFKA_BROKERS, whose
// topic order-events has 3 partitions, and two free addresses, $FREE and $FREE2.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": exitStatusCommand, "unescape": unescapeCommand, "put": putCommand, "await": awaitCommand,
		},
	})
}

func setUp(env *testscript.Env) error {
	broker, err := embedded.Start(embedded.Options{Topics: map[string]int32{"order-events": 3}})
	if err != nil {
		return err
	}
	env.Defer(broker.Close)
	env.Setenv("KAFKA_BROKERS", broker.Addr())
	for _, name := range []string{"FREE", "FREE2"} {
		listener, err := apache.Listen(0)
		if err != nil {
			return err
		}
		defer listener.Close()
		env.Setenv(name, listener.Addr().String())
	}
	return os.WriteFile(filepath.Join(env.WorkDir, "topology.yaml"), eosproc.ExampleTopology, 0o600)
}

// status N ARG... runs eosproc, which must exit with N and end in one line of explanation.
func exitStatusCommand(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("eosproc", args[1:]...)
	if fmt.Sprint(err) != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	lines := strings.Split(strings.TrimSuffix(ts.ReadFile("stderr"), "\n"), "\n")
	if !strings.HasPrefix(lines[len(lines)-1], "eosproc: ") {
		ts.Fatalf("the last line does not explain the failure")
	}
}

func unescape(ts *testscript.TestScript, s string) []byte {
	if s == "(null)" {
		return nil
	}
	b, err := printable.Parse(s)
	ts.Check(err)
	return b
}

// unescape FILE TEXT [N] writes TEXT to FILE, with each * in it made N x's.
func unescapeCommand(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) > 2 {
		n, err := strconv.Atoi(args[2])
		ts.Check(err)
		args[1] = strings.ReplaceAll(args[1], "*", strings.Repeat("x", n))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), unescape(ts, args[1]), 0o600))
}

// put KEY VALUE writes any bytes to the first partition of order-events.
func putCommand(ts *testscript.TestScript, _ bool, args []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv("KAFKA_BROKERS")), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ts.Check(err)
	defer client.Close()
	r := &kgo.Record{Topic: "order-events", Key: unescape(ts, args[0]), Value: unescape(ts, args[1])}
	ts.Check(client.ProduceSync(context.Background(), r).FirstErr())
}

// await URL TEXT waits until URL answers 200 with TEXT in its body.
func awaitCommand(ts *testscript.TestScript, _ bool, args []string) {
	var body []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		response, err := http.Get(args[0])
		if err != nil {
			continue
		}
		body, _ = io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode == http.StatusOK && strings.Contains(string(body), args[1]) {
			return
		}
	}
	ts.Fatalf("%s never said %q; last it said: %s", args[0], args[1], body)
}

func TestLoopbackPort(t *testing.T) {
	for broker, want := range map[string]int{"localhost:9092": 9092, "127.0.0.1:19092": 19092, "localhost": 9092, "kafka.example:9092": 0} {
		if got := loopbackPort([]string{broker}); got != want {
			t.Errorf("%s: %d, want %d", broker, got, want)
		}
	}
}

func TestSecondCopyGivesWayOnTheDefaultAddress(t *testing.T) {
	var log strings.Builder
	a := &app{log: slog.New(slog.NewTextHandler(&log, nil))}
	for range 2 {
		listener, err := (&runFlags{}).listen(a, defaultHTTP)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	if !strings.Contains(log.String(), "WARN") {
		t.Error("no warning")
	}
}
