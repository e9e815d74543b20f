package process

import (
	"bytes"
	"path/filepath"
	"runtime"
	"testing"
)

func TestAPeakIsTheChildsOwn(t *testing.T) {
	const MiB = 1 << 20
	ballast := bytes.Repeat([]byte{1}, 128*MiB)
	// The shell holds 16 MiB and frees it, so that only a peak can show it.
	p := shell(t, Options{LogFile: filepath.Join(t.TempDir(), "log")}, `x=$(yes | head -c 16777216); unset x; echo freed; kill -STOP $$`)
	if peak := p.PeakMemory(); peak < 16*MiB || peak >= 128*MiB {
		t.Errorf("the peak is %d MiB, want at least the child's 16 and less than the parent's 128", peak/MiB)
	}
	runtime.KeepAlive(ballast)
}
