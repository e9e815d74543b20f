package topics

import (
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/sinks"
)

func TestFreshnessFollowsATopicsSettings(t *testing.T) {
	const anyAge = sinks.AnyAge
	for settings, want := range map[string][2]int64{
		"":                                      {60_000, 60_000},
		"cleanup.policy=delete retention.ms=-1": {anyAge, anyAge},
		"cleanup.policy=delete retention.ms=100000":                                      {1000, 1000},
		"cleanup.policy=delete retention.ms=0":                                           {1, 1},
		"cleanup.policy=compact retention.ms=100000 min.compaction.lag.ms=0":             {anyAge, anyAge},
		"cleanup.policy=compact,delete retention.ms=100000 min.compaction.lag.ms=5000":   {50, 50},
		"cleanup.policy=compact message.timestamp.difference.max.ms=600":                 {300, 300},
		"cleanup.policy=delete retention.ms=100000 message.timestamp.after.max.ms=600":   {1000, 300},
		"cleanup.policy=delete retention.ms=100000 message.timestamp.before.max.ms=600":  {300, 1000},
		"cleanup.policy=delete retention.ms=100000 message.timestamp.type=LogAppendTime": {0, 0},
	} {
		sink := Topic{Settings: map[string]string{}}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			sink.Settings[name] = value
		}
		if got := sink.Freshness(); got != (sinks.Freshness{Before: want[0], After: want[1]}) {
			t.Errorf("with %q: %+v, want %v", settings, got, want)
		}
	}
}

func TestTombstonesThatAreKeptForEverOutliveAnyStore(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for setting, want := range map[string]time.Duration{"": 0, "0": 0, "1000": time.Second, "-1": year, "9223372036854775807": year} {
		if got := (Topic{Settings: map[string]string{deleteRetention: setting}}).TombstoneLife(); min(got, year) != want {
			t.Errorf("%s=%s: got %v, want %v", deleteRetention, setting, got, want)
		}
	}
}
