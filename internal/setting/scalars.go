package setting

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Value is a single value, with its variables put in and the space around it removed. The function store
// returns whether it took the text. If it did not, the problem suggests giving want.
func Value(typeName string, schema Schema, want string, store func(text string) bool) Shape {
	return Shape{Type: typeName, Schema: schema.itself, Read: func(n *Node) bool {
		text, ok := n.Text(want)
		if ok && !store(strings.TrimSpace(text)) {
			n.Invalid("give it " + want)
			return false
		}
		return ok
	}}
}

// Text is any text that is not blank.
func Text(want string, dst *string) Shape {
	return Value("text", AnyText, want, func(text string) bool {
		*dst = text
		return text != ""
	})
}

// Bool is true or false, in any case.
func Bool(dst *bool) Shape {
	return Value("true or false", OrVariable(OfType("boolean")), "true or false", func(text string) bool {
		*dst = strings.EqualFold(text, "true")
		return *dst || strings.EqualFold(text, "false")
	})
}

// Int is a whole number from least to most.
func Int[T int | int32](dst *T, least, most T) Shape {
	typeName := fmt.Sprintf("whole number from %d to %d", least, most)
	schema := OrVariable(Schema{"type": "integer", "minimum": least, "maximum": most})
	return Value(typeName, schema, "a "+typeName, func(text string) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		*dst = T(n)
		return err == nil && int64(least) <= n && n <= int64(most)
	})
}

// Choice is one of a few words, in any case.
func Choice[T any](dst *T, values map[string]T) Shape {
	words := slices.Sorted(maps.Keys(values))
	schema := func() Schema { return OrVariable(Schema{"enum": words}) }
	return Shape{Type: "`" + strings.Join(words, "` or `") + "`", Schema: schema, Read: func(n *Node) bool {
		text, ok := n.Text("one of: " + strings.Join(words, ", "))
		if !ok {
			return false
		}
		word := strings.ToLower(strings.TrimSpace(text))
		if *dst, ok = values[word]; !ok {
			n.Invalid(n.Suggest(word, words))
		}
		return ok
	}}
}

// MaxKafkaName is Kafka's limit for the length of a topic's name.
const MaxKafkaName = 249

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// KafkaName is a name that is legal in a topic's name.
func KafkaName(dst *string) Shape {
	want := fmt.Sprintf("a name of up to %d letters, digits, dots, dashes and underscores", MaxKafkaName)
	return Value("name", AnyText, want, func(text string) bool {
		if !legalName.MatchString(text) || len(text) > MaxKafkaName || text == "." || text == ".." {
			return false
		}
		*dst = text
		return true
	})
}
