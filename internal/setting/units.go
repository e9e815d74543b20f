package setting

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxDays = 36_500
	// WantDuration says how to write a duration, for messages.
	WantDuration = "a duration above zero with its unit, such as 250ms, 5s, 10m, 1h30m or 30d"
)

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// Duration is a length of time above zero.
func Duration(dst *time.Duration) Shape {
	return Value("duration", OfType("string"), WantDuration, func(text string) bool { return ParseDuration(text, dst) })
}

// ParseDuration reads Go's durations, which may have days in front of them. It accepts none that is zero or less.
func ParseDuration(text string, dst *time.Duration) bool {
	var days float64
	text = strings.ReplaceAll(text, " ", "")
	if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64)
		text = "0s" + m[2]
	}
	rest, err := time.ParseDuration(text)
	if err != nil || days > maxDays || rest > maxDays*day {
		return false
	}
	*dst = time.Duration(days*float64(day)) + rest
	return *dst > 0
}

var sizeWithUnit = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?$`)

// ParseSize reads sizes as Kubernetes does: M and MB are powers of 1000, Mi and MiB of 1024.
func ParseSize(text string) (int64, bool) {
	m := sizeWithUnit.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, false
	}
	size, _ := strconv.ParseFloat(m[1], 64)
	if m[2] != "" {
		base := 1000.0
		if m[3] == "i" {
			base = 1024
		}
		size *= math.Pow(base, float64(1+strings.Index("kmgt", m[2])))
	}
	return int64(size), size < 1<<60
}

// ParseTime reads a date, a time with its zone, or epoch milliseconds. It does not accept a time with no zone, or
// epoch seconds, because a guess could be hours or decades off and nobody would notice.
func ParseTime(text string) (time.Time, bool) {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMilli(ms).UTC(), 1e11 <= ms && ms < 1e14
	}
	text = strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, t.Unix() >= 0
		}
	}
	return time.Time{}, false
}
