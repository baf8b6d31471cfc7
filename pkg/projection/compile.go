package projection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
)

var errGroupNotAllowed = errors.New("spec.resource.group: the server allows only groups")

func (c *Controller) clusterProjections() dynamic.ResourceInterface {
	return c.opts.Client.Resource(v1alpha1.SchemeGroupVersion.WithResource("customresourceprojections"))
}

// compile brings one projection up to date. It rebuilds only what has changed, so that open watches continue.
func (c *Controller) compile(ctx context.Context, of id) workqueue.Outcome {
	ctx = logging.With(ctx, zap.String("projection", of.name))
	written, found, err := c.read(ctx, of)
	if err != nil {
		logging.From(ctx).Warn("Cannot read the projection", zap.Error(err))
		return workqueue.Outcome{Retry: true}
	}
	c.mu.Lock()
	p := c.stateOf(of)
	p.written = written
	before := p.compiled
	_, reserved := c.static[of.name]
	c.mu.Unlock()

	after := compiled{of: written}
	switch {
	case !found:
		if before.tried() {
			logging.From(ctx).Info("The projection is gone")
		}
	case reserved && !of.static:
		after.refusal, after.failure = reasonNameReserved, errors.New("metadata.name: a file of the server has a projection of that name")
	default:
		after = c.rebuild(ctx, of, before, written)
	}
	unconfirmed := c.endWithdrawnAccess(ctx, before, &after)
	if after.serving == nil && errors.Is(after.failure, errGroupNotAllowed) {
		after.refusal = reasonGroupNotAllowed
	}
	c.replace(ctx, p, after)

	_, invalid := errors.AsType[plan.Invalid](after.failure)
	final := invalid || after.refusal != "" || written.unreadable != nil
	return workqueue.Outcome{Retry: unconfirmed || after.retry || after.failure != nil && !final || after.serving != nil && !after.isVerified()}
}

// endWithdrawnAccess stops a previous version whose Secret was deleted or no longer allows projections. It reports true if the Secret could
// not be read.
func (c *Controller) endWithdrawnAccess(ctx context.Context, before compiled, after *compiled) (unconfirmed bool) {
	if after.failure == nil || after.serving == nil {
		return false
	}
	reading, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	_, err := c.opts.Compiler.dsn(reading, c.opts.Client, after.serving.plan.Spec.DataSource)
	if !errors.As(err, &noDSNError{}) {
		return err != nil
	}
	if after.serving != before.serving {
		c.retire(ctx, after.serving)
	}
	after.serving, after.verified = nil, nil
	after.failure, after.retry = withStopped(after.failure, err), true
	return false
}

