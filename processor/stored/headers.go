package stored

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
)

// LetterHeaders is what a record in a dead-letter topic says about itself.
type LetterHeaders struct {
	ID        LetterID
	Reason    Reason
	Problem   string
	Stage     string
	Key       string
	Origin    Origin
	Timestamp int64
	Attempts  int64
}

func textHeader(name, value string) record.Header {
	return record.Header{Key: name, Value: []byte(value)}
}

// Ours returns eosproc's own headers.
func (h *LetterHeaders) Ours() []record.Header {
	number := func(name string, n int64) record.Header { return textHeader(name, strconv.FormatInt(n, 10)) }
	return []record.Header{
		textHeader("eosproc.id", h.ID.String()),
		textHeader("eosproc.reason", string(h.Reason)),
		textHeader("eosproc.error", h.Problem),
		textHeader("eosproc.stage", h.Stage),
		textHeader("eosproc.key", h.Key),
		textHeader("eosproc.topic", h.Origin.Topic),
		number("eosproc.partition", int64(h.Origin.Partition)),
		number("eosproc.offset", h.Origin.Offset),
		number("eosproc.timestamp", h.Timestamp),
		number("eosproc.attempts", h.Attempts),
	}
}

// Springs returns the same facts as Spring Kafka's dead-letter headers.
func (h *LetterHeaders) Springs(group string) []record.Header {
	return []record.Header{
		textHeader("kafka_dlt-original-topic", h.Origin.Topic),
		{Key: "kafka_dlt-original-partition", Value: binary.BigEndian.AppendUint32(nil, uint32(h.Origin.Partition))},
		{Key: "kafka_dlt-original-offset", Value: binary.BigEndian.AppendUint64(nil, uint64(h.Origin.Offset))},
		{Key: "kafka_dlt-original-timestamp", Value: binary.BigEndian.AppendUint64(nil, uint64(h.Timestamp))},
		textHeader("kafka_dlt-original-timestamp-type", "CreateTime"),
		textHeader("kafka_dlt-original-consumer-group", group),
		textHeader("kafka_dlt-exception-fqcn", "eosproc."+string(h.Reason)),
		textHeader("kafka_dlt-exception-message", h.Problem),
	}
}

// ReadLetterHeaders reads what Ours wrote. The last header of each name counts, because the record may itself
// have been a dead letter. It returns what it found, and whether that includes an id and an origin.
func ReadLetterHeaders(headers []record.Header) (h LetterHeaders, ok bool) {
	text := map[string]string{}
	for _, header := range headers {
		text[header.Key] = string(header.Value)
	}
	partition, partitionErr := strconv.ParseInt(text["eosproc.partition"], 10, 32)
	offset, offsetErr := strconv.ParseInt(text["eosproc.offset"], 10, 64)
	h = LetterHeaders{
		Reason: Reason(text["eosproc.reason"]), Problem: text["eosproc.error"], Stage: text["eosproc.stage"],
		Key: text["eosproc.key"], Origin: Origin{text["eosproc.topic"], int32(partition), offset},
	}
	h.Timestamp, _ = strconv.ParseInt(text["eosproc.timestamp"], 10, 64)
	h.Attempts, _ = strconv.ParseInt(text["eosproc.attempts"], 10, 64)
	return h, h.ID.UnmarshalText([]byte(text["eosproc.id"])) == nil && partitionErr == nil && offsetErr == nil
}

// ArrivedHeader tells a later stage when a record took its turn, so that an earlier stage's backlog changes
// no result. Its value is the writing stage's ID and the earliest and latest time, with spaces between them.
const ArrivedHeader = "eosproc.arrived"

// WithoutArrived returns headers with no ArrivedHeader.
func WithoutArrived(headers []record.Header) []record.Header {
	return record.WithoutHeaders(headers, func(name string) bool { return name == ArrivedHeader })
}

// WithArrived returns headers with the ArrivedHeader of an event that took its turn at turnAt.
func WithArrived(headers []record.Header, stageID string, e *Event, turnAt int64) []record.Header {
	value := append(make([]byte, 0, len(stageID)+28), stageID...)
	for _, at := range []int64{e.Earliest(), e.Arrived} {
		value = strconv.AppendInt(append(value, ' '), max(at, turnAt), 10)
	}
	return append(slices.Clip(WithoutArrived(headers)), record.Header{Key: ArrivedHeader, Value: value})
}

// ReadArrived returns the times of the first sound ArrivedHeader that one of the given stages wrote.
func ReadArrived(headers []record.Header, stageIDs []string) (clock.Arrival, bool) {
	const latestTime = 1 << 48 // Any duration can be added to this without overflow.
	for _, h := range headers {
		if h.Key != ArrivedHeader {
			continue
		}
		writer, times, _ := bytes.Cut(h.Value, []byte(" "))
		from, to, _ := bytes.Cut(times, []byte(" "))
		earliest, fromErr := strconv.ParseInt(string(from), 10, 64)
		latest, toErr := strconv.ParseInt(string(to), 10, 64)
		sound := fromErr == nil && toErr == nil && 0 <= earliest && earliest <= latest && latest <= latestTime
		if sound && slices.Contains(stageIDs, string(writer)) {
			return clock.Arrival{Earliest: earliest, Latest: latest}, true
		}
	}
	return clock.Arrival{}, false
}
