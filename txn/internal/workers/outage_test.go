package workers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/stored"
)

func failsUntil(end time.Duration, fault int) func(string, time.Duration) int {
	return func(_ string, at time.Duration) int {
		if at < end {
			return fault
		}
		return http.StatusOK
	}
}

func badKeysGet(fault int) func(string, time.Duration) int {
	return func(path string, _ time.Duration) int {
		if strings.HasPrefix(path, "bad") {
			return fault
		}
		return http.StatusOK
	}
}

func TestAnOutageCostsNoDeadLetter(t *testing.T) {
	const length = 5 * time.Minute
	for keys, faults := range map[int][]int{
		1:    {refuseConnection, neverConnect, 401, 407, 421, 425, 429, 502, 503, 504},
		7:    {refuseConnection, 503},
		8:    {500, 403, neverAnswer},
		2000: {refuseConnection, 503, 500, neverAnswer},
	} {
		for _, fault := range faults {
			simulate(t, fmt.Sprint(keys, " keys get ", fault), oneCall, func(k *task) {
				k.answer = failsUntil(0, fault)
				k.send("k", 20)
				k.run(time.Second)
				k.answer = failsUntil(time.Second+length, fault)
				k.send("k", keys)
				k.run(length)
				k.expect(20, 0)
				if calls := k.calls.Load(); calls > 3300 || k.mostJobs > 3*256 {
					k.t.Errorf("%d calls to a service that is down, and %d jobs at once", calls, k.mostJobs)
				}
				if fault == neverConnect || fault == neverAnswer {
					k.run(10 * time.Second) // The calls that hang must time out.
				}
				k.run(2 * time.Second)
				k.expect(20+keys, 0)
			})
		}
	}
}

func TestARestartInAnOutageCostsNoDeadLetter(t *testing.T) {
	for _, fault := range []int{503, 500} {
		simulate(t, fmt.Sprint(fault), oneCall, func(k *task) {
			k.answer = failsUntil(5*time.Minute, fault)
			k.send("k", 100)
			k.run(time.Minute)
			k.restart()
			k.run(4*time.Minute + 2*time.Second)
			if k.expect(100, 0); k.calls.Load() > 2000 {
				k.t.Errorf("%d calls to a service that is down", k.calls.Load())
			}
		})
	}
}

func TestBadKeysRunOutOfRetriesWithNoOtherTraffic(t *testing.T) {
	for _, fault := range []int{500, 403, 409, neverAnswer} {
		for _, bad := range []int{1, 7} {
			simulate(t, fmt.Sprint(bad, " keys get ", fault), oneCall, func(k *task) {
				k.answer = badKeysGet(fault)
				k.send("good", 100)
				k.run(time.Second)
				k.send("bad", bad)
				k.run(3 * time.Minute)
				k.expect(100, bad)
				if calls, want := k.calls.Load(), int64(100+6*bad); calls != want {
					k.t.Errorf("%d calls, want %d", calls, want)
				}
			})
		}
	}
}

func TestARunOfBadKeysStopsNoOtherKey(t *testing.T) {
	for _, restart := range []string{"never", "before the good keys", "after them"} {
		for fault, bad := range map[int]int{500: 1000, neverAnswer: 400} {
			simulate(t, fmt.Sprint(fault, ", restart ", restart), oneCall, func(k *task) {
				k.answer = badKeysGet(fault)
				k.send("bad", bad)
				if k.run(90 * time.Second); restart == "before the good keys" {
					k.restart()
				}
				k.send("good", 100)
				k.run(10 * time.Millisecond)
				if k.expect(100, 0); restart == "after them" {
					k.restart()
					k.run(time.Minute)
				}
				k.send("last", 1) // A new process takes the bad keys for an outage, until it gets an answer.
				k.run(20 * time.Minute)
				k.expect(101, bad)
			})
		}
	}
}

func TestBadKeysThatShareABacklogWithGoodOnesRunOutOfRetries(t *testing.T) {
	simulate(t, "500", oneCall, func(k *task) {
		k.answer = badKeysGet(500)
		k.send("bad", 1000)
		k.send("a good one", 100)
		k.run(time.Second)
		k.expect(100, 0)
		k.run(3 * time.Minute)
		k.expect(100, 1000)
	})
}

func TestTheNewestKeysPassARunOfBadOnesThatWereNeverTried(t *testing.T) {
	for fault, patience := range map[int]time.Duration{503: time.Second, neverAnswer: time.Minute} {
		simulate(t, fmt.Sprint(fault), oneCall, func(k *task) {
			k.answer = badKeysGet(fault)
			k.send("bad", 3000)
			k.run(11 * time.Second)
			k.send("good", 100)
			k.run(patience)
			k.expect(100, 0)
		})
	}
}

func TestKeysThatAloneGet503RunOutWhileOthersSucceed(t *testing.T) {
	for _, bad := range []int{2, 50} {
		simulate(t, fmt.Sprint(bad), oneCall, func(k *task) {
			k.answer = badKeysGet(503)
			k.send("bad", bad)
			for range 260 {
				k.send("good", 5)
				k.run(500 * time.Millisecond)
			}
			k.expect(1300, bad)
		})
	}
}

func TestARateLimitCostsNoDeadLetter(t *testing.T) {
	simulate(t, "429", oneCall, func(k *task) {
		var mu sync.Mutex
		served := map[time.Duration]int{}
		k.answer = func(_ string, at time.Duration) int {
			mu.Lock()
			defer mu.Unlock()
			if served[at/time.Second]++; served[at/time.Second] > 20 {
				return http.StatusTooManyRequests
			}
			return http.StatusOK
		}
		k.send("k", 1000)
		k.run(70 * time.Second)
		k.expect(1000, 0)
	})
}

