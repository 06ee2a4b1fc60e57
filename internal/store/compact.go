package store

import "fmt"

// Badger's own compactors look for work 40 times a second for as long as the
// store is open. It runs without them, and writes set compaction off instead.
// Both marks count the tables of level 0, each a flushed memtable.
const (
	compactAt = 3 // Flatten leaves fewer alone
	stallAt   = 15
)

// keepCompact is called by a writer before it commits. It starts a compaction
// when one is due. If those fall behind or fail, the writer does the work itself
// and gets its error, where Badger would have it wait for ever.
func (db *DB) keepCompact() error {
	switch tables := db.level0(); {
	case tables >= stallAt:
		return db.compact()
	case tables >= compactAt && db.compactor.TryLock():
		go func() {
			defer db.compactor.Unlock()
			_ = db.flatten() // the next write tries again
		}()
	}
	return nil
}

func (db *DB) level0() int { return db.kv.Levels()[0].NumTables }

// compact waits for the compaction under way, and then merges all levels into one.
func (db *DB) compact() error {
	db.compactor.Lock()
	defer db.compactor.Unlock()
	return db.flatten()
}

func (db *DB) flatten() error {
	if err := checkSpace(db.dir, 0); err != nil {
		return err
	}
	if err := db.kv.Flatten(1); err != nil {
		return fmt.Errorf("compact the store: %w", err)
	}
	return nil
}
