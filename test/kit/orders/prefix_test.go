package orders

import "testing"

// Fed a stream as it arrives, a checker has a gap for each event that is withheld, and the generator knows
// how many wait behind those.
func TestOpenFirstHeldAndGapsAgreeWithTheStream(t *testing.T) {
	g, err := New(Options{Events: 5000, Open: 100, OpenFirst: true, OutOfOrder: 0.3, Skew: 0.1})
	if err != nil {
		t.Fatal(err)
	}
	checker, arrived := NewChecker(g), map[string]map[int64]bool{}
	for range 2000 {
		event, _ := g.Next()
		key := string(event.Key)
		if arrived[key] == nil {
			arrived[key] = map[int64]bool{}
		} else if key != DefaultPrefix+"0" && len(arrived) <= 100 {
			t.Fatalf("%s has a second turn with only %d orders open", key, len(arrived))
		}
		arrived[key][event.Sequence] = true
		checker.AddReshaped(append([]byte(`{"added":1,`), event.Value[1:]...))
	}
	var held, gaps int64
	for _, numbers := range arrived {
		var inTurn, highest int64
		for arrivedNumber := range numbers {
			highest = max(highest, arrivedNumber)
		}
		for numbers[inTurn+1] {
			inTurn++
		}
		held += int64(len(numbers)) - inTurn
		gaps += highest - int64(len(numbers))
	}
	if held == 0 || g.Held() != held || checker.Gaps() != gaps {
		t.Errorf("got %d held and %d gaps, want %d and %d", g.Held(), checker.Gaps(), held, gaps)
	}
}