func (c *Controller) read(ctx context.Context, of id) (written definition, found bool, err error) {
	if of.static {
		c.mu.Lock()
		defer c.mu.Unlock()
		written, found = c.static[of.name]
		return written, found, nil
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	obj, err := c.clusterProjections().Get(ctx, of.name, metav1.GetOptions{})
	if err != nil {
		return written, false, client.IgnoreNotFound(err)
	}
	status, err := statusOf(obj)
	if err != nil {
		return written, false, err
	}
	written = decode(yaml.Document{Source: "the projection cannot be read", Object: obj})
	written.lastValid = status.LastValid
	return written, true, nil
}

// replace stores the result of a compilation. An empty result means that the projection is gone.
func (c *Controller) replace(ctx context.Context, p *state, after compiled) {
	var previous *serving
	c.update(ctx, func() {
		before := p.declaredResources()
		previous, p.compiled = p.serving, after
		if !after.tried() {
			p.uncount()
			delete(c.projections, p.id)
		}
		for _, declared := range slices.Concat(before, p.declaredResources()) {
			c.registrations.Add(declared.GroupVersion())
		}
		c.reports.Add(p.id)
	})
	if previous != after.serving {
		c.retire(ctx, previous)
	}
}

func (c compiled) isVerified() bool { return c.verified != nil && c.verified.equal(c.serving.config) }

// rebuild compiles the projection. If that fails, the previous version keeps serving.
func (c *Controller) rebuild(ctx context.Context, of id, before compiled, written definition) compiled {
	after := compiled{of: written}
	if before.tried() && before.of.UID == written.UID {
		after.serving, after.verified = before.serving, before.verified
	}
	var unserved error
	// Schemas pass through a lot of third-party code, and a panic there must not stop the other projections.
	after.failure = goroutine.Recover(func() error {
		wanted, err := c.resolve(ctx, written)
		if unserved = c.servePrevious(ctx, of, &after, wanted); err != nil {
			return err
		}
		if previous := after.serving; previous != before.serving {
			defer func() {
				if after.serving != previous {
					c.retire(ctx, previous)
				}
			}()
		}
		if after.serving != nil && after.serving.equal(*wanted) {
			return c.confirm(ctx, of, &after)
		}
		return c.try(ctx, of, &after, *wanted)
	})
	if after.retry = after.failure != nil && unserved != nil; after.retry && after.serving == nil {
		after.failure = withStopped(after.failure, unserved)
	}
	return after
}

// withStopped adds to failure why the previous version has stopped serving too.
func withStopped(failure, cause error) error {
	if strings.Contains(failure.Error(), cause.Error()) {
		return failure
	}
	return fmt.Errorf("%w; the previous version has stopped, since %s", failure, cause.Error())
}

func (c *Controller) resolve(ctx context.Context, written definition) (*config, error) {
	// A projection that cannot be read may have no group at all.
	if group := written.declared().Group; !c.opts.APIService.allows(group) && (group != "" || written.unreadable == nil) {
		return nil, fmt.Errorf("%w under %s", errGroupNotAllowed, strings.Join(c.opts.APIService.AllowedGroupSuffixes, ", "))
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	wanted, err := c.opts.Compiler.resolve(ctx, c.opts.Client, written)
	if err != nil {
		return nil, err
	}
	return &wanted, nil
}

// try serves a new config unless the database rejects it, or its objects would look deleted. If the database does not answer, the config is
// served unverified.
func (c *Controller) try(ctx context.Context, of id, into *compiled, wanted config) error {
	candidate, err := c.open(ctx, of, wanted)
	if err != nil {
		return err
	}
	if err = candidate.verify(ctx); err == nil && into.serving != nil {
		err = candidate.store.CheckColumns(ctx)
	}
	verified := err == nil
	// The Secret may have a new password before the database does, so the working version stays.
	early := database.Is(err, database.Refused) && into.serving != nil && into.serving.db.Down() == nil
	if verified || isNoAnswer(err) && !early {
		err = c.checkIdentity(ctx, of, into.serving, candidate, verified)
	}
	if err != nil {
		c.retire(ctx, candidate)
		return err
	}
	if into.serving = candidate; verified {
		into.verified = &wanted
	}
	candidate.warn(logging.From(ctx))
	return nil
}

// confirm verifies a config that was served while the database was down. If the database rejects it, the last verified one is served again.
func (c *Controller) confirm(ctx context.Context, of id, into *compiled) error {
	if into.isVerified() || into.serving.db.Down() != nil {
		return nil //nolint:nilerr // An outage says nothing about the config.
	}
	problem := into.serving.verify(ctx)
	if problem == nil {
		into.verified = new(into.serving.config)
	}
	if problem == nil || isNoAnswer(problem) {
		return nil
	}
	var err error
	if into.serving = nil; into.verified != nil {
		into.serving, err = c.open(ctx, of, *into.verified)
	}
	return errors.Join(problem, err)
}

func isNoAnswer(err error) bool {
	return database.IsDown(err) || database.Is(err, database.TimedOut) || database.Is(err, database.Contended) || errors.Is(err, context.Canceled)
}
