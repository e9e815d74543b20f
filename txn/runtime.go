package txn

import (
	"os"
	"runtime/debug"
)

// TuneRuntime fits the garbage collector to a budget for the whole process. GOGC and GOMEMLIMIT win
// where they are set. A service that embeds a stage keeps its own settings by not calling it.
func TuneRuntime(memory int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const outsideHeap = 32 << 20 // Most of this is the binary.
		debug.SetMemoryLimit((memory - outsideHeap) / 100 * 95)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
