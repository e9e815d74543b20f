package state

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"time"
)

// Why a store starts empty.
const (
	reasonMissing = "missing"
	reasonForeign = "foreign"
	reasonCorrupt = "corrupt"
	reasonTooOld  = "too old"
)

// Open opens a task's store; stage must be usable as a file name. A store
// that is missing, corrupt, of another changelog or older than maxAge is
// emptied, and the reason logged. One in a newer format is kept, and refused
// with [ErrNewerFormat].
func (d *Dir) Open(stage string, task int32, id Identity, maxAge time.Duration) (*Store, error) {
	if !filepath.IsLocal(stage) || filepath.Base(stage) != stage || stage == "." {
		return nil, fmt.Errorf("stage name %q cannot name a folder: rename the stage", stage)
	}
	f := folder{d.fs, d.fs.PathJoin(d.path, "stores", stage, strconv.Itoa(int(task)))}
	if err := d.claim(f); err != nil {
		return nil, err
	}
	s := &Store{dir: d, folder: f, cache: newCache(), progress: progress{id: id, asOf: d.now()}}
	s.applyDone.L = &s.mu
	if err := s.load(maxAge, d.log.With("stage", stage, "task", task)); err != nil {
		d.unclaim(f)
		return nil, err
	}
	d.join(s)
	return s, nil
}

// load opens the store's files if they prove themselves, and else empty ones.
func (s *Store) load(maxAge time.Duration, log *slog.Logger) error {
	reason, err := s.folder.inspect()
	if err != nil {
		return fmt.Errorf("store %s: %w", s.folder.path, err)
	}
	details := []any{"folder", s.folder.path}
	if reason == "" {
		s.disk = s.dir.openDisk(s.folder, log)
		if reason = s.resume(maxAge); reason == "" {
			return nil
		}
		err := s.disk.err()
		s.discardDisk()
		if blamesMachine(err) {
			return err
		}
		if err != nil {
			details = append(details, "error", err)
		}
	}
	report := log.Warn
	if reason == reasonMissing {
		report = log.Info
	}
	report("building the store from its changelog", append([]any{"reason", reason}, details...)...)
	s.counts.Rebuilds++
	return s.startEmpty(log)
}

// resume goes on from Pebble's progress, or returns the reason not to.
func (s *Store) resume(maxAge time.Duration) (reason string) {
	if s.Err() != nil {
		return reasonCorrupt
	}
	record := s.disk.progress()
	if record == nil && s.Err() == nil {
		return reasonMissing
	}
	stored, err := decodeProgress(record)
	s.disk.check(err)
	switch {
	case s.Err() != nil:
		return reasonCorrupt
	case stored.id != s.progress.id:
		return reasonForeign
	case s.dir.now().Sub(stored.asOf).Abs() > maxAge:
		return reasonTooOld
	}
	s.progress = stored
	s.filter.blind = true
	return ""
}

func (s *Store) startEmpty(log *slog.Logger) error {
	err := s.folder.remove()
	if err == nil {
		err = s.folder.create()
	}
	if err == nil {
		err = s.folder.write(formatFile, strconv.Itoa(storeFormat))
	}
	if err != nil {
		return fmt.Errorf("store %s: %w; check the disk's space and its permissions", s.folder.path, err)
	}
	s.disk = s.dir.openDisk(s.folder, log)
	if err = s.Err(); err != nil {
		s.discardDisk()
	}
	return err
}

func (s *Store) discardDisk() {
	s.disk.stop(errClosed)
	_ = s.disk.close() // the reason to discard it is the one to report
}

// start sizes the store, and has the filter of a resumed one built.
func (s *Store) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adoptShare()
	if s.filter.blind {
		const typicalEntryBytes = 40
		s.rebuildFilter(int(s.disk.bytes() / typicalEntryBytes))
	}
}
