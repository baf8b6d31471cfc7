package broker

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// plan is what the transform has made of a source.
type plan struct {
	source *wire.Object
	op     Operation
	retry  bool
	// result is nil without a transform.
	result runtime.Object

	// manifest is nil if nothing is to be written. The name in place is empty if the server is to generate it.
	manifest *wire.Manifest
	place    place
	target   endpoint.Collection
}

// plan runs the transform, and labels and places its result. A wish for a retry with no result is errRequeued.
func (j *job) plan(source *wire.Object, op Operation) (p plan, err error) {
	p = plan{source: source, op: op}
	result, gvk := runtime.Object(nil), j.toKinds[0]
	if j.transform == nil {
		result = source.Unpack()
	} else {
		from, err := source.As(j.sourceType)
		if err == nil {
			err = guard.Run(func() { result, p.retry = j.transform(from, j.attempts, op) })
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
	draft, err := wire.Draft(result, gvk)
	if err != nil {
		return p, hookError("transform", err)
	}

	if j.up {
		wire.SetLabel(draft, wire.ClusterLabel, j.clusterID)
	} else {
		wire.SetLabel(draft, wire.ClusterLabel, source.Origin)
	}
	if j.from.Namespace == "" {
		wire.SetLabel(draft, wire.NamespaceLabel, draft.GetNamespace())
	}
	if p.target, err = j.to.Place(draft, j.toNamespace); err != nil {
		return p, fmt.Errorf("%s: %w", j.to.Name, err)
	}
	p.target.Wrote = j.countWrite
	p.place = place{j.shelfFor(gvk), wire.Key{Namespace: draft.GetNamespace(), Name: draft.GetName()}}

	signature := j.signature
	signature.Namespace, signature.Name, signature.UID = source.Key.Namespace, source.Key.Name, source.UID
	if p.manifest, err = wire.NewManifest(draft, signature); err != nil {
		return p, err
	}
	implied, known := j.impliedSource(p.place.key.Name, p.manifest.OriginNamespace)
	p.manifest.Implied = known && implied == source.Key
	p.manifest.Follows, p.manifest.Shared = !j.up && op != Delete, j.up
	return p, nil
}
