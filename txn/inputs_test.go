package txn

import "testing"

func TestFetchesEndSoonAfterAWholeBatch(t *testing.T) {
	for _, c := range []struct{ batch, want int64 }{
		{batch: 1600, want: 312*1600 + 100},
		{batch: 320_000, want: 340_000},
		{batch: 800_000, want: 500_000},
	} {
		if got := fetchLimit(2_000_000, 3, 3*c.batch, 12*c.batch); got != c.want {
			t.Errorf("with batches of %d bytes a fetch asks for %d, want %d", c.batch, got, c.want)
		}
	}
}
