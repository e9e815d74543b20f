package fetch

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/budget"
	"github.com/eosproc/eosproc/internal/kafka/unpack"
	"github.com/eosproc/eosproc/txn/pacing"
)

// errNoRoom drops a response that the pool cannot take. It is fetched again once it has waited for its memory.
var errNoRoom = errors.New("there is no memory for the fetch")

// passingBytes is what a trivial response may take for the moment of being decoded. It allows for zstd's usual window.
const passingBytes = 4 << 20

// response is one fetch of a partition, with the memory that it and its pieces take.
//
//	expected --it arrives--> open --its last piece is made, or it is dropped--> closed --its pieces are used up--> gone
//
// How much a fetch brings is known only once it is here. So a cursor that is behind first waits for as much as its
// last response took. One that brings more than the pool has is dropped, and the cursor then waits for that much.
// To keep it and wait would be quicker, but every task could then hold one.
type response struct {
	memory *pacing.Memory
	claim  *budget.Claim
	// holders counts the cursor and the pieces that are not used up. Any goroutine may release one.
	holders atomic.Int32

	// The rest is the cursor's. reader is nil until the response arrives.
	reader  *unpack.Reader
	trivial bool
	// awaited is what the claim waited for, and peak the most that the response has asked for since.
	awaited, peak int
	// lastPiece is the bytes of the piece that may still be in use while the next is made.
	lastPiece int
	// ready is when the first piece was.
	ready time.Time
}

// piece is some records of a response.
type piece struct {
	records []*kgo.Record
	// largest is the size of the largest record.
	largest int
	of      *response
	// ready is the response's.
	ready time.Time
}

func expectResponse(memory *pacing.Memory) *response {
	r := &response{memory: memory, claim: memory.Fetches.Claim(nil)}
	r.holders.Store(1)
	return r
}

func (r *response) open(reader *unpack.Reader) {
	r.reader, r.trivial = reader, reader.Bytes() <= r.memory.TrivialFetch()
}

func (r *response) release() {
	if r.holders.Add(-1) == 0 {
		r.claim.Release()
	}
}

// close is the cursor's release.
func (r *response) close() {
	if r.reader != nil {
		r.reader.Close()
	}
	r.release()
}

// nextPiece returns a piece with no records, and no need of a release, if there are none. It is valid also with an error.
func (r *response) nextPiece(limit int) (piece, pacing.Fetched, error) {
	first := r.ready.IsZero()
	p, err := r.reader.Piece(limit, r.room)
	if p.Bytes > r.memory.Fetches.Usage().Size/2 {
		r.reader.Close() // The next piece may be as large, so it is fetched again once this one is used up.
	}
	holds := r.reader.Bytes() + p.Bytes
	if !r.reader.Done() {
		r.lastPiece = max(p.Bytes, limit)
	} else if first {
		r.claim.Set(holds)
	}
	read := pacing.Fetched{Batches: int64(p.Batches), WireBytes: int64(p.WireBytes), MemoryBytes: int64(p.WireBytes + p.Bytes)}
	if len(p.Records) == 0 {
		return piece{}, read, err
	}
	if r.holders.Add(1); first {
		r.ready = time.Now()
	}
	return piece{records: p.Records, largest: p.Largest, of: r, ready: r.ready}, read, err
}

// room implements unpack.Room.
func (r *response) room(bytes int) error {
	if err := r.memory.CheckFetch(bytes); err != nil {
		return err
	}
	if bytes += r.lastPiece; bytes <= r.peak {
		return nil
	}
	leap := bytes - r.peak
	switch r.peak = bytes; {
	case r.claim.Grow(bytes):
	case bytes <= r.awaited+r.awaited/4, r.trivial && r.mayPass():
		r.claim.Set(bytes)
	default:
		return errNoRoom
	}
	if leap > r.memory.Fetches.Usage().Size/2 {
		runtime.GC() // The collector would act only after the allocation, when the last such one is still resident.
	}
	return nil
}

// mayPass lets a small response pass the line, for as long as it does not prove to inflate to much.
func (r *response) mayPass() bool {
	return r.ready.IsZero() && r.peak <= passingBytes && r.peak-r.reader.DecoderBytes() <= 16*r.memory.TrivialFetch()
}
