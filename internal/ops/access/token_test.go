//go:build unix

package access

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var quiet = slog.New(slog.DiscardHandler)

func TestCopiesThatStartTogetherKeepOneToken(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "")
	tokens := make([]string, 16)
	var copies sync.WaitGroup
	for i := range tokens {
		copies.Go(func() { tokens[i] = Keep("shop", quiet) })
	}
	copies.Wait()
	if kept, err := Kept("shop"); err != nil || len(slices.Compact(tokens)) != 1 || kept != tokens[0] {
		t.Errorf("the copies got %q, and a command %q, %v", tokens, kept, err)
	}
	if files, _ := filepath.Glob(home + "/.local/state/eosproc/*"); len(files) != 1 {
		t.Errorf("want one file, got %q", files)
	}
	if Keep("bank", quiet) == tokens[0] {
		t.Error("two topologies share a token")
	}
}

func TestTokenThatOthersCouldKnowIsNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"readable": func(path string) error { return os.Chmod(path, 0o640) },
		"empty":    func(path string) error { return os.Truncate(path, 0) },
		"a link":   func(path string) error { return errors.Join(os.Rename(path, path+"2"), os.Symlink(path+"2", path)) },
	} {
		t.Setenv("XDG_STATE_HOME", t.TempDir())
		first := Keep("shop", quiet)
		path, _ := tokenFile("shop")
		if err := spoil(path); err != nil {
			t.Fatal(err)
		}
		if _, err := Kept("shop"); !errors.Is(err, ErrUntrusted) {
			t.Errorf("%s: a command got %v", name, err)
		}
		if next := Keep("shop", quiet); next == first || next == "" {
			t.Errorf("%s: an instance got %q", name, next)
		}
	}
}

func TestWithNoHomeTheTokenIsSecretAndTheLogSaysWhatToDo(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", "")
	for _, home := range []string{"", os.DevNull} {
		t.Setenv("HOME", home)
		var log strings.Builder
		token := Keep("shop", slog.New(slog.NewTextHandler(&log, nil)))
		if token == "" || token == Keep("shop", quiet) || strings.Contains(log.String(), token) || !strings.Contains(log.String(), TokenVariable) {
			t.Errorf("with HOME=%q, got the token %q and the log %q", home, token, &log)
		}
	}
}
