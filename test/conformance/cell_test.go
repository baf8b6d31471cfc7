package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// cell is one way under one fault.
type cell struct {
	way
	// program is replaced at a restart.
	program
	expected outcome
	never    string
	uids     map[string]types.UID

	mu     sync.Mutex
	failed error
}

// fail keeps the first failure, since later ones follow from it.
func (c *cell) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed == nil {
		c.failed = err
	}
}

func (c *cell) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failed
}

func (c *cell) reportsNothing(m *member) error {
	if reported := c.report(m); reported != "" {
		return fmt.Errorf("of the %s member it reports %q", m.Name, reported)
	}
	return nil
}

// monitor checks what must hold at every moment, until ctx ends.
func (c *cell) monitor(ctx context.Context, r *rig) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if c.never != "" && r.faulty.Load() {
			if reported := c.report(r.sick); strings.Contains(reported, c.never) && ctx.Err() == nil {
				c.fail(fmt.Errorf("it must never report %s, and reported %q", c.never, reported))
			}
		}
		// The flag is read again, since the fault may have ended meanwhile.
		if len(c.expected.shows) > 0 && r.shown.Load() && c.report(r.sick) == "" && r.shown.Load() {
			c.fail(errors.New("it stopped reporting the fault while that lasted"))
		}
		if c.read == nil {
			return
		}
		for _, namespace := range []namespace{first, second} {
			// A read may fail. One that succeeds must not lack an object that was there all along.
			got, err := c.read(r.sick, namespace)
			if name := nameOf(r.sick.Name, namespace, kept); err == nil && got[name] == "" && ctx.Err() == nil {
				c.fail(fmt.Errorf("a read succeeded without %s, which was never deleted: %v", name, got))
			}
		}
	}, pollInterval)
}

// deleted is told of each object that the way takes for deleted.
func (c *cell) deleted(name string) {
	if neverDeleted(name) {
		c.fail(fmt.Errorf("%s was taken for deleted, and never was", name))
	}
}

// lastingCopies returns the UIDs of what the way has written for objects that are never deleted.
func (c *cell) lastingCopies() (map[string]types.UID, error) {
	uids := map[string]types.UID{}
	for _, copies := range c.copies {
		objects, err := copies.list()
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if neverDeleted(obj.GetName()) {
				uids[copies.cluster.Name+"/"+obj.GetName()] = obj.GetUID()
			}
		}
	}
	return uids, nil
}

func (c *cell) noteCopies() (err error) {
	if c.uids, err = c.lastingCopies(); err == nil && len(c.uids) < len(c.copies) {
		err = fmt.Errorf("it has written only %v", c.uids)
	}
	return err
}

func (c *cell) sameCopies() error {
	now, err := c.lastingCopies()
	if err == nil && !maps.Equal(c.uids, now) {
		err = fmt.Errorf("copies were deleted and made again: their UIDs were %v, and are %v", c.uids, now)
	}
	return err
}

// eventually returns nil once check does, and otherwise its last error after the bound.
func eventually(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(*bound)
	for ticks := time.Tick(pollInterval); ; <-ticks {
		if err := check(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
