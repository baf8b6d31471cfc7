package broker

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// plan is the write that results from transforming a source.
type plan struct {
	source *wire.Object
	op     Operation
	retry  bool
	// result is nil without a transform.
	result runtime.Object

	// manifest is nil if nothing is to be written. The name in location is empty if the server is to generate it.
	manifest *wire.Manifest
	location location
	target   endpoint.Collection
}

// plan runs the transform, labels its result and chooses its location. It returns errRequeued if the transform asks for a retry and has no
// result.
func (j *job) plan(source *wire.Object, op Operation) (p plan, err error) {
	p = plan{source: source, op: op}
	result, gvk := runtime.Object(nil), j.toKinds[0]
	if j.transform == nil {
		result = source.Unpack()
	} else {
		from, err := source.As(j.sourceType)
		if err == nil {
			err = goroutine.RecoverFunc(func() { result, p.retry = j.transform(from, j.attempts, op) })
		}
		switch {
		case err == nil && kind.IsNil(result) && p.retry:
			return p, errRequeued
		case err != nil || kind.IsNil(result):
			return p, hookError("transform", err)
		}
		if gvk, err = kindOf(result, j.syncer.scheme); err == nil && !slices.Contains(j.toKinds, gvk) {
			err = fmt.Errorf("it returned a %s, not a %s", kindName(gvk), kindName(j.toKinds[0]))
		}
		if err != nil {
			return p, hookError("transform", err)
		}
		p.result = result
	}
	desired, err := wire.Desired(result, gvk)
	if err != nil {
		return p, hookError("transform", err)
	}

	if j.up {
		wire.SetLabel(desired, wire.ClusterLabel, j.clusterID)
	} else {
		wire.SetLabel(desired, wire.ClusterLabel, source.Origin)
	}
	if j.from.Namespace == "" {
		wire.SetLabel(desired, wire.NamespaceLabel, desired.GetNamespace())
	}
	if p.target, err = j.to.Place(desired, j.toNamespace); err != nil {
		return p, fmt.Errorf("%s: %w", j.to.Name, err)
	}
	p.target.Wrote = j.countWrite
	p.location = location{j.targetIndexFor(gvk), wire.Key{Namespace: desired.GetNamespace(), Name: desired.GetName()}}

	sourceTemplate := j.sourceTemplate
	sourceTemplate.Namespace, sourceTemplate.Name, sourceTemplate.UID = source.Key.Namespace, source.Key.Name, source.UID
	if p.manifest, err = wire.NewManifest(desired, sourceTemplate); err != nil {
		return p, err
	}
	implied, known := j.impliedSource(p.location.key.Name, p.manifest.OriginNamespace)
	p.manifest.Implied = known && implied == source.Key
	p.manifest.Follows, p.manifest.Shared = !j.up && op != Delete, j.up
	return p, nil
}
