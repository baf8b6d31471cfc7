package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/secrets"
	"github.com/skein/skein/internal/util/goroutine"
)

// Rejection is a registration whose name is unusable or taken, or a source that cannot be read.
type Rejection struct {
	// Registration has only what describes the source.
	Registration cluster.Registration
	// Cluster is the name that is taken, if that is the reason.
	Cluster         string
	Reason, Message string
	Since           time.Time
}

type rejectionKey struct {
	provider *state
	name     string
}

// resolve tells the fleet what the providers now say of a name. It needs r.mu.
func (r *Registry) resolve(name string) {
	winner := r.winner(name)
	for _, p := range r.providers {
		if c, has := p.clusters[name]; has && p != winner && !c.Leaving {
			r.reject(p, c, Rejection{Cluster: name, Reason: secrets.ReasonNameConflict, Message: fmt.Sprintf(
				"the name %q belongs to %s, which comes first; remove or rename one of them", name, winner.clusters[name].Origin())})
		} else if has {
			delete(r.rejections, rejectionKey{p, name})
		}
	}
	if r.mustWait(name, winner) {
		r.delayed.Insert(name)
		return
	}
	r.delayed.Delete(name)
	switch {
	case winner != nil:
		registration := winner.clusters[name]
		if overlay := r.overlays[name]; len(overlay) > 0 {
			registration.Labels = labels.Merge(registration.Labels, overlay)
		}
		r.owners[name], r.sawCluster = winner, true
		r.next.Set(registration)
	case r.owners[name] != nil:
		delete(r.owners, name)
		r.next.Remove(name)
	}
}

// winner returns the first provider that has the name, or nil. A source that is being deleted has it only if no other does.
func (r *Registry) winner(name string) (winner *state) {
	for _, p := range r.providers {
		switch c, has := p.clusters[name]; {
		case has && !c.Leaving:
			return p
		case has && winner == nil:
			winner = p
		}
	}
	return winner
}

// mustWait reports whether a provider that has not synced may yet overturn what follows for the name, and still has time to.
func (r *Registry) mustWait(name string, winner *state) bool {
	if winner != nil && !winner.clusters[name].Leaving {
		return !goroutine.IsClosed(r.begun) && r.followsUnlisted(winner)
	}
	// A removal can wait longer, since the cluster is served meanwhile.
	owner := r.owners[name]
	return owner != nil && !r.overdue && slices.ContainsFunc(r.providers, func(p *state) bool { return p != owner && !p.listed })
}

func (r *Registry) followsUnlisted(p *state) bool {
	return slices.ContainsFunc(r.providers[:slices.Index(r.providers, p)], func(earlier *state) bool { return !earlier.listed })
}

// Contested reports whether the name has gone to another provider than the named one, or may go to one that has never synced.
func (r *Registry) Contested(name, provider string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	owner := r.owners[name]
	return owner != nil && (owner.Name != provider || r.followsUnlisted(owner))
}

// resolveDelayed needs r.mu.
func (r *Registry) resolveDelayed() {
	for name := range r.delayed {
		r.resolve(name)
	}
	r.updateIncomplete()
}

// rejectUnnamed needs r.mu.
func (r *Registry) rejectUnnamed(p *state, c cluster.Registration, given, nameErr error) {
	switch {
	case given == nil:
		r.reject(p, c, Rejection{Reason: r.opts.ReasonInvalidName, Message: nameErr.Error()})
	// A name such as "file /etc/config" adds nothing to an error that has the path.
	case strings.Contains(given.Error(), strings.TrimPrefix(c.Name, "file ")):
		r.reject(p, c, Rejection{Reason: c.Reason, Message: given.Error()})
	default:
		r.reject(p, c, Rejection{Reason: c.Reason, Message: c.Name + ": " + given.Error()})
	}
}

func (r *Registry) reject(p *state, c cluster.Registration, rejection Rejection) {
	key := rejectionKey{p, c.Name}
	if old := r.rejections[key]; old.Message != rejection.Message || old.Registration.Origin() != c.Origin() {
		rejection.Registration, rejection.Since = cluster.Registration{Provider: c.Provider, Source: c.Source}, time.Now()
		r.rejections[key] = rejection
		r.announce(rejection)
	}
}

func (r *Registry) announce(rejection Rejection) {
	log := r.fleet.Log().With(zap.String("cluster", rejection.Cluster), zap.String("provider", rejection.Registration.Provider))
	r.fleet.Event(log, rejection.Registration.Source, corev1.EventTypeWarning, rejection.Reason, rejection.Message)
}

// AnnounceRejections records the Events of the present rejections, which a standby has only logged.
func (r *Registry) AnnounceRejections() {
	for _, rejection := range r.Rejections() {
		r.announce(rejection)
	}
}

// Rejections returns the registrations that got no name, sorted by source.
func (r *Registry) Rejections() []Rejection {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.rejections), func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Registration.Origin(), b.Registration.Origin()), cmp.Compare(a.Message, b.Message))
	})
}
