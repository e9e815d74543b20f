// Command profiled is eosproc that writes a CPU profile of its steady work, for `make pgo`. The profile goes
// to a new file in the folder that PROFILES names.
package main

import (
	"fmt"
	"os"
	"runtime/pprof"
	"time"

	"github.com/eosproc/eosproc/cli"
)

const warmUp, duration = 3 * time.Second, 12 * time.Second

func main() {
	go func() {
		if err := profile(); err != nil {
			fmt.Fprintln(os.Stderr, "profiling:", err)
			os.Exit(1)
		}
	}()
	cli.Main()
}

func profile() error {
	time.Sleep(warmUp)
	file, err := os.CreateTemp(os.Getenv("PROFILES"), "*.prof")
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	time.Sleep(duration)
	pprof.StopCPUProfile()
	return file.Close()
}
