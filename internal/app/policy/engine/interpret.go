package engine

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/app/policy/kinds"
)

// SetCRD records the schema of a CustomResourceDefinition's kind and where it has its replicas, and returns the versions for which that has
// changed. It ignores any other object, and keeps parts of definition, which nobody may change.
func (w *State) SetCRD(definition *unstructured.Unstructured) (changed []schema.GroupVersionKind) {
	schemas := kinds.Schemas(definition)
	for gvk, path := range kinds.ScalePaths(definition) {
		if last, known := w.scalePaths[gvk]; !known || last != path || !reflect.DeepEqual(w.schemas[gvk], schemas[gvk]) {
			changed = append(changed, gvk)
		}
		w.scalePaths[gvk], w.schemas[gvk] = path, schemas[gvk]
	}
	return changed
}

// interpret returns the template's workload, or nil if it has no replicas, and its dependencies. If a custom kind cannot be interpreted, that
// is reported, and each cluster gets the whole template.
func (d *decider) interpret() (workload *kinds.Workload, dependencies []kinds.Dependency, err error) {
	obj, basis := d.template.Unstructured, &d.Status.Basis
	scalePath, crdKnown := d.scalePaths[d.subject.GVK]
	if !crdKnown {
		scalePath = basis.ReplicasPath
	}
	workload, err = kinds.WorkloadOf(obj, scalePath)
	if err == nil && (d.spec.PropagateDeps || len(d.previous.Dependencies) > 0) {
		dependencies, err = kinds.Dependencies(obj)
	}
	custom := kinds.Custom(d.id.GroupKind)
	if err != nil && custom && basis.Replicas == nil {
		d.ineffective("%s cannot be read as a workload, so it goes whole and has no dependencies: %v", d.id.GroupKind, err)
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	basis.RunsPods, basis.ReplicasPath = custom && kinds.RunsPods(obj), ""
	if workload != nil {
		basis.ReplicasPath = workload.Path
	}

	limited := len(d.quotas[d.id.Namespace]) > 0
	if workload == nil && custom && d.spec.rules.Divides() {
		d.ineffective("the replicas of a %s cannot be found, so it is not divided, and each cluster gets all of it; "+
			"skein reads them from its CRD's scale subresource, or from spec.replicas beside a Pod template", d.id.GroupKind)
	}
	if workload != nil && custom && !basis.RunsPods && (d.spec.PropagateDeps || limited || d.spec.rules.WeighsRoom()) {
		d.ineffective("a %s has no Pod template, so its requests and its dependencies cannot be found", d.id.GroupKind)
	}
	if workload == nil && limited && runsPods(d.id, d.Status) {
		d.Uncounted = true
		d.note("it has no count of replicas, so a quota's overall does not limit it")
	}
	return workload, dependencies, nil
}

// ineffective reports a part of the policy that has no effect on this template.
func (d *decider) ineffective(format string, args ...any) {
	d.Ineffective = append(d.Ineffective, fmt.Sprintf(format, args...))
	d.note(format, args...)
}
