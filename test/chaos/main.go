//go:build linux

// Command chaos runs eosproc on three Apache Kafka brokers under load, breaks things, and checks the
// committed output. docs/chaos.md is its manual. Read campaign.go first, then faults.go.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/eosproc/eosproc/test/kit/apache"
)

type options struct {
	duration             time.Duration
	events, faults       int
	kinds                []kind
	seed                 uint64
	version, heap        string
	binary, program, dir string
	commitInterval       string
	noMount              bool
	recovery             bool
	trials               int
}

// A result is also written as JSON.
type result interface {
	markdown(io.Writer)
	problems() []string
}

func main() {
	o, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options, err error) {
	flag.DurationVar(&o.duration, "duration", 5*time.Minute, "run for at least this long")
	flag.IntVar(&o.events, "events", 1_000_000, "send at least so many events; with -duration, this sets the rate")
	flag.IntVar(&o.faults, "faults", 2*len(kinds), "land at least so many faults on work in flight")
	only := flag.String("only", "", "use only these kinds of fault, separated by commas")
	flag.Uint64Var(&o.seed, "seed", uint64(time.Now().Unix()), "for the load and the choice of faults")
	flag.StringVar(&o.version, "kafka", apache.DefaultVersion, "the version of Apache Kafka")
	flag.StringVar(&o.heap, "heap", "512m", "of each broker")
	flag.StringVar(&o.binary, "binary", "bin/eosproc", "the plain eosproc, which runs the operator's commands")
	flag.StringVar(&o.program, "program", "bin/eosproc-chaos", "a build of test/chaos/testdata/program, which runs the stage")
	flag.StringVar(&o.dir, "dir", "", "a new folder for data, logs and result.json (default: a temporary one)")
	flag.StringVar(&o.commitInterval, "commit-interval", "250ms", "the stage's commit_interval; -recovery always uses auto")
	flag.BoolVar(&o.noMount, "no-mount", false, "fill disks with a file-size limit, even where a tmpfs can be mounted")
	flag.BoolVar(&o.recovery, "recovery", false, "measure the time until output resumes, instead of a campaign")
	flag.IntVar(&o.trials, "trials", 5, "of each case of -recovery")
	flag.Parse()
	if flag.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	}
	if o.duration <= 0 || o.events <= 0 || o.faults <= 0 || o.trials <= 0 {
		return o, errors.New("-duration, -events, -faults and -trials must be above zero")
	}
	o.kinds, err = kindsNamed(*only)
	return o, err
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if o.dir, err = makeDir(o.dir); err != nil {
		return err
	}
	progress, err := os.Create(filepath.Join(o.dir, "chaos.log"))
	if err != nil {
		return err
	}
	defer progress.Close()
	log.SetOutput(io.MultiWriter(progress, os.Stderr))
	log.Printf("Kafka %s, seed %d, logs in %s", o.version, o.seed, o.dir)

	measure := runCampaign
	if o.recovery {
		measure = runRecovery
	}
	outcome, err := measure(ctx, o)
	if err != nil {
		return fmt.Errorf("%w; the logs are in %s", err, o.dir)
	}
	return publish(outcome, o.dir)
}

func makeDir(dir string) (_ string, err error) {
	if dir == "" {
		return os.MkdirTemp("", "eosproc-chaos-")
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty: give -dir a new folder", dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

// publish prints and saves a result. After a pass it deletes the data, and leaves the logs.
func publish(outcome result, dir string) error {
	encoded, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	outcome.markdown(os.Stdout)
	fmt.Printf("\n```json\n%s\n```\n", encoded)
	if err := os.WriteFile(filepath.Join(dir, "result.json"), append(encoded, '\n'), 0o644); err != nil {
		return err
	}
	for _, problem := range outcome.problems() {
		log.Print("FAILED: ", problem)
	}
	if len(outcome.problems()) > 0 {
		return fmt.Errorf("the run failed; its logs and data are in %s", dir)
	}
	log.Print("passed")
	for id := range brokerCount {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, "kafka", fmt.Sprint("broker-", id), "data")))
	}
	return errors.Join(err, os.Remove(filepath.Join(dir, "eosproc")), os.Remove(filepath.Join(dir, "program")))
}
