package budget

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASmallClaimDoesNotPassOneThatWaits(t *testing.T) {
	p, granted := NewPool(100, nil), make(chan struct{}, 1)
	first, large, small := p.Claim(nil), p.Claim(granted), p.Claim(nil)
	if !first.Ask(60) || large.Ask(50) || small.Ask(1) || first.Grow(61) || !p.Contended() {
		t.Fatalf("with 60 of 100 held and 50 asked for, the pool is at %+v", p.Usage())
	}
	first.Set(50)
	if len(granted) != 1 || large.Held() != 50 || !small.Waits() {
		t.Fatalf("after 10 were given back, the large claim has %d and the pool is at %+v", large.Held(), p.Usage())
	}
}

func TestAClaimForMoreThanThePoolGetsThroughAlone(t *testing.T) {
	p := NewPool(100, nil)
	other, huge, next := p.Claim(nil), p.Claim(nil), p.Claim(nil)
	other.Set(30)
	if huge.Ask(1000) || next.Ask(1000) {
		t.Fatal("a claim for ten times the pool did not wait for another holder")
	}
	if other.Set(5); huge.Held() != 1000 || !next.Waits() {
		t.Fatalf("the pool is at %+v, want one huge claim granted", p.Usage())
	}
	if huge.Release(); next.Held() != 1000 {
		t.Fatalf("the pool is at %+v, want the second huge claim granted", p.Usage())
	}
}

func TestAWaitThatIsGivenUpLetsTheNextThrough(t *testing.T) {
	p := NewPool(100, nil)
	p.Claim(nil).Set(60)
	large, small := p.Claim(nil), p.Claim(nil)
	large.Ask(70)
	small.Ask(10)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := large.Await(ctx, 70); !errors.Is(err, context.Canceled) || small.Held() != 10 || p.Contended() {
		t.Fatalf("got %v, and the pool is at %+v", err, p.Usage())
	}
}

// The model is only a list of who waits, in order.
func TestAnyUseKeepsTheInvariants(t *testing.T) {
	const size = 1000
	for seed := range uint64(300) {
		random, p := rand.New(rand.NewPCG(seed, 0)), NewPool(size, nil)
		var claims, line []*Claim
		for range 8 {
			claims = append(claims, p.Claim(nil))
		}
		for range 200 {
			c, bytes := claims[random.IntN(len(claims))], 1+random.IntN(size>>random.IntN(4)*2)
			switch random.IntN(3) {
			case 0:
				if !c.Ask(bytes) && !slices.Contains(line, c) {
					line = append(line, c)
				}
			case 1:
				if before := c.Held(); c.Grow(bytes) && bytes > before && len(line) > 0 {
					t.Fatalf("seed %d: a claim grew past one that waits", seed)
				}
			default:
				c.Release()
				line = slices.DeleteFunc(line, func(other *Claim) bool { return other == c })
			}
			for len(line) > 0 && !line[0].Waits() {
				line = line[1:]
			}
			sum, largest := 0, 0
			for _, c := range claims {
				sum, largest = sum+c.Held(), max(largest, c.Held())
			}
			switch u := p.Usage(); {
			case u.Used != sum || u.Waiting != len(line):
				t.Fatalf("seed %d: the pool is at %+v, but the claims hold %d and %d wait in line", seed, u, sum, len(line))
			case sum > size && sum-largest > size/4:
				t.Fatalf("seed %d: the claims hold %d of %d, and the largest is not alone", seed, sum, size)
			case len(line) > 0 && sum <= size/4:
				t.Fatalf("seed %d: a claim waits for a pool that is nearly empty", seed)
			}
		}
	}
}
