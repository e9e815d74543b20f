package workers

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"
)

func (k *task) sendLarge(prefix string, n int) {
	k.send(prefix, n)
	for i := len(k.backlog) - n; i < len(k.backlog); i++ {
		k.backlog[i].Value = append(bytes.Repeat([]byte(" "), 100_000), "{}"...)
	}
}

func TestJobsStayWithinTheirMemory(t *testing.T) {
	const limit = 2 << 20 // Each of the records takes a sixth of that.
	simulate(t, "large records wait in Kafka for a slow call", oneCall, func(k *task) {
		k.answer = func(string, time.Duration) int { time.Sleep(time.Second); return http.StatusOK }
		k.processor.LimitJobs(limit, nil)
		k.sendLarge("a", 40)
		if k.run(time.Second / 2); len(k.backlog) < 30 {
			k.t.Errorf("only %d of 40 records are still unread", len(k.backlog))
		}
		k.run(time.Minute)
		if bytes, _ := k.processor.JobBytes(); k.mostJobs > 7 || bytes != 0 {
			k.t.Errorf("%d jobs were open at once, and %d bytes still count", k.mostJobs, bytes)
		}
		k.expect(40, 0)
	})
	simulate(t, "large keys that always fail leave room for others", oneCall, func(k *task) {
		k.answer = func(path string, _ time.Duration) int {
			if time.Sleep(time.Second); strings.HasPrefix(path, "bad") {
				return http.StatusInternalServerError
			}
			return http.StatusOK
		}
		k.processor.LimitJobs(limit, nil)
		k.sendLarge("bad", 60)
		k.send("good", 20)
		if k.run(40 * time.Second); len(k.written["out"]) != 20 || k.mostJobs > 30 {
			k.t.Errorf("%d of 20 good keys came out, and %d jobs were open at once", len(k.written["out"]), k.mostJobs)
		}
	})
}
