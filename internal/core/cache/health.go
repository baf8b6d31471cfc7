package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
)

// Why an informer is not current. Package multicluster exports and explains them.
const (
	ReasonKindNotServed = "KindNotServed"
	ReasonForbidden     = "Forbidden"
	ReasonWatchFailed   = "WatchFailed"
	ReasonInvalidObject = "InvalidObject"
)

// Health says how well an informer knows its kind. Its zero value means that it is about to start.
type Health struct {
	// Synced is whether the first list is in. It leaves out Unlisted, and stays true through an outage.
	Synced bool
	// Listing is whether some namespace's first list is under way.
	Listing bool
	// Live is whether every namespace has an open watch.
	Live bool
	// Err is why the last attempt failed, in one of the namespaces.
	Err error
	// Lists counts the lists that the informer has taken. Versions have an order only between two lists:
	// a restored server goes back to lower ones, and the informer then lists again.
	Lists int
	// Unlisted are the namespaces that the server has refused from the start, while it serves others.
	Unlisted []string
	// Invalid names the objects that cannot be decoded or transformed. Each keeps its last readable state.
	Invalid error
	// NeverRead is one of those that has no such state, and so is missing from the informer although it exists.
	NeverRead *client.ObjectKey
	// NeverReadIn are the namespaces of all such objects, sorted.
	NeverReadIn []string
	// TakenOver is whether Informer.TakeOver has been called.
	TakenOver bool

	// cold is the result of Cold, if that differs. outdated is set in it, and names the namespaces whose objects are to be held back.
	cold     *Health
	outdated []string
}

// Reason classifies the health. It is empty if nothing is wrong, and during an outage, which is the whole cluster's state.
func (h Health) Reason() string {
	switch {
	case meta.IsNoMatchError(h.Err):
		return ReasonKindNotServed
	case apierrors.IsForbidden(h.Err):
		return ReasonForbidden
	case h.Err != nil && !errors.Is(h.Err, transport.ErrNotConnected):
		return ReasonWatchFailed
	case h.Invalid != nil:
		return ReasonInvalidObject
	default:
		return ""
	}
}

// Message gives the cause behind Reason, and the remedy.
func (h Health) Message(k kind.Kind) string {
	switch h.Reason() {
	case ReasonKindNotServed:
		return fmt.Sprintf("the cluster does not serve %s; install its CRD and the watch starts by itself", k)
	case ReasonForbidden:
		return fmt.Sprintf("%v; grant list and watch on %s and the watch starts by itself", h.Err, k)
	case ReasonWatchFailed:
		return fmt.Sprintf("cannot watch %s: %v", k, h.Err)
	case ReasonInvalidObject:
		return fmt.Sprintf("cannot read %s %v", k, h.Invalid)
	default:
		return ""
	}
}

// forbiddenOrNotServed tells these two answers from an outage, through which the cache may still be read.
func forbiddenOrNotServed(err error) bool {
	return apierrors.IsForbidden(err) || meta.IsNoMatchError(err)
}

// status is an informer's health at one moment, for reads.
type status struct {
	Health
	// namespaces are copies.
	namespaces []namespaceStore
	// changed is closed when there is a newer status.
	changed chan struct{}
	// takeover is nil until TakeOver. The informer's lock guards its fields.
	takeover *takeover
}

// Health returns how the informer is doing.
func (i *Informer) Health() Health { return i.status.Load().Health }

// report records the result of an attempt in some namespaces.
func (i *Informer) report(ctx context.Context, namespaces []*namespaceStore, live bool, err error) {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		err = i.clearIfGone(ctx, namespaces)
	}
	i.mu.Lock()
	for _, s := range namespaces {
		// An outage says nothing new about a refusal. Without this, the cluster would be ready for a moment after it.
		if _, unanswered := errors.AsType[*url.Error](err); unanswered && forbiddenOrNotServed(s.err) {
			continue
		}
		if forbiddenOrNotServed(err) && !forbiddenOrNotServed(cmp.Or(s.err, s.watchErr)) {
			i.noteRefusal()
		}
		s.live, s.err, s.watchErr = live, err, nil
		if s.justListed {
			s.justListed, s.watchErr = false, err
		}
	}
	allRefused := !slices.ContainsFunc(i.namespaces, func(s *namespaceStore) bool { return !forbiddenOrNotServed(s.err) })
	i.publish()
	i.mu.Unlock()
	if allRefused {
		i.expireReads()
	}
}

// publish tells reads, listeners and the cluster's status of the present health. It needs i.mu.
func (i *Informer) publish() { i.publishWith(i.status.Load().takeover) }

func (i *Informer) publishWith(t *takeover) {
	now := &status{Health: Health{Live: true, Lists: i.lists, TakenOver: t != nil}, changed: make(chan struct{}), takeover: t}
	var waiting bool
	for _, s := range i.namespaces {
		now.namespaces = append(now.namespaces, *s)
		now.Live = now.Live && s.live
		if err := cmp.Or(s.err, s.watchErr); now.Err == nil || forbiddenOrNotServed(err) && !forbiddenOrNotServed(now.Err) {
			now.Err = err
		}
		if !s.listed {
			now.Unlisted, now.Listing = append(now.Unlisted, s.name), now.Listing || s.err == nil
			// A namespace that is deleted takes the account's permissions in it along, so it may never be listed.
			waiting = waiting || !apierrors.IsForbidden(s.err)
		}
	}
	if now.Synced = i.HasSynced() || !waiting && len(now.Unlisted) < len(i.namespaces); !now.Synced {
		now.Unlisted = nil
	}
	now.NeverRead, now.Invalid = i.describeInvalid()
	now.NeverReadIn = i.unreadKeys.namespaces()
	now.setCold()
	previous := i.status.Swap(now)
	if now.Synced {
		i.synced.Set()
	}
	close(previous.changed)

	for l := range i.listeners {
		i.sendHealth(l)
	}
	i.reportProblem()
}

// reportProblem needs i.mu.
func (i *Informer) reportProblem() {
	if i.cache.opts.Report == nil {
		return
	}
	var health Health
	if i.subscribers == 0 && !i.IsStopped() {
		health = i.Health()
	}
	if reason := health.Reason(); reason != "" || i.hasProblem {
		i.hasProblem = reason != ""
		i.cache.opts.Report("cache of "+i.kind.Describe(), reason, health.Message(i.kind))
	}
}
