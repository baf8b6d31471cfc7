package endpoint

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	"k8s.io/client-go/util/watchlist"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/compress"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// fakeWatchTimeout is longer than a test. A fake's watch ignores its timeout, so it would be taken for one that has gone silent.
const fakeWatchTimeout = 365 * 24 * time.Hour

// item is an object from the server, or else why it cannot be packed.
type item struct {
	key wire.Key
	obj *wire.Object
	err error
	// selected is false if the labels do not match, which the watch of a fake client does not check.
	selected bool
}

// adapter is the source and the store of a mirror's reflector.
type adapter struct {
	mirror     *Mirror
	selector   labels.Selector
	report     func(cache.Health)
	compressor *compress.Compressor

	watched Collection
	// A list is held back until its watch is open. A fake's watch would miss a deletion that a test makes between the two.
	items            []item
	listed, restored bool
}

func (m *Mirror) reflect(ctx context.Context, report func(cache.Health)) {
	selector, err := labels.Parse(m.Labels)
	if err != nil {
		report(cache.Health{Err: err})
		return
	}
	a := &adapter{mirror: m, selector: selector, report: report, compressor: object.CompressorFor(m.GVK)}
	reflector := cache.Reflector[item]{
		ListerWatcher: a, Store: a, Namespace: m.Namespace, Labels: m.Labels, Fields: m.Fields, WatchTimeout: m.Endpoint.WatchTimeout,
		Stream: m.Endpoint.OwnClient && features.FeatureGates().Enabled(features.WatchListClient),
	}
	if watchlist.DoesClientNotSupportWatchListSemantics(m.Endpoint.Client) { // client-go's fakes say that of themselves.
		reflector.WatchTimeout = cmp.Or(reflector.WatchTimeout, fakeWatchTimeout)
	}
	reflector.Run(ctx)
}

// List implements cache.ListerWatcher.
func (a *adapter) List(ctx context.Context, namespace string, opts metav1.ListOptions, visit func(runtime.Object) error) (metav1.ListInterface, error) {
	from, err := a.mirror.Endpoint.Collection(a.mirror.GVK, namespace)
	if err != nil {
		return nil, err
	}
	page, err := from.page(ctx, opts)
	if err != nil {
		return nil, err
	}
	return page, page.EachListItem(visit)
}

// Watch implements cache.ListerWatcher.
func (a *adapter) Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (_ watch.Interface, err error) {
	if a.watched, err = a.mirror.Endpoint.Collection(a.mirror.GVK, namespace); err != nil {
		return nil, err
	}
	// The caller's client may have no timeout, and the reflector bounds a watch only once it is open.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(requestTimeout, cancel).Stop()
	stream, err := a.watched.client.Watch(ctx, opts)
	if err != nil {
		cancel()
		return nil, err
	}
	return cancellingWatch{stream, cancel}, nil
}

type cancellingWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancellingWatch) Stop() {
	w.Interface.Stop()
	w.cancel()
}

// Decode implements cache.Store.
func (a *adapter) Decode(received runtime.Object) (item, cache.Identity, error) {
	named, err := meta.Accessor(received)
	if err != nil {
		return item{}, cache.Identity{}, err
	}
	id := cache.IdentityOf(named)
	it := item{key: id.Key, selected: a.selector.Matches(labels.Set(named.GetLabels()))}
	untyped, ok := received.(*unstructured.Unstructured)
	if !ok { // A fake's tracker may have been given a Go type.
		untyped, it.err = content.Unstructured(received, a.mirror.GVK)
	}
	if it.err == nil {
		it.obj, it.err = wire.Pack(untyped, a.mirror.Endpoint.Annotation, a.compressor)
	}
	return it, id, nil
}

// Put implements cache.Store.
func (a *adapter) Put(it item) {
	if !it.selected {
		it = item{key: it.key}
	}
	a.mirror.apply(it)
}

// Delete implements cache.Store.
func (a *adapter) Delete(it item) { a.mirror.apply(item{key: it.key}) }

// Replace implements cache.Store.
func (a *adapter) Replace(items []item, restored bool) {
	a.items, a.listed, a.restored = items, true, a.restored || restored
}

// Report implements cache.Store.
func (a *adapter) Report(_ context.Context, live bool, err error) {
	m := a.mirror
	m.mu.Lock()
	m.setHealthLocked(live, err)
	if live {
		if a.listed {
			m.replaceLocked(a.watched, a.items, a.restored)
		}
		m.announceWatchLocked()
		a.items, a.listed, a.restored = nil, false, false
	}
	m.mu.Unlock()
	a.report(cache.Health{Live: live, Err: err})
}
