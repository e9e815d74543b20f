package pacing

// FirstFetch is the limit of a task's first fetches. It is small, as nothing is known yet of how far the
// records are compressed.
const FirstFetch = 32 * kib

// Fetched sums up some Kafka batches: their number, their bytes as sent, and their bytes once decoded.
type Fetched struct{ Batches, WireBytes, MemoryBytes int64 }

// FetchLimit returns the compressed bytes that fill so much memory, if the next batches are like the last.
// Kafka's own limit is on compressed bytes.
func FetchLimit(memory int64, last Fetched) int64 {
	limit := min(max(memory*last.WireBytes/max(last.MemoryBytes, 1), kib), memory)
	// A broker fills a fetch with the start of a further batch, which has to be fetched again. So the limit
	// lies just after a whole number of batches.
	if batch := last.WireBytes / max(last.Batches, 1); batch > 0 && batch < limit {
		limit += batch/16 - limit%batch
	}
	return limit
}
