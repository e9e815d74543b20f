// Package access decides who may see keys, errors and records over HTTP.
//
// A topology's instances and operators share a token. Commands and instances never send it: they encrypt
// their questions and answers with it (sealed.go). Browsers and scripts send it as a bearer token, or
// else send a pass, which only one process takes and which is worthless once that process ends (guard.go).
// Read token.go first: it finds the token, or makes and stores one.
package access

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// TokenVariable names the environment variable that gives the token.
const TokenVariable = "EOSPROC_HTTP_TOKEN"

// ErrUntrusted is the error for a kept token that is empty, or that another user could have written or read.
var ErrUntrusted = errors.New("is empty, or is not a file that only this user can read and write; delete it, and restart the instances")

// Given returns the token in the environment, if any, without the line end that a secret from a file often has.
func Given(env func(string) (string, bool)) string {
	token, _ := env(TokenVariable)
	return strings.TrimSpace(token)
}

// Keep returns the token that is kept for this user and topology, and makes it if there is none. If none
// can be kept, it logs why and returns one that nobody else knows.
func Keep(topology string, log *slog.Logger) string {
	token, err := Kept(topology)
	if errors.Is(err, fs.ErrNotExist) {
		if err = create(topology); err == nil {
			token, err = Kept(topology)
		}
	}
	if err != nil {
		log.Warn("the HTTP token cannot be stored, so the status page will show no keys, and commands will read them from Kafka; set "+TokenVariable+", or set XDG_STATE_HOME to a folder that this user can write to", "error", err)
		return rand.Text()
	}
	return token
}

// Kept reads the token that Keep made.
func Kept(topology string) (string, error) {
	path, err := tokenFile(topology)
	if err != nil {
		return "", err
	}
	named, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	untrusted := fmt.Errorf("%s %w", path, ErrUntrusted)
	if !named.Mode().IsRegular() || !isPrivate(named) {
		return "", untrusted
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	opened, statErr := file.Stat()
	text, err := io.ReadAll(io.LimitReader(file, 4<<10))
	if err = cmp.Or(statErr, err); err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(text))
	if token == "" || !os.SameFile(named, opened) {
		return "", untrusted
	}
	return token, nil
}

// tokenFile avoids the configuration folder, which people copy into repositories.
func tokenFile(topology string) (string, error) { return UserFile(topology + ".token") }

// UserFile returns the path of a file that eosproc keeps for this user. Its folder may not exist yet.
func UserFile(name string) (string, error) {
	folder := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(folder) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		folder = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(folder, "eosproc", name), nil
}

// create links a finished file into place. Unlike a rename, a link fails if the name is taken, so instances
// that start together all end up with the first one's token.
func create(topology string) error {
	path, err := tokenFile(topology)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = fmt.Fprintln(draft, rand.Text())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
