package disk

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const maxOpenTables = 2048

// Caches holds the blocks and open files that the databases of one process share.
type Caches struct {
	blocks *pebble.Cache
	files  *pebble.FileCache
}

// NewCaches returns caches with room for so many bytes of blocks.
func NewCaches(bytes int64) Caches {
	return Caches{pebble.NewCache(bytes), pebble.NewFileCache(2, maxOpenTables)}
}

// Close frees the caches once no database uses them.
func (c Caches) Close() {
	c.blocks.Unref()
	c.files.Unref()
}

func (d *Disk) options(caches Caches) *pebble.Options {
	o := &pebble.Options{
		FS:        d.folder.FS,
		Cache:     caches.blocks,
		FileCache: caches.files,
		// This version is part of the store's format. Raising it needs a new format number.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLogger{d},
		EventListener: &pebble.EventListener{
			BackgroundError: d.Check,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { d.Check(info.Details) },
			CompactionEnd:   func(pebble.CompactionInfo) { d.compacted.Store(true) },
		},
		// Everything arrives as finished tables, so the memtable stays empty. Its size is taken from the block cache.
		DisableWAL:   true,
		MemTableSize: 4 << 10,
		// Each table spans the whole key range, so a compaction rewrites all that lies below it. This
		// lets eight tables gather first, since Pebble counts each twice.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 1000,
		LBaseMaxBytes:         64 << 20,
		MaxManifestFileSize:   1 << 20,
	}
	o.TargetFileSizes[0] = 8 << 20
	o.Experimental.ReadSamplingMultiplier = -1
	o.Experimental.CompactionScheduler = scheduler{pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest(), d}
	for level := range o.Levels {
		o.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
		o.Levels[level].FilterPolicy = pebble.NoFilterPolicy
	}
	// The cache's filter answers for absent keys, so a key that is read is nearly always here. Pebble's
	// filters then only help to pass over the newest tables.
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	o.EnsureDefaults()
	return o
}

// scheduler starts compactions only when a table arrives or a compaction ends. Pebble's default one
// also polls ten times a second, to notice changes of limits that never happen here, and it retries a
// failing compaction without pause.
type scheduler struct {
	pebble.CompactionScheduler
	disk *Disk
}

func (s scheduler) Register(goroutines int, db pebble.DBForCompaction) {
	s.CompactionScheduler.Register(goroutines, untilFailure{db, s.disk})
}

// untilFailure allows no compaction once the store has ended.
type untilFailure struct {
	pebble.DBForCompaction
	disk *Disk
}

func (u untilFailure) GetAllowedWithoutPermission() int {
	if u.disk.Err() != nil {
		return 0
	}
	return 1
}

// pebbleLogger sends Pebble's log to slog. What is fatal to Pebble ends one store, not the process.
type pebbleLogger struct{ disk *Disk }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.disk.log.Debug("pebble", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.disk.log.Warn("pebble", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	// An error among the arguments goes first, as its type may show that the machine is to blame.
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			l.disk.Check(err)
		}
	}
	l.disk.Check(fmt.Errorf("pebble: "+format, args...))
}
