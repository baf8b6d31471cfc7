package rows_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/skein/skein/test/internal/await"
)

// inform runs an informer of acme, which either lists or asks for initial events.
func (r *fixture) inform(lists bool) cache.Store {
	orders := r.orders().Namespace("acme")
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.Limit = 3
			return orders.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return orders.Watch(ctx, options)
		},
	}, listing(lists))
	informer := cache.NewSharedInformer(source, &unstructured.Unstructured{}, 0)
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(r.t.Context()) })
	r.t.Cleanup(running.Wait)
	return informer.GetStore()
}

type listing bool

func (l listing) IsWatchListSemanticsUnSupported() bool { return bool(l) }

// writeRandomly makes one random write, by SQL or through the API. A total is never used twice.
func (r *fixture) writeRandomly(random *rand.Rand, totals map[string]int64, total int64) {
	name, bySQL := fmt.Sprint("a", random.IntN(8)), random.IntN(2) == 0
	_, exists := totals[name]
	totals[name] = total
	spec := fmt.Sprintf("spec: {total: %d}", total)
	switch deletes := exists && random.IntN(3) == 0; {
	case deletes && bySQL:
		r.remove(name)
		delete(totals, name)
	case deletes:
		r.delete(acme + "/" + name).is(200)
		delete(totals, name)
	case exists && bySQL:
		r.change(name, fmt.Sprint("total = ", total))
	case exists:
		r.patch(acme+"/"+name, spec).is(200)
	case bySQL:
		r.sql(fmt.Sprintf("INSERT INTO orders (tenant, id, version, total) VALUES ('acme', '%s', next_version(), %d)", name, total))
	default:
		r.post(acme, order("name: "+name, spec)).is(201)
	}
}

func TestInformersConvergeUnderRandomWrites(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *fixture, mode string) {
		const rounds, writes = 4, 15
		seed := rand.Uint64()
		t.Log("seed", seed)
		random, totals := rand.New(rand.NewPCG(seed, 0)), map[string]int64{}
		r.serve(byKey("id"), mode)
		var informers []cache.Store
		for step := range int64(rounds * writes) {
			r.writeRandomly(random, totals, step)
			switch step {
			case writes / 2:
				informers = []cache.Store{r.inform(true), r.inform(false)}
			case 2*writes + writes/2:
				r.start()
			}
			if (step+1)%writes == 0 {
				await.That(t, func(c *assert.CollectT) {
					for i, informer := range informers {
						assert.Equal(c, totals, totalsIn(c, informer), "informer %d after step %d", i, step)
					}
				})
			}
		}
	})
}

func totalsIn(t require.TestingT, store cache.Store) map[string]int64 {
	totals := map[string]int64{}
	for _, item := range store.List() {
		object, ok := item.(*unstructured.Unstructured)
		require.True(t, ok)
		total, _, err := unstructured.NestedInt64(object.Object, "spec", "total")
		require.NoError(t, err)
		totals[object.GetName()] = total
	}
	return totals
}
