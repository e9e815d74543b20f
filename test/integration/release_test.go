//go:build unix

package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// releaseCommit is the release that wrote format 1.
const releaseCommit = "017d6a8136aca25187425353c46c166209761a8b"

var errNoHistory = errors.New("needs the commit " + releaseCommit + ": git fetch --unshallow")

// buildRelease builds the release from the git history, unless the user's cache folder has it.
var buildRelease = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program := filepath.Join(cache, "eosproc", "release-"+releaseCommit)
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	if exec.Command("git", "cat-file", "-e", releaseCommit).Run() != nil {
		return "", errNoHistory
	}
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(filepath.Dir(program), "source-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(source) }()
	for _, args := range [][]string{
		{"git", "-C", "../..", "archive", "-o", filepath.Join(source, "source.tar"), releaseCommit},
		{"tar", "-C", source, "-xf", filepath.Join(source, "source.tar")},
		{"go", "-C", source, "build", "-pgo=off", "-buildvcs=false", "-o", "eosproc", "./cmd/eosproc"},
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("building the release: %w\n%s", err, out)
		}
	}
	return program, os.Rename(filepath.Join(source, "eosproc"), program)
})

// newReleaseScene returns a scene whose instances run the release, until upgrade is called.
func newReleaseScene(t *testing.T, stages string) *scene {
	needApache(t)
	program, err := buildRelease()
	if errors.Is(err, errNoHistory) && os.Getenv("EOSPROC_NEED_TOOLS") == "" {
		t.Skip(err)
	}
	s := newScene(t, stages)
	s.must(err)
	s.program = program
	return s
}

// upgrade makes the instances that start from now on run this version.
func (s *scene) upgrade() { s.program = "" }

// operateRelease is operate with the release.
func (s *scene) operateRelease(status int, args ...string) reply {
	s.Helper()
	program, err := buildRelease()
	s.must(err)
	return s.runAsOperator(status, exec.CommandContext(s.ctx, program, args...))
}
