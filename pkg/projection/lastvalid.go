package projection

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/plan"
)

// spec returns a spec with the schema inlined, so that it compiles even if the CRD of schemaFrom is gone. It has no DSN.
func (r config) spec() *v1alpha1.ProjectionSpec {
	spec := r.plan.Spec.DeepCopy()
	spec.Resource.Schema, spec.Resource.SchemaFrom = r.plan.Schema.Props.DeepCopy(), nil
	return spec
}

// servePrevious updates the version that serves while an edit is rejected. After a restart, that is the one in status.lastValid. It reads that
// version's own Secret, so that a password can be rotated while an edit is broken. wanted is nil if the edit is invalid.
func (c *Controller) servePrevious(ctx context.Context, of id, into *compiled, wanted *config) error {
	spec := into.of.lastValid
	if into.serving != nil {
		spec = into.serving.spec()
	}
	if spec == nil || !c.opts.APIService.allows(spec.Resource.Group) || wanted != nil && equality.Semantic.DeepEqual(spec, wanted.spec()) {
		return nil
	}
	reading, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	var previous config
	var err error
	if into.serving != nil {
		previous.plan = into.serving.plan
	} else if previous.plan, err = plan.Compile(reading, *spec, nil); err != nil {
		return fmt.Errorf("status.lastValid: %w", err)
	} else if previous.plan.Schema == nil {
		return errors.New("status.lastValid has no schema of its own")
	}
	if previous.dsn, err = c.opts.Compiler.dsn(reading, c.opts.Client, previous.plan.Spec.DataSource); err != nil {
		return err
	}
	if into.serving != nil && into.serving.equal(previous) {
		return nil
	}
	if err := c.try(ctx, of, into, previous); err != nil {
		return err
	}
	if into.verified == nil {
		into.verified = &previous // The database accepted it before the restart.
	}
	return nil
}
