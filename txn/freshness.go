package txn

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/processor/core"
)

// unknownFreshness applies to a sink whose settings cannot be read.
const unknownFreshness = time.Minute

// freshnessOf says which timestamps the task's outputs keep in a sink.
func (t *task) freshnessOf(sink topic) core.Freshness {
	if t.timestampRefused {
		return core.Freshness{Before: 1, After: 1}
	}
	return sink.freshness()
}

// restampsAfter reports that err is the first refusal of a timestamp. A sink's limits were then hidden
// from the task or have just changed, so it trusts them no more. A second refusal is of the present time.
func (t *task) restampsAfter(err error) bool {
	if t.timestampRefused || !errors.Is(err, kerr.InvalidTimestamp) {
		return false
	}
	t.timestampRefused = true
	t.log.Warn("a topic refused a timestamp, so the task starts again and gives every output the time of its writing", "error", err)
	return true
}

// freshness says which timestamps an output may keep in this topic. One that it keeps moves the output's
// expiry by at most a hundredth, and uses at most half of what the broker allows: the rest is for the
// commit to take its time, and for the clocks to differ.
func (t topic) freshness() core.Freshness {
	switch {
	case t.configs[configCleanup] == "":
		return core.Freshness{Before: unknownFreshness.Milliseconds(), After: unknownFreshness.Milliseconds()}
	case t.configs[configTimestampType] == "LogAppendTime":
		return core.Freshness{}
	}
	share := func(config string, parts int64) int64 {
		if limit, err := strconv.ParseInt(t.configs[config], 10, 64); err == nil && limit >= 0 {
			return max(limit/parts, 1)
		}
		return core.AnyAge
	}
	both := share(configTimestampDifference, 2)
	if strings.Contains(t.configs[configCleanup], "delete") {
		both = min(both, share(configRetention, 100))
	}
	if strings.Contains(t.configs[configCleanup], "compact") && t.number(configCompactionLag) > 0 {
		both = min(both, share(configCompactionLag, 100))
	}
	return core.Freshness{Before: min(both, share(configTimestampBefore, 2)), After: min(both, share(configTimestampAfter, 2))}
}
