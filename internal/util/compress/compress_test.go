package compress

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noise does not compress.
func noise(seed byte, length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It never fails.
	return data
}

func TestValuesOfEverySizeComeBack(t *testing.T) {
	for _, c := range []*Compressor{nil, {}} {
		var writers sync.WaitGroup
		for seed := range uint64(4) {
			writers.Go(func() {
				random, common := rand.New(rand.NewPCG(seed, 0)), noise(0, 1<<17)
				part := func() []byte {
					return slices.Concat(common[:random.IntN(1<<random.IntN(18))], noise(byte(random.Uint32()), random.IntN(1<<random.IntN(18))))
				}
				for range 200 {
					head, body := part(), part()
					v := c.Compress(head, body)
					assert.True(t, bytes.Equal(head, v.Head()) && bytes.Equal(body, v.Body()), "seed %d, lengths %d and %d", seed, len(head), len(body))
					assert.Less(t, v.Size(), len(head)+len(body)+32)
				}
			})
		}
		writers.Wait()
	}
}

func TestAFirstValueThatIsUnlikeTheRestDoesNotSpoilThem(t *testing.T) {
	var c Compressor
	values := []Value{c.Compress(nil, noise(1, 1<<20))}
	for range 300 {
		values = append(values, c.Compress(nil, noise(2, 2000)))
	}
	require.Less(t, values[300].Size(), 50)
}

func TestAFullDictionaryIsRenewedWhenTheValuesChange(t *testing.T) {
	var c Compressor
	var last Value
	for shape := range byte(4) {
		dictionaries := map[*dictionary]bool{}
		for n := range 20_000 {
			next := c.Compress(nil, slices.Concat(noise(shape, 1700), noise(byte(10+n%200), 300)))
			runtime.KeepAlive(last) // Or the dictionary could go between two values.
			if last = next; n >= 10_000 {
				dictionaries[last.dictionary] = true
			}
		}
		require.Less(t, last.Size(), 400, "shape %d", shape)
		require.Len(t, dictionaries, 1, "while they stay alike, it must stay too")
	}
}

func TestDictionariesCostLittleBesideTheirValues(t *testing.T) {
	var c Compressor
	dictionaries, written := map[*dictionary]bool{}, 0
	for n := range 5000 {
		v := c.Compress(nil, noise(byte(n), 1000))
		dictionaries[v.dictionary], written = true, written+v.Size()
	}
	held := 0
	for d := range dictionaries {
		require.LessOrEqual(t, len(d.content), maxDictionary)
		held += len(d.content)
	}
	require.Less(t, held, written/20)
}

func TestADictionaryGoesWithItsLastValue(t *testing.T) {
	var c Compressor
	first, second := c.Compress(nil, noise(1, 1000)), c.Compress(nil, noise(1, 1000))
	content := weak.Make(&first.dictionary.content[0])
	runtime.GC()
	require.NotNil(t, content.Value())
	require.Equal(t, noise(1, 1000), second.Body())

	runtime.GC()
	require.Nil(t, content.Value())
	require.Equal(t, noise(2, 1000), c.Compress(nil, noise(2, 1000)).Body())
}
