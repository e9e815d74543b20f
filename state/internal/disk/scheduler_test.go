package disk

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestADatabaseCompactsOnlyWithASharedSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caches := NewCaches(1 << 20)
		defer caches.Close()
		caches.compactions <- struct{}{} // Another database has the only slot.
		d := Open(Folder{FS: vfs.NewMem(), Path: "."}, caches, slog.New(slog.DiscardHandler))
		for i := range byte(20) {
			d.Ingest(func(yield func(key, value []byte) bool) { yield([]byte("k"), []byte{i}) }, []byte{i})
		}
		compactions := func() int64 {
			synctest.Wait()
			return d.db.Metrics().Compact.Count
		}
		if n := compactions(); n != 0 {
			t.Errorf("%d compactions ran with no slot", n)
		}
		<-caches.compactions
		if compactions() == 0 || len(caches.compactions) != 0 || d.Err() != nil {
			t.Errorf("with the slot free, %d compactions ran, %d slots stay taken, and the error is %v", compactions(), len(caches.compactions), d.Err())
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
	})
}
