package partition

import (
	"hash/crc32"
	"hash/fnv"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestHashesAgreeWithTheClients(t *testing.T) {
	fnv1a := func(b []byte) uint32 {
		sum := fnv.New32a()
		_, _ = sum.Write(b)
		return sum.Sum32()
	}
	random := rand.NewChaCha8([32]byte{})
	for hash, hasher := range map[Hash]kgo.PartitionerHasher{
		Murmur2: nil, CRC32: kgo.SaramaHasher(crc32.ChecksumIEEE), FNV1a: kgo.SaramaCompatHasher(fnv1a),
	} {
		client := kgo.StickyKeyPartitioner(hasher).ForTopic("")
		for i := range 2000 {
			key, n := make([]byte, i%40), 1+i%64
			_, _ = random.Read(key)
			if got, want := hash.Of(key, int32(n)), client.Partition(&kgo.Record{Key: key}, n); int(got) != want {
				t.Fatalf("%s puts %x on %d of %d, and the client on %d", hash, key, got, n, want)
			}
		}
	}
}
