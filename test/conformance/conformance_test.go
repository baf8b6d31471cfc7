// Package conformance_test plays each fault to every way of using skein at once, on real API servers and on both list paths.
//
// ways_test.go and faults_test.go hold the two tables. A fault hits one member, the sick one, and never the healthy one.
package conformance_test

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/pkg/fleettest"
)

var atOnce = flag.Int("conformance.parallel", 2, "how many faults are played at once on each list path")

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	m.Run()
}

func TestConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts API servers")
	}
	for path, plainLists := range map[string]bool{"streamed": false, "plain": true} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			shared := startServers(t, fleettest.Options{PlainLists: plainLists})
			run := func(f fault) {
				t.Run(f.name, func(t *testing.T) {
					servers := shared
					if f.http1 {
						servers = startServers(t, fleettest.Options{PlainLists: plainLists, HTTP1: true})
					}
					play(newRig(t, servers), f)
				})
			}
			// Most of a fault's time is spent waiting, so more run at once than t.Parallel would allow.
			var playing errgroup.Group
			playing.SetLimit(*atOnce)
			for _, f := range faults() {
				if !f.alone {
					playing.Go(func() error {
						run(f)
						return nil
					})
				}
			}
			assert.NoError(t, playing.Wait())
			for _, f := range faults() {
				if f.alone {
					run(f)
				}
			}
		})
	}
}

// play takes all ways through one fault, and then reports each as a subtest.
func play(r *rig, f fault) {
	for _, w := range ways() {
		if expected := f.outcomeOf(w); !expected.inapplicable {
			r.cells = append(r.cells, &cell{way: w, expected: expected, never: f.never})
		}
	}
	defer report(r, f)
	if f.prepare != nil {
		f.prepare(r)
	}
	r.start()
	defer func() { r.stop() }()
	r.await("before the fault", r.converged)
	r.await("before the fault", (*cell).noteCopies)

	r.faulty.Store(true)
	heal := f.inject(r)
	r.await("the fault must show", r.shows)
	r.shown.Store(true)
	r.change()
	r.editCopies()
	r.await("the healthy member must go on", func(c *cell) error {
		return errors.Join(c.current(r.healthy, first), c.current(r.healthy, second), c.reportsNothing(r.healthy))
	})
	for _, namespace := range f.served {
		r.await("the sick member must be served", func(c *cell) error { return c.current(r.sick, namespace) })
	}
	r.await("the fault must still show", r.shows)

	r.shown.Store(false)
	if heal != nil {
		heal()
	}
	r.await("after the fault", r.converged)
	r.await("nothing may be destroyed", (*cell).sameCopies)
	r.finished = true
}

func report(r *rig, f fault) {
	for _, w := range ways() {
		r.Run(w.name, func(t *testing.T) {
			if expected := f.outcomeOf(w); expected.inapplicable {
				t.Skip(expected.words)
			}
			for _, c := range r.cells {
				if c.name == w.name {
					assert.NoError(t, c.failure())
				}
			}
			assert.True(t, r.finished, "the fault was not played to its end")
		})
	}
}

// await waits until check passes for each way. One for which it does not has failed, and is not waited for again.
func (r *rig) await(step string, check func(*cell) error) {
	var waiting sync.WaitGroup
	began := time.Now()
	for _, c := range r.cells {
		if c.failure() == nil {
			waiting.Go(func() {
				if err := eventually(r.Context(), func() error { return check(c) }); err != nil {
					c.fail(fmt.Errorf("%s: %w\nof the sick member it reports %q", step, err, c.report(r.sick)))
				}
				if took := time.Since(began); took > 5*time.Second {
					r.Logf("%s: %s: %s took %.0f s", r.Name(), step, c.name, took.Seconds())
				}
			})
		}
	}
	waiting.Wait()
}

// shows checks that the way tells its user of the fault, in the expected words.
func (r *rig) shows(c *cell) error {
	reported := c.report(r.sick)
	for _, word := range c.expected.shows {
		if !strings.Contains(reported, word) {
			return fmt.Errorf("the report lacks %q", word)
		}
	}
	return nil
}

// converged checks that the way has what the servers hold, has written all that it should, and reports nothing.
func (r *rig) converged(c *cell) error {
	for _, m := range r.members() {
		if err := errors.Join(c.current(m, first), c.current(m, second), c.reportsNothing(m)); err != nil {
			return err
		}
		if c.written != nil {
			if err := c.written(m); err != nil {
				return err
			}
		}
	}
	return nil
}
