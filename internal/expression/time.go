package expression

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// timeUnit is a unit of epoch times. The ranges of the units do not overlap, so a number in the wrong one
// is refused. Each covers the years 1973 to 5138, and as far before 1970.
type timeUnit struct {
	function, name string
	inMillis       datum
	least          int64 // and less than a thousand times as much
}

var timeUnits = [...]timeUnit{
	{"seconds", "seconds", integer(1000), 1e8},
	{"millis", "milliseconds", integer(1), 1e11},
	{"micros", "microseconds", fixed(1, 3), 1e14},
}

func (u timeUnit) holds(n datum) bool {
	size := absolute(nil, n)
	return compareNumbers(size, integer(u.least)) >= 0 && compareNumbers(size, integer(1000*u.least)) < 0
}

// toMillis reads a number in the unit, or an ISO 8601 time.
func (u timeUnit) toMillis(s *Scope, d datum) datum {
	n, ok := d.asNumber(plainSyntax)
	if !ok {
		if n, ok = parseTime(d.text()); !ok {
			failWanting("epoch "+u.name+" or an ISO 8601 time", d)
		}
		return n
	}
	if u.holds(n) || sign(n) == 0 {
		return s.respelled(multiply(n, u.inMillis))
	}
	advice := "write number(x) for a number that is no such time"
	for _, other := range timeUnits {
		if other.holds(n) {
			advice = "it looks like " + other.name + ", which " + other.function + "(x) reads"
		}
	}
	if timeUnits[2].holds(multiply(n, fixed(1, 3))) {
		advice = "it looks like nanoseconds, which micros(x / 1000) reads"
	}
	failf("%v is not a time in epoch %s from 1973 to 5138: %s", d, public{u.name}, public{advice})
	return datum{}
}

var (
	timeSyntax = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d|\d{4}/\d\d/\d\d|\d{8})` +
		`(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?` +
		` ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-]\d\d)(?::?(\d\d))?(?:\[[\w/+:-]+\]| [A-Z]{3,5})?|Z\[[\w/+:-]+\])?)?$`)
	timeShape = regexp.MustCompile(`^\d{4}[-/]\d\d?[-/]\d\d?([Tt ]\d\d?:|$)`)
	// otherDate is day or month first, or has a month's name. As text it does not sort by time.
	otherDate = regexp.MustCompile(`(?i)^(\d\d?[-/.]\d\d?[-/.](19|20)\d\d|\d\d?/\d\d?/\d\d|` +
		`((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(\d\d?[- ]` + month + `[- ,]+\d\d+|` + month + ` +\d\d?,? +\d\d+))([ T,:]|$)`)
)

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`

// parseTime reads ISO 8601 as epoch milliseconds, with a fraction for what is finer. Text that is
// shaped like a time and is none is an error: compared as text, it would outrank every real time.
func parseTime(s string) (millis datum, ok bool) {
	s = strings.TrimSpace(s)
	if len(s) < len("2006-1-2") || s[0]-'0' > 9 {
		return datum{}, false
	}
	t, ok := parseCommonTime(s)
	if !ok {
		respelled := toRFC3339(s)
		if millis, ok := parseLeapSecond(respelled); ok {
			return millis, true
		}
		t, ok = parseCommonTime(respelled)
	}
	if !ok {
		if timeShape.MatchString(s) {
			failf("%v is not a valid ISO 8601 time such as 2026-01-31T09:30:00Z", text(s))
		}
		return datum{}, false
	}
	millis = integer(t.UnixMilli())
	if nanos := t.Nanosecond() % 1e6; nanos != 0 {
		millis = add(millis, fixed(int64(nanos), 6))
	}
	return millis, true
}

// parseLeapSecond reads 23:59:60 UTC, for which epoch time has no room. It goes into the last nanosecond
// of the day, so that it keeps its order with the seconds before and after it.
func parseLeapSecond(rfc3339 string) (millis datum, ok bool) {
	before, after, found := strings.Cut(rfc3339, ":60.")
	t, ok := parseCommonTime(before + ":59." + after)
	if !found || !ok || t.UTC().Hour() != 23 || t.UTC().Minute() != 59 {
		return datum{}, false
	}
	millis = add(integer(t.Unix()*1000+999), fixed(999_999, 6))
	if t.Nanosecond() > 0 {
		millis = add(millis, new(Scope).respelled(fixed(int64(t.Nanosecond()), 15)))
	}
	return millis, true
}

func parseCommonTime(s string) (time.Time, bool) {
	layout := time.RFC3339
	switch {
	case len(s) < len(time.DateTime):
		return time.Time{}, false
	case s[len(time.DateOnly)] == ' ':
		layout = time.DateTime
	case !strings.ContainsAny(s[len(time.DateTime):], "Z+-"):
		layout = "2006-01-02T15:04:05"
	}
	t, err := time.Parse(layout, s)
	return t, err == nil
}

// toRFC3339 respells a time, or returns "".
func toRFC3339(s string) string {
	m := timeSyntax.FindStringSubmatch(s)
	if m == nil {
		return ""
	}
	date, zone := strings.ReplaceAll(strings.ReplaceAll(m[1], "-", ""), "/", ""), cmp.Or(m[6], "+00")
	m = mapSlice(m, func(part string) string { return cmp.Or(part, "00") })
	return date[:4] + "-" + date[4:6] + "-" + date[6:] + "T" + m[2] + ":" + m[3] + ":" + m[4] + "." + m[5] + zone + ":" + m[7]
}
