// Package metrics reads an instance's /metrics as text, the way a person with curl and grep would.
package metrics

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Page holds each series' value under its name and labels, spelled as on the page.
type Page map[string]float64

// Scrape fetches the metrics of the instance that listens on addr.
func Scrape(ctx context.Context, addr string) (Page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	// Compressing the page would take memory in the instance whose memory is being watched.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return parse(string(text))
}

func parse(text string) (Page, error) {
	page := Page{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := max(0, strings.LastIndexByte(line, ' '))
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		if err != nil {
			return nil, fmt.Errorf("/metrics has the line %q, which does not end in a number", line)
		}
		page[line[:space]] = value
	}
	return page, nil
}

// Sum adds up the series that start with prefix.
func (p Page) Sum(prefix string) (total float64) {
	for series, value := range p {
		if strings.HasPrefix(series, prefix) {
			total += value
		}
	}
	return total
}
