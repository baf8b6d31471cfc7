package cache

import (
	"context"
	"errors"

	"github.com/skein/skein/internal/kube/kind"
)

// Private starts an informer that no read and no loop sees, and that stops and lets go of its objects when ctx ends.
// adjust is given the settings that the kind's shared informer would have.
func (c *Cache) Private(ctx context.Context, k kind.Kind, adjust func(*Settings) error) (*Informer, error) {
	example, settings, err := c.prepare(k)
	if err == nil {
		err = adjust(&settings)
	}
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	informer := startInformer(c, k, example, settings, nil)
	c.private[informer] = struct{}{}
	unhook := context.AfterFunc(ctx, func() { informer.stop(errors.New("the informer is no longer wanted")) })
	c.goroutines.AfterFunc(informer.ctx, func() {
		unhook()
		informer.uncount()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.private, informer)
	})
	return informer, nil
}
