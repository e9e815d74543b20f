package topology

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scalar is a single value, with its variables put in and the space around it removed. The function
// store says whether it took the value.
func scalar(s func() schema, want string, store func(text string) bool) shape {
	return shape{s, func(n *node) {
		if text, ok := n.text(want); ok && !store(strings.TrimSpace(text)) {
			n.invalid("give it " + want)
		}
	}}
}

func nonBlank(want string, dst *string) shape {
	return scalar(anyText, want, func(text string) bool {
		*dst = text
		return text != ""
	})
}

func boolean(dst *bool) shape {
	return scalar(orVariable(schema{"type": "boolean"}), "true or false", func(text string) bool {
		*dst = strings.EqualFold(text, "true")
		return *dst || strings.EqualFold(text, "false")
	})
}

func integer[T int | int32](dst *T, least, most T) shape {
	want := fmt.Sprintf("a whole number from %d to %d", least, most)
	return scalar(orVariable(schema{"type": "integer", "minimum": least, "maximum": most}), want, func(text string) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		*dst = T(n)
		return err == nil && int64(least) <= n && n <= int64(most)
	})
}

// choice is one of a few words, in any case.
func choice[T any](dst *T, values map[string]T) shape {
	words := slices.Sorted(maps.Keys(values))
	return shape{orVariable(schema{"enum": words}), func(n *node) {
		text, ok := n.text("one of: " + strings.Join(words, ", "))
		if !ok {
			return
		}
		word := strings.ToLower(strings.TrimSpace(text))
		if *dst, ok = values[word]; !ok {
			n.invalid(n.choose(word, words))
		}
	}}
}

// maxNameLength is Kafka's limit for a topic's name.
const maxNameLength = 249

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// kafkaName is a name that is legal in a topic's name.
func kafkaName(dst *string) shape {
	want := fmt.Sprintf("a name of up to %d letters, digits, dots, dashes and underscores", maxNameLength)
	return scalar(anyText, want, func(text string) bool {
		if !legalName.MatchString(text) || len(text) > maxNameLength || text == "." || text == ".." {
			return false
		}
		*dst = text
		return true
	})
}

const (
	day          = 24 * time.Hour
	maxDays      = 36_500
	wantDuration = "a duration above zero with its unit, such as 250ms, 5s, 10m, 1h30m or 30d"
)

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

func duration(dst *time.Duration) shape {
	return scalar(ofType("string"), wantDuration, func(text string) bool { return parseDuration(text, dst) })
}

// parseDuration reads Go's durations, and days in front of them.
func parseDuration(text string, dst *time.Duration) bool {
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

// ParseTime refuses a time of day with no zone, and epoch seconds: either could be silently hours or decades off.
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
