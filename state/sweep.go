package state

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/eosproc/eosproc/state/internal/disk"
)

const (
	storesFolder = "stores"

	// ForEver is the patience with a store that must stay.
	ForEver = time.Duration(math.MaxInt64)
	// preserved takes the place of the time in the unused file of a store that no sweep may remove.
	preserved = "preserved"
)

// Sweep removes each store that has not been open for longer than patience allows. It passes over the stores that are
// open or preserved, and over any folder that holds more than a store does.
//
// The time counts from the first sweep that found the store closed, which notes that in its folder. So it adds up
// over restarts. The files' own times would not do: an idle task writes nothing for an hour.
func (d *Dir) Sweep(patience func(stage string, task int32) time.Duration) error {
	stores := d.root.Sub(storesFolder)
	stages, err := stores.List()
	for _, stage := range stages {
		err = errors.Join(err, d.sweepStage(stores.Sub(stage), func(task int32) time.Duration { return patience(stage, task) }))
	}
	return err
}

func (d *Dir) sweepStage(stage disk.Folder, patience func(task int32) time.Duration) error {
	names, err := stage.List()
	left := len(names)
	for _, name := range names {
		if task, notNumber := strconv.ParseInt(name, 10, 32); notNumber == nil {
			removed, failure := d.sweepStore(stage.Sub(name), patience(int32(task)))
			if err = errors.Join(err, failure); removed {
				left--
			}
		}
	}
	if left == 0 && len(names) > 0 {
		_ = stage.FS.Remove(stage.Path) // This fails if a task has made a store there since.
	}
	return err
}

func (d *Dir) sweepStore(f disk.Folder, patience time.Duration) (removed bool, err error) {
	if patience == ForEver || d.claim(f) != nil {
		return false, nil
	}
	defer d.unclaim(f)
	if isStore, err := f.HoldsOnlyAStore(); !isStore {
		return false, err
	}
	unused, err := d.unusedFor(f)
	if err != nil || unused <= patience {
		return false, err
	}
	if err := f.Remove(); err != nil {
		return false, err
	}
	d.log.Info("removed a store that is no longer used", "folder", f.Path, "unused_for", unused.Round(time.Minute))
	return true, nil
}

// unusedFor starts the count if the folder has none.
func (d *Dir) unusedFor(f disk.Folder) (time.Duration, error) {
	text, err := f.Read(disk.UnusedFile)
	if err != nil || text == preserved {
		return 0, err
	}
	since, err := time.Parse(time.RFC3339, text)
	if err != nil || since.After(d.now()) {
		return 0, f.Write(disk.UnusedFile, d.now().UTC().Format(time.RFC3339))
	}
	return d.now().Sub(since), nil
}

// Preserve keeps sweeps from the store until it is next opened. It is for one that may hold what Kafka has lost.
func (s *Store) Preserve() error { return s.folder.Write(disk.UnusedFile, preserved) }
