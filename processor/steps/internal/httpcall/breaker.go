package httpcall

import (
	"context"
	"hash/maphash"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// blame is whose fault a result suggests when it is seen alone.
type blame int

const (
	// serviceUp means that the service judged the request, whether it said yes or no.
	serviceUp blame = iota
	// likelyKey is a failure that one bad record can cause, such as 500, 403 or a timeout.
	likelyKey
	// likelyService is a failed connection, 401, 429, or 502 to 504.
	likelyService
)

const (
	// outageKeys is how many keys must fail, with no answer since, for the service to count as down.
	outageKeys = 8
	// probeInterval is the time between calls during an outage.
	probeInterval = 250 * time.Millisecond
	// outagePause is how long an excused key waits before it tries again.
	outagePause = time.Second
	// healthyRatio is how many answers the service must give for each failure to count as doing well.
	healthyRatio = 4
	// maxFailing bounds the failing keys that are remembered.
	maxFailing = 1 << 16
)

// breaker decides whether a failed call spends one of its key's attempts, and holds calls back during an
// outage. All tasks share it. docs/steps.md gives the rule as users see it.
//
// It has two states. While it is closed, every call goes out at once. It is open while outageKeys first failures
// are unexplained, and then calls wait and go out one at a time as probes. An answer closes it again.
//
// Calls are numbered as they start, and an answer vouches for the service only against calls that started
// before it, so a slow reply from before an outage does not end it.
//
// Only a key's first failure is evidence of an outage, and any later answer refutes it. Counting every
// failure instead would let a few bad keys, retrying on an idle stream, pass for an outage for ever.
type breaker struct {
	service string
	log     *slog.Logger
	seed    maphash.Seed

	mu sync.Mutex
	// started is the number of the last call, and vouched is the highest number of a call that was answered.
	started, vouched uint64
	// unexplained holds the highest numbers of first failures that are above vouched, at most outageKeys of them.
	unexplained []uint64
	// lastOfOutage is the last call that started before an outage ended. It may still time out.
	lastOfOutage uint64
	// failing is indexed by the hash of a key.
	failing map[uint64]failure
	tally   tally

	// These callers wait to be a probe. Keys that have not failed go first, because they end an outage that is
	// only a run of bad keys.
	untried, tried []chan struct{}
	probeTimer     *time.Timer
	nextProbe      time.Time
	openedAt       time.Time
}

type tally struct{ answers, failures uint64 }

// failure is the last call of a key that has not been answered since.
type failure struct {
	call  uint64
	tally tally
}

// ticket is the permission for one call.
type ticket struct{ key, call uint64 }

func newBreaker(service string, log *slog.Logger) *breaker {
	return &breaker{service: service, log: log, seed: maphash.MakeSeed(), failing: map[uint64]failure{}}
}

func (b *breaker) open() bool { return len(b.unexplained) >= outageKeys }

// admit returns at once, except in an outage, when it waits until the call may be a probe or the outage ends.
func (b *breaker) admit(ctx context.Context, key []byte) (ticket, error) {
	hash := maphash.Bytes(b.seed, key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open() {
		if err := b.wait(ctx, hash); err != nil {
			return ticket{}, err
		}
	}
	b.started++
	return ticket{hash, b.started}, nil
}

// wait is called with mu held, and lets go of it meanwhile.
func (b *breaker) wait(ctx context.Context, key uint64) error {
	admitted, queue := make(chan struct{}), &b.untried
	if _, failed := b.failing[key]; failed {
		queue = &b.tried
	}
	*queue = append(*queue, admitted)
	b.scheduleProbe()
	b.mu.Unlock()
	select {
	case <-admitted:
		b.mu.Lock()
		return nil
	case <-ctx.Done():
		b.mu.Lock()
		*queue = slices.DeleteFunc(*queue, func(other chan struct{}) bool { return other == admitted })
		return ctx.Err()
	}
}

// scheduleProbe goes by the clock, not by the last probe's end, so that hanging probes delay no recovery.
func (b *breaker) scheduleProbe() {
	if b.probeTimer == nil && len(b.untried)+len(b.tried) > 0 {
		b.probeTimer = time.AfterFunc(time.Until(b.nextProbe), b.probe)
	}
}

func (b *breaker) probe() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probeTimer = nil
	for _, queue := range []*[]chan struct{}{&b.untried, &b.tried} {
		if len(*queue) > 0 {
			close((*queue)[0])
			*queue = (*queue)[1:]
			b.nextProbe = time.Now().Add(probeInterval)
			break
		}
	}
	b.scheduleProbe()
}

// settle records how a call ended, and says whether its failure is excused as the service's.
func (b *breaker) settle(t ticket, blame blame, cause error) (excused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if blame == serviceUp {
		b.answered(t)
		return false
	}
	last, failedBefore := b.failing[t.key]
	if !failedBefore {
		b.firstFailure(t, cause)
	}
	excused = b.open() || t.call <= b.lastOfOutage || blame == likelyService && (!failedBefore || !b.healthySince(last))
	b.tally.failures++
	b.failing[t.key] = failure{t.call, b.tally}
	return excused
}

// healthySince tells one bad key from a service that is down, half down or limiting our rate.
func (b *breaker) healthySince(last failure) bool {
	answers, failures := b.tally.answers-last.tally.answers, b.tally.failures-last.tally.failures
	return b.vouched > last.call && answers >= healthyRatio*failures
}

func (b *breaker) answered(t ticket) {
	wasOpen := b.open()
	delete(b.failing, t.key)
	b.tally.answers++
	b.vouched = max(b.vouched, t.call)
	b.unexplained = slices.DeleteFunc(b.unexplained, func(call uint64) bool { return call < b.vouched })
	if !wasOpen || b.open() {
		return
	}
	b.lastOfOutage = b.started
	b.log.Info("the service answers again, so calls resume", "service", b.service, "after", time.Since(b.openedAt).Round(time.Millisecond))
	for _, admitted := range slices.Concat(b.untried, b.tried) {
		close(admitted)
	}
	b.untried, b.tried = nil, nil
}

func (b *breaker) firstFailure(t ticket, cause error) {
	if len(b.failing) >= maxFailing {
		for key := range b.failing { // Any key will do, since at worst it is excused once more.
			delete(b.failing, key)
			break
		}
	}
	if t.call < b.vouched {
		return
	}
	wasOpen := b.open()
	b.unexplained = append(b.unexplained, t.call)
	slices.Sort(b.unexplained)
	if wasOpen {
		b.unexplained = slices.Delete(b.unexplained, 0, 1)
	} else if b.open() {
		b.openedAt, b.nextProbe = time.Now(), time.Now().Add(probeInterval)
		b.log.Warn("the service is down, so calls wait and use up no retries until it answers again", "service", b.service, "error", cause)
	}
}
