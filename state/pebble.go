package state

import (
	"errors"
	"fmt"
	"log/slog"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	pebblebloom "github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// openDisk opens or creates a store's Pebble. The result must be closed even
// if it has failed.
func (d *Dir) openDisk(f folder, log *slog.Logger) (opened *disk) {
	opened = &disk{folder: f, log: log}
	defer opened.survive()
	if opened.check(f.removeLogs()); opened.err() != nil {
		return opened
	}
	options := d.pebbleOptions(opened)
	db, err := pebble.Open(f.file(pebbleFolder), options)
	opened.check(err)
	if err == nil {
		opened.db, opened.table = db, options.MakeWriterOptions(0, db.TableFormat())
	}
	return opened
}

func (d *Dir) pebbleOptions(owner *disk) *pebble.Options {
	o := &pebble.Options{
		FS:                 d.fs,
		Cache:              d.blocks,
		FileCache:          d.files,
		FormatMajorVersion: pebble.FormatTableFormatV6, // part of storeFormat
		Logger:             pebbleLogger{owner},
		EventListener: &pebble.EventListener{
			BackgroundError: owner.check,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { owner.check(info.Details) },
			CompactionEnd:   func(pebble.CompactionInfo) { owner.compacted.Store(true) },
		},
		// Everything arrives as finished tables, so the memtable stays empty.
		DisableWAL:   true,
		MemTableSize: 32 << 10,
		// Each apply spans the whole key range, and a compaction rewrites all
		// that lies below it: let eight gather (Pebble counts each twice).
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 1000,
		LBaseMaxBytes:         64 << 20,
		MaxManifestFileSize:   1 << 20,
	}
	o.TargetFileSizes[0] = 8 << 20
	o.Experimental.ReadSamplingMultiplier = -1
	o.Experimental.CompactionScheduler = scheduler{pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest(), owner}
	for level := range o.Levels {
		o.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
		o.Levels[level].FilterPolicy = pebble.NoFilterPolicy
	}
	// A key that is read is nearly always there, so filters only help to pass
	// over the recent applies.
	o.Levels[0].FilterPolicy = pebblebloom.FilterPolicy(10)
	o.EnsureDefaults()
	return o
}

// scheduler starts compactions when tables arrive or a compaction ends. The
// default one also polls ten times a second, to notice a change of limits that
// never comes here, and it retries a failing compaction without pause.
type scheduler struct {
	pebble.CompactionScheduler
	owner *disk
}

func (s scheduler) Register(goroutines int, db pebble.DBForCompaction) {
	s.CompactionScheduler.Register(goroutines, untilFailure{db, s.owner})
}

// untilFailure allows no compaction once the store has ended.
type untilFailure struct {
	pebble.DBForCompaction
	owner *disk
}

func (u untilFailure) GetAllowedWithoutPermission() int {
	if u.owner.err() != nil {
		return 0
	}
	return 1
}

// pebbleLogger sends Pebble's log to slog. What is fatal to Pebble ends one
// store, not the process.
type pebbleLogger struct{ owner *disk }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.owner.log.Debug("pebble", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.owner.log.Warn("pebble", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			l.owner.check(err)
		}
	}
	l.owner.check(fmt.Errorf("pebble: "+format, args...))
}

// blamesMachine reports whether an error casts no doubt on a store's files,
// so that a rebuild would not cure it.
func blamesMachine(err error) bool {
	for _, errno := range []syscall.Errno{
		syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EMFILE, syscall.ENFILE,
		syscall.ENOMEM, syscall.EACCES, syscall.EPERM, syscall.EROFS,
	} {
		if errors.Is(err, errno) {
			return true
		}
	}
	return false
}
