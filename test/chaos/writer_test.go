package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	namesPerKind  = 5
	writeInterval = 120 * time.Millisecond
	writeTimeout  = 10 * time.Second

	// One step in so many writes a template, and one reads the outputs or the copies.
	templateOdds = 10
	inspectOdds  = 5
	// One such read in driftOdds is followed by drift. Much more would have the appliers space out their repairs.
	driftOdds = 5
)

type outcome string

const (
	created   outcome = "created"
	updated   outcome = "updated"
	deleted   outcome = "deleted"
	recreated outcome = "recreated"
	edited    outcome = "edited as drift"
	removed   outcome = "deleted as drift"
	inspected outcome = "only read"
	refused   outcome = "refused" // by a conflict, or while a server restarts
)

// writer keeps changing a few objects of one cluster, whether or not that is joined.
type writer struct {
	cluster *cluster
	checker *checker
	random  *rand.Rand

	mu              sync.Mutex // held for each write
	paused          bool
	templatesPaused bool
	kinds           []kind
	serial          uint64 // gives incarnations and values
	outcomes        map[outcome]int
	refusal         error // the latest
}

func newWriter(c *cluster, check *checker, random *rand.Rand) *writer {
	return &writer{cluster: c, checker: check, random: random, paused: true, kinds: []kind{configMaps, secrets}, outcomes: map[outcome]int{}}
}

func (w *writer) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(writeInterval):
			w.step(ctx)
		}
	}
}

func (w *writer) step(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.paused {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var result outcome
	var err error
	switch name := objectName(w.random.IntN(namesPerKind)); {
	case w.random.IntN(inspectOdds) == 0:
		result, err = w.inspect(ctx, either(w.random.IntN(2) == 0, outputs, copies))
	case w.random.IntN(templateOdds) == 0 && !w.templatesPaused:
		result, err = w.write(ctx, templates, name)
	default:
		result, err = w.write(ctx, w.kinds[w.random.IntN(len(w.kinds))], name)
	}
	if err != nil {
		result, w.refusal = refused, err
	}
	w.outcomes[result]++
}

// inspect shows the cluster's outputs or copies to the checker, and sometimes edits or deletes one.
func (w *writer) inspect(ctx context.Context, k kind) (outcome, error) {
	found := contents{}
	if err := found.read(ctx, w.cluster, k); err != nil {
		return refused, err
	}
	w.checker.observeApplied(w.cluster.name, k, found)
	if len(found) == 0 || w.random.IntN(driftOdds) > 0 {
		return inspected, nil
	}
	o := slices.Collect(maps.Keys(found))[w.random.IntN(len(found))]
	obj := k.named(w.cluster.namespace, o.name)
	if w.random.IntN(2) == 0 {
		_, err := w.update(ctx, k, obj)
		return edited, err
	}
	w.checker.willDeleteApplied(o, found[o].UID)
	return removed, w.cluster.Client().Delete(ctx, obj, client.Preconditions{UID: new(found[o].UID)})
}

func objectName(n int) string { return "object-" + strconv.Itoa(n) }

func (w *writer) write(ctx context.Context, k kind, name string) (outcome, error) {
	obj := k.named(w.cluster.namespace, name)
	err := w.cluster.clientFor(k).Get(ctx, client.ObjectKeyFromObject(obj), obj)
	switch choice := w.random.IntN(5); {
	case apierrors.IsNotFound(err):
		return created, w.create(ctx, k, name)
	case err != nil:
		return refused, err
	case choice < 3:
		_, err := w.update(ctx, k, obj)
		return updated, err
	case choice == 3:
		return deleted, w.delete(ctx, k, obj)
	}
	if err := w.delete(ctx, k, obj); err != nil {
		return refused, err
	}
	if err = w.create(ctx, k, name); apierrors.IsAlreadyExists(err) {
		return deleted, nil // The finalizer still holds the old one.
	}
	return recreated, err
}

func (w *writer) nextSerial() string {
	w.serial++
	return strconv.FormatUint(w.serial, 10)
}

func (w *writer) create(ctx context.Context, k kind, name string) error {
	obj, serial := k.named(w.cluster.namespace, name), w.nextSerial()
	obj.SetAnnotations(map[string]string{incarnationKey: serial, valueKey: serial})
	return w.cluster.clientFor(k).Create(ctx, obj)
}

func (w *writer) update(ctx context.Context, k kind, obj client.Object) (value string, err error) {
	value = w.nextSerial()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, valueKey, value)
	return value, w.cluster.clientFor(k).Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch))
}

func (w *writer) delete(ctx context.Context, k kind, obj *unstructured.Unstructured) error {
	s, err := stateOf(obj)
	if err != nil {
		return err
	}
	w.checker.willDelete(object{w.cluster.name, k, obj.GetName()}, s.Incarnation)
	// Without the version, an API server ignores a finalizer that is added while it handles the request.
	return w.cluster.clientFor(k).Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
}

// createFixed makes the objects that are never deleted.
func (w *writer) createFixed(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.create(ctx, configMaps, canaryName), w.create(ctx, templates, canaryName),
		w.create(ctx, gadgets, canaryName), w.create(ctx, gadgets, breakableName))
}

func (w *writer) updateCanary(ctx context.Context, k kind) (value string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.update(ctx, k, k.named(w.cluster.namespace, canaryName))
}

// setPaused returns after any write that is under way.
func (w *writer) setPaused(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = paused
}

func (w *writer) setTemplatesPaused(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.templatesPaused = paused
}

func (w *writer) lastSerial() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.serial
}

func (w *writer) startWidgets() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kinds = kinds
}

// stopWidgets comes before their CRD is deleted, which takes them all along.
func (w *writer) stopWidgets() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kinds = []kind{configMaps, secrets}
	for n := range namesPerKind {
		w.checker.willDelete(object{w.cluster.name, widgets, objectName(n)}, w.serial)
	}
}

func (w *writer) results() (outcomes map[outcome]int, lastRefusal error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.outcomes), w.refusal
}
