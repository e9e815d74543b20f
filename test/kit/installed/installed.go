// Package installed finds the programs, other than Go, that some tests need.
package installed

import (
	"os"
	"os/exec"
)

// Test is the part of *testing.T that Program needs. The kit ships in the binary, so it does not import testing.
type Test interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Program returns the path of the first of names that is on PATH. If none is, the test is skipped, or
// fails where EOSPROC_NEED_TOOLS is set, as under `make test-deploy`.
func Program(t Test, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("EOSPROC_NEED_TOOLS") != "" {
		t.Fatalf("%s is not on PATH; install it", names[0])
	}
	t.Skipf("%s is not on PATH", names[0])
	return ""
}
