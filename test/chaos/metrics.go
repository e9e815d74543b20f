//go:build linux

package main

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// A page is an instance's /metrics.
type page string

func (in *instance) metrics(ctx context.Context) (page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+in.http+"/metrics", nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return page(text), err
}

// sum adds up the series that start with prefix.
func (p page) sum(prefix string) (total float64) {
	for line := range strings.Lines(string(p)) {
		if strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			total += value
		}
	}
	return total
}

var runningTask = regexp.MustCompile(`(?m)^eosproc_task_phase\{phase="running",.*task="(\d+)"\} 1$`)

func (p page) runningTasks() (tasks []int32) {
	for _, match := range runningTask.FindAllStringSubmatch(string(p), -1) {
		number, _ := strconv.Atoi(match[1])
		tasks = append(tasks, int32(number))
	}
	return tasks
}
