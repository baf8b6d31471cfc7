package projection

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/store"
)

// checkIdentity fails for an edit after which the objects would look deleted, since the garbage collector would delete what they own. It also
// fails if the edit might have that effect and the database does not answer.
func (c *Controller) checkIdentity(ctx context.Context, of id, previous, candidate *serving, verified bool) error {
	// Without a cluster there is no garbage collector.
	if c.opts.Client == nil || previous == nil || equality.Semantic.DeepEqual(identityOf(previous.plan), identityOf(candidate.plan)) {
		return nil
	}
	objects, err := previous.store.Identities(ctx)
	tooSlow := verified && database.Is(err, database.TimedOut)
	if err != nil && (!isNoAnswer(err) || tooSlow || previous.dsn != candidate.dsn) {
		return nil // The previous version cannot be read, and the edit may be the repair.
	}
	if err == nil {
		err = candidate.store.CheckKeeps(ctx, objects)
	}
	if errors.As(err, &store.LossError{}) {
		remedy := "replace the projection with kubectl replace --force"
		if of.static {
			remedy = "give the projection another metadata.name"
		}
		return fmt.Errorf("%w, so the garbage collector could delete what the objects own; if that is meant, %s", err, remedy)
	} else if err != nil {
		return fmt.Errorf("the edit cannot be compared with the previous version: %w", err)
	}
	return nil
}

// identityOf returns the parts of a spec that decide which objects there are.
func identityOf(p *plan.Plan) []any {
	spec := p.Spec
	parts := []any{p.Kind.GroupKind(), spec.DataSource.SecretRef, spec.DataSource.DSNKey, spec.Mapping, spec.Queries.List, spec.Queries.Get}
	if spec.Watch != nil && spec.Watch.Query != nil {
		parts = append(parts, spec.Watch.Query)
	}
	return parts
}
