package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// errMisconfigured marks a clean-up that is skipped because a wrong configuration is the likely reason for it.
var errMisconfigured = errors.New("it is not deleted")

// checkClusterID fails for an export that has reappeared since its clean-up. That means another member uses the same cluster ID.
func (j *job) checkClusterID(obj *wire.Object) error {
	if _, returned := j.cleaned.Get(obj.Source.UID); !returned {
		return nil
	}
	j.noteCleaned(obj)
	return fmt.Errorf("%w, since it has been written again after a clean-up; give each member a cluster ID of its own, not %q", errMisconfigured, j.clusterID)
}

// noteCleaned remembers that obj was cleaned up, for longer than another member's repair or a retry of checkClusterID can take.
func (j *job) noteCleaned(obj *wire.Object) {
	if j.up && obj.Source.UID != "" {
		j.cleaned.Set(obj.Source.UID, struct{}{}, 2*workqueue.DefaultMaxBackoff)
	}
}

// checkSelection fails for a copy that a changed configuration no longer selects, if one of the kind's selectors matches nothing, as after a
// typo. source is rebuilt from the copy.
func (j *job) checkSelection(ctx context.Context, at location, source *wire.Object) error {
	// A syncer with no name removes only what the same configuration has made.
	if j.sourceTemplate.Syncer == "" {
		return nil
	}
	siblings := slices.DeleteFunc(at.targetIndex.siblings(), func(sibling *pipeline) bool { return sibling.sourceTemplate.Kind != j.sourceTemplate.Kind })
	n := slices.IndexFunc(siblings, func(sibling *pipeline) bool { return !sibling.sources.Any(sibling.passes) })
	if n < 0 || slices.ContainsFunc(siblings, func(sibling *pipeline) bool { return sibling.selects(source) }) {
		return nil
	}
	if j.watches(j.key) {
		from, err := j.from.Endpoint.Collection(j.from.GVK, j.key.Namespace)
		if err != nil {
			return err
		}
		named, err := from.Find(ctx, j.key.Name, endpoint.Selectors{})
		if err != nil {
			return fmt.Errorf("looking for its source in %s: %w", j.from.Endpoint.Name, err)
		}
		if exists := named != nil && named.UID != "" && named.UID == source.UID; !exists {
			return nil
		}
	}
	idle := siblings[n].from
	return fmt.Errorf("%w while namespace %q, labels %q and fields %q select nothing in %s; correct them, or delete the copy",
		errMisconfigured, idle.Namespace, idle.Labels, idle.Fields, idle.Endpoint.Name)
}

// selects reports whether the pipeline's namespace and selectors match source.
func (p *pipeline) selects(source *wire.Object) bool {
	byLabel, labelErr := labels.Parse(p.from.Labels)
	byField, fieldErr := fields.ParseSelector(p.from.Fields)
	if labelErr != nil || fieldErr != nil { // NewSyncer has checked both.
		return false
	}
	obj, values := source.Unpack(), fields.Set{}
	for _, required := range byField.Requirements() {
		if value, found, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(required.Field, ".")...); found {
			values[required.Field] = fmt.Sprint(value)
		}
	}
	return p.watches(source.Key) && byLabel.Matches(labels.Set(obj.GetLabels())) && byField.Matches(values)
}
