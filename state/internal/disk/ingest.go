package disk

import (
	"context"
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Ingest stores changes and a record of the progress that they make, all or nothing. The changes must
// be sorted by key, and a nil value deletes its key. Pebble gets them as a finished table, because a
// write batch would pass through a memtable first.
func (d *Disk) Ingest(changes iter.Seq2[[]byte, []byte], progress []byte) {
	defer d.survive()
	path := d.folder.File(tableFile)
	err := d.writeTable(path, changes, progress)
	if err == nil && d.Err() == nil {
		err = d.db.Ingest(context.Background(), []string{path})
	}
	d.Check(err)
}

func (d *Disk) writeTable(path string, changes iter.Seq2[[]byte, []byte], progress []byte) error {
	file, err := d.folder.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewRawWriter(objstorageprovider.NewFileWritable(file), d.table)
	var prefixed []byte
	for key, value := range changes {
		prefixed = withPrefix(prefixed, key)
		if err := addChange(table, prefixed, value); err != nil {
			return errors.Join(err, table.Close())
		}
	}
	return errors.Join(addChange(table, progressKey, progress), table.Close())
}

func addChange(table sstable.RawWriter, key, value []byte) error {
	kind := pebble.InternalKeyKindSet
	if value == nil {
		kind = pebble.InternalKeyKindDelete
	}
	return table.Add(pebble.MakeInternalKey(key, 0, kind), value, false)
}