func TestKeysThatHangLeaveHalfTheSlotsToTheOthers(t *testing.T) {
	const takes = 100 * time.Millisecond
	simulate(t, "hung", "steps: [call: {url: 'http://service/{{ key }}', concurrency: 8, timeout: 1s}]", func(k *task) {
		k.answer = func(path string, at time.Duration) int {
			time.Sleep(takes)
			return badKeysGet(neverAnswer)(path, at)
		}
		k.send("bad", 300)
		k.run(time.Minute)
		for range 300 {
			k.send("good", 4)
			k.run(takes)
		}
		k.run(takes)
		if k.expect(1200, 0); k.slowest > 2*takes {
			k.t.Errorf("a good key took %s", k.slowest)
		}
	})
}

func TestAnOutageHoldsNoKeyThatDoesNotNeedTheService(t *testing.T) {
	const steps = `steps: [{handler: h}, {when: 'key startsWith "bad"', call: {url: 'http://a/bad'}}, {call: {url: 'http://b/good'}}]`
	for _, fault := range []int{refuseConnection, neverAnswer} {
		simulate(t, fmt.Sprint(fault), steps, func(k *task) {
			k.answer, k.handle = badKeysGet(fault), func(context.Context, *processor.Tx) error { return nil }
			k.send("bad", 1000)
			k.run(11 * time.Second)
			k.send("bad-too", 500)
			k.send("good", 500)
			k.run(time.Millisecond)
			k.expect(500, 0)
			k.answer = failsUntil(0, 0)
			k.run(15 * time.Second)
			k.expect(2000, 0)
		})
	}
}

func TestARetryDoesNotWaitForAServiceThatHasAnsweredIt(t *testing.T) {
	simulate(t, "two calls", "steps: [call: {url: 'http://a/first'}, call: {url: 'http://b/second'}]", func(k *task) {
		failing := func(down string) func(string, time.Duration) int {
			return func(path string, _ time.Duration) int { return map[bool]int{true: 503, false: 200}[path == down] }
		}
		k.answer = failing("second")
		k.send("old", 50)
		k.run(time.Second / 2)
		k.answer = failing("first")
		k.send("new", 50)
		k.run(2 * time.Second)
		k.expect(50, 0)
	})
}

func TestASlowStepLeavesTheBacklogInKafkaAndRepeatsNoHandler(t *testing.T) {
	simulate(t, "slow", "steps: [{handler: h}, {call: {url: 'http://a', concurrency: 4}}]", func(k *task) {
		var handled atomic.Int64
		k.handle = func(context.Context, *processor.Tx) error { handled.Add(1); return nil }
		k.answer = func(string, time.Duration) int { time.Sleep(9 * time.Second); return http.StatusOK }
		k.send("k", 600)
		if k.run(time.Minute); len(k.backlog) < 300 {
			k.t.Errorf("only %d records are unread", len(k.backlog))
		}
		k.run(time.Hour)
		if k.expect(600, 0); handled.Load() != 600 {
			k.t.Errorf("the handler ran %d times", handled.Load())
		}
	})
}

func TestWaitlistedKeysOutliveTheirStep(t *testing.T) {
	simulate(t, "edit", oneCall, func(k *task) {
		k.answer = failsUntil(time.Hour, 503)
		k.send("k", 400)
		k.run(time.Second / 2)
		k.settings = "steps: []"
		k.restart()
		k.run(time.Second)
		k.expect(400, 0)
	})
}

func TestOneKeyIsEnoughToTellOfAnOutage(t *testing.T) {
	const told = "waiting for the service of step call#1, which has answered 401 Unauthorized since Jan 1 00:00 UTC"
	for _, end := range []string{"answer", "skip"} {
		simulate(t, end, oneCall, func(k *task) {
			k.answer = failsUntil(time.Hour, 401)
			k.send("k", 1)
			k.run(2 * time.Second)
			k.expectTrouble("")
			k.run(time.Minute)
			if k.expectTrouble(told); k.log.count("step=call#1") != 1 {
				k.t.Errorf("the log has %d lines", k.log.count("step=call#1"))
			}
			if at := k.key("k0").Step; at == nil || at.Outage != told {
				k.t.Errorf("the key is at %+v", at)
			}
			if end == "answer" {
				k.answer = failsUntil(0, 0)
			} else {
				k.command("k0", stored.Command{Action: stored.Skip})
			}
			k.run(45 * time.Second)
			k.expectTrouble("")
		})
	}
}

func TestAHandlerThatPostponesEveryRecordIsToldOfButNotPaced(t *testing.T) {
	simulate(t, "postpones", "steps: [handler: h]", func(k *task) {
		k.handle = func(context.Context, *processor.Tx) error {
			if k.calls.Add(1); time.Since(k.began) < 10*time.Second {
				return processor.Postpone(errors.New("a secret"), time.Second)
			}
			return nil
		}
		k.send("k", 20)
		k.run(9500 * time.Millisecond)
		if k.expectTrouble("step h, which has made its handler postpone every record"); k.calls.Load() != 200 || k.log.count("secret") > 0 {
			k.t.Errorf("%d runs, and the secret is in the log %d times", k.calls.Load(), k.log.count("secret"))
		}
		k.run(2 * time.Second)
		k.expectTrouble("")
	})
}
