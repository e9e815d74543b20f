package state

import (
	"fmt"
	"log/slog"
	"maps"
	"time"
)

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

var testIdentity = Identity{Cluster: "cluster", Changelog: [16]byte{1}}

const testMaxAge = 24 * time.Hour

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func mustOpenDir(t tester, opts Options) *Dir {
	t.Helper()
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	d, err := OpenDir("/data", opts)
	must(t, err)
	return d
}

func mustOpen(t tester, d *Dir, task int32) *Store {
	t.Helper()
	s, err := d.Open("stage", task, testIdentity, testMaxAge)
	must(t, err)
	return s
}

func expectScans(t tester, s *Store, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, space := range modelSpaces {
		s.Scan([]byte(space), nil, func(key, value []byte) bool {
			got[string(key)] = string(value)
			return true
		})
	}
	must(t, s.Err())
	if !maps.Equal(got, want) {
		t.Fatalf("scans find %d keys, which differ from the %d expected", len(got), len(want))
	}
}

func expectContents(t tester, s *Store, want map[string]string) {
	t.Helper()
	expectScans(t, s, want)
	for key, value := range want {
		if got := s.Get([]byte(key)); got == nil || string(got) != value {
			t.Fatalf("Get(%.40q) = %.40q, want %.40q (error: %v)", key, got, value, s.Err())
		}
	}
}

func numberedKey(n int) []byte { return fmt.Appendf(nil, "k%08d", n) }

func setRange(s *Store, from, to int, value string) {
	for n := from; n < to; n++ {
		s.Set(numberedKey(n), []byte(value))
	}
}

func numberedRange(from, to int, value string) map[string]string {
	contents := map[string]string{}
	for n := from; n < to; n++ {
		contents[string(numberedKey(n))] = value
	}
	return contents
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
