// Package topology reads a topology file, checks it, and compiles it into a plan.
//
// Each setting is defined once, as a shape: its description, its JSON Schema and the code that reads it.
// docs/topology.md is the reference for the file.
package topology

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/topology/plan"
)

// Options adapt a topology to its surroundings. The zero value suits a plain run.
type Options struct {
	// Env looks up ${VARIABLES}. Nil means os.LookupEnv.
	Env func(string) (string, bool)
	// Handlers are the Go functions that `handler:` steps can name.
	Handlers []processor.Handler
	// Transport carries the requests of `call` steps. Nil means a shared connection pool.
	Transport http.RoundTripper
	// Logger hears when a called service goes down and comes back. Nil means slog.Default().
	Logger *slog.Logger
	// Offline reads no password or TLS file, and lets variables under `kafka:` be unset, so the plan's
	// Cluster is not fit to connect with. If Transport is set too, calls never wait out an outage:
	// every retryable failure spends an attempt.
	Offline bool
}

// Load reads and compiles the topology file at path. Its error is always Problems.
func Load(path string, opts Options) (*plan.Plan, error) {
	source, err := readFile(path)
	if err != nil {
		return nil, Problems{{
			File: path, Message: "cannot read the topology: " + err.Error(), Suggestion: "name a topology file with -f",
		}}
	}
	return Parse(path, source, opts)
}

// Parse compiles a topology. Problems carry name as their file, and relative paths in the topology
// start from name's folder. The error is always Problems, with everything that is wrong.
func Parse(name string, source []byte, opts Options) (*plan.Plan, error) {
	if opts.Env == nil {
		opts.Env = os.LookupEnv
	}
	doc := &document{name: name, kind: topologyFile, env: opts.Env}
	b := newBuilder(filepath.Dir(name), opts)
	if root := doc.parse(source); root != nil {
		b.topology().read(root)
	}
	if len(doc.problems) > 0 {
		return nil, doc.problems.sorted()
	}
	return b.plan, nil
}

// maxFileSize bounds the topology and each file that it names.
const maxFileSize = 1 << 20

var errFileTooLarge = fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)

// readFile's errors leave out the path, which may have come from a variable.
func readFile(path string) (content []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err = io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, errFileTooLarge
	}
	return content, err
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
