package record

import "slices"

// WithoutHeaders returns the headers whose names are not unwanted. It never modifies the given list.
func WithoutHeaders(headers []Header, unwanted func(name string) bool) []Header {
	match := func(h Header) bool { return unwanted(h.Key) }
	if !slices.ContainsFunc(headers, match) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), match)
}
