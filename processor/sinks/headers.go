package sinks

import (
	"bytes"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

// headersFor returns the input's headers, less those that would describe an output wrongly.
func headersFor(input *record.Record, key []byte, newValue bool) []record.Header {
	headers := input.Headers
	if len(headers) == 0 {
		return headers
	}
	if newValue {
		headers = record.WithoutHeaders(headers, describesValue)
	}
	if !bytes.Equal(key, input.Key) {
		headers = record.WithoutHeaders(headers, describesKey)
	}
	return headers
}

// describesValue knows the type headers of Spring Kafka and of the Confluent and Apicurio registries.
func describesValue(header string) bool {
	switch header {
	case "__TypeId__", "__ContentTypeId__", "__KeyTypeId__", "__value_schema_id":
		return true
	}
	return strings.HasPrefix(header, "apicurio.value.")
}

func describesKey(header string) bool {
	return header == "__key_schema_id" || strings.HasPrefix(header, "__Key_") || strings.HasPrefix(header, "apicurio.key.")
}

// apply returns headers with h in place of those of its name. It never modifies the given list.
func (h Header) apply(headers []record.Header, scope *expression.Scope) ([]record.Header, error) {
	text, err := h.Value.Text(scope)
	headers = record.WithoutHeaders(headers, func(name string) bool { return name == h.Name })
	if text != nil {
		headers = append(slices.Clip(headers), record.Header{Key: h.Name, Value: text})
	}
	return headers, err
}
