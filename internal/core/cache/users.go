package cache

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/internal/kube/kind"
)

// refusedReadsExpire is how long reads keep an informer whose kind is refused, after the last of them.
// Otherwise one look for an optional CRD would leave the cluster degraded for as long as it is connected.
const refusedReadsExpire = 5 * time.Minute

var errUnused = errors.New("the informer has no users left")

// user keeps an informer running until ctx ends.
type user struct {
	ctx       context.Context
	onlyReads bool
}

// asKey returns ctx in a form that can be a map's key, which a program's own type of context may not be.
func asKey(ctx context.Context) context.Context { return &struct{ context.Context }{ctx} }

type readerKey struct{}

// ScopeReads returns a context whose cached reads keep their informers only until ctx ends, also through contexts derived from it.
// Other reads keep theirs for as long as the cache runs.
func ScopeReads(ctx context.Context) context.Context {
	return context.WithValue(ctx, readerKey{}, asKey(ctx))
}

func (c *Cache) readerOf(ctx context.Context) user {
	// Where the scope has ended and ctx has not, the caller has detached itself from it.
	if scope, ok := ctx.Value(readerKey{}).(context.Context); ok && (scope.Err() == nil || ctx.Err() != nil) {
		return user{ctx: scope, onlyReads: true}
	}
	return user{ctx: c.ctx, onlyReads: true}
}

// Informer returns the informer for k without waiting for it to sync. It runs for as long as the cache does.
func (c *Cache) Informer(k kind.Kind) (*Informer, error) { return c.acquire(user{ctx: c.ctx}, k) }

// acquire returns the shared informer for k, which it starts if need be.
func (c *Cache) acquire(u user, k kind.Kind) (*Informer, error) {
	c.mu.RLock()
	informer := c.informers[k]
	using := informer != nil && informer.users[u] != nil
	c.mu.RUnlock()
	if using {
		return informer, nil
	}
	example, settings, err := c.prepare(k)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informers[k] == nil {
		c.informers[k] = startInformer(c, k, example, settings, c.indexes[k])
	}
	c.addUser(c.informers[k], u)
	return c.informers[k], nil
}

// Private starts an informer that nobody else sees, and that stops when ctx ends.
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
	c.addUser(informer, user{ctx: ctx})
	return informer, nil
}

// addUser needs c.mu.
func (c *Cache) addUser(i *Informer, u user) {
	if i.users[u] == nil && !i.IsStopped() {
		i.users[u] = context.AfterFunc(u.ctx, func() { c.release(i, func(other user) bool { return other == u }) })
	}
}

// release takes the users that match off an informer, and stops it if none is left.
func (c *Cache) release(i *Informer, matches func(user) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for u, unhook := range i.users {
		if matches(u) {
			unhook()
			delete(i.users, u)
		}
	}
	if len(i.users) > 0 {
		return
	}
	i.stop(errUnused)
	delete(c.private, i)
	if c.informers[i.kind] == i {
		delete(c.informers, i.kind)
	}
}

// remove stops an informer, whoever uses it.
func (c *Cache) remove(i *Informer, cause error) {
	i.stop(cause)
	c.release(i, func(user) bool { return true })
}

// expireReads is called after each attempt that the server has refused in every namespace.
func (i *Informer) expireReads() {
	if time.Since(i.started)-time.Duration(i.lastRefusal.Load()) > refusedReadsExpire {
		i.cache.release(i, func(u user) bool { return u.onlyReads })
	}
}

func (i *Informer) noteRefusal() { i.lastRefusal.Store(int64(time.Since(i.started))) }
