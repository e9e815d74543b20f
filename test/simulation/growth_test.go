package simulation

import (
	"context"
	"time"

	"github.com/eosproc/eosproc/test/simulation/model"
)

func (w *world) growTo(partitions int32) {
	_, err := w.admin.UpdatePartitions(context.Background(), int(partitions), model.Source)
	w.must(err)
	w.log.Info("simulator: the source grows", "to", partitions)
	w.count("the source grows", false)
}

// grow takes the source through some of its partition counts, with orders for each.
func (r *shopRun) grow() {
	d, growths := r.dice, len(r.counts)-1
	switch {
	case growths == 0:
		return
	case r.GrowsUnseen:
		defer r.keepDown(d, r.stageInstances()...)()
	default:
		growths = 1 + d.IntN(growths)
		if !r.growthIsFresh && len(r.counts) < len(r.Counts) {
			time.Sleep(3 * time.Second) // The clock catches up after the pause.
		}
		// This makes newer records arrive at their homes before older ones.
		if d.percent(70) {
			defer r.makeUnreadable(model.Source, d.Int32N(r.counts[0]), d.Int32N(r.counts[0]+1)).Remove()
		}
	}
	r.orderForEachKey()
	for range growths {
		r.counts = r.counts[1:]
		r.growTo(r.counts[0])
		r.orderForEachKey()
		if !r.growthIsFresh && !r.GrowsUnseen {
			r.awaitNotice()
		}
		time.Sleep(pick(d, 0, 300*time.Millisecond, 1500*time.Millisecond, 4*time.Second))
	}
}

// awaitNotice gives the homes the time to see a growth, which faults can put off. A home that expects none
// takes a record from its key's usual partition at once, so it would miss a key that left and came back.
func (r *shopRun) awaitNotice() {
	r.calm()
	time.Sleep(3 * sessionTimeout)
	r.growthIsFresh = true
}

// outlastGrowth keeps the stage down until it no longer expects producers to use an old partition count.
func (r *shopRun) outlastGrowth() {
	if r.growthIsFresh && len(r.counts) > 1 && !r.KeepsBooks {
		defer r.keepDown(r.dice, r.stageInstances()...)()
		time.Sleep(16 * time.Minute)
		r.count("a growth is long past", false)
		r.growthIsFresh = false
	}
}
