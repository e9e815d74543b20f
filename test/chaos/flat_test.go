//go:build linux

package main

import "testing"

func TestTrendTellsALeakFromNoise(t *testing.T) {
	for name, c := range map[string]struct {
		at    func(second int) int
		fails bool
	}{
		"flat":              {func(int) int { return 100 }, false},
		"warming up":        {func(s int) int { return 20 + min(s, 500) }, false},
		"peaks late":        {func(s int) int { return 100 + s/1200*(s%2)*300 }, false},
		"one leak in 10 s":  {func(s int) int { return 100 + s/10 }, true},
		"series is missing": {func(int) int { return 0 }, true},
	} {
		trend := newTrends()[0]
		for second := range 1800 {
			trend.samples = append(trend.samples, float64(c.at(second)))
		}
		if err := trend.judge(); (err != nil) != c.fails {
			t.Errorf("%s: %v", name, err)
		}
	}
}
