package inmemory

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// recordUpdate makes the request's manager the owner of the fields in which next differs from old.
func (r request) recordUpdate(old, next *unstructured.Unstructured) error {
	manager, err := r.fieldManager()
	if err == nil {
		_, err = manager.Update(old, next, r.manager) // It returns next.
	}
	return err
}

// mergeApplied returns a copy of old with a server-side apply of manifest.
func (r request) mergeApplied(old, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	manager, err := r.fieldManager()
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(old.DeepCopy(), manifest, r.manager, r.force)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(merged)
	if err != nil {
		return nil, err
	}
	return r.decode(encoded)
}

func (r request) fieldManager() (*managedfields.FieldManager, error) {
	converter, err := r.kind.typeConverter()
	if err != nil {
		return nil, err
	}
	// A manager owns only the fields that its request can change.
	version, changeable := r.kind.GroupVersion(), map[fieldpath.APIVersion]fieldpath.Filter{}
	if r.subresource == status {
		changeable[fieldpath.APIVersion(version.String())] = fieldpath.NewIncludeMatcherFilter(fieldpath.MakePrefixMatcherOrDie(status))
	} else if r.kind.hasStatus {
		changeable[fieldpath.APIVersion(version.String())] = fieldpath.NewExcludeSetFilter(fieldpath.NewSet(fieldpath.MakePathOrDie(status)))
	}
	objects := unconverted{builtin.Scheme}
	return managedfields.NewDefaultFieldManager(converter, objects, objects, objects, r.kind.GroupVersionKind, version, r.subresource, changeable)
}

// customSchema has the two lists of any object that are merged by item. Only a CRD could tell of others.
const customSchema = `{
	"x-kubernetes-group-version-kind": [{"group": %q, "version": %q, "kind": %q}],
	"type": "object",
	"properties": {"metadata": {"type": "object", "properties": {
		"finalizers": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
		"ownerReferences": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["uid"],
			"items": {"type": "object", "x-kubernetes-map-type": "atomic", "properties": {"uid": {"type": "string"}}}}
	}}}
}`

func (k kind) typeConverter() (managedfields.TypeConverter, error) {
	if k.builtIn {
		return applyconfigurations.NewTypeConverter(builtin.Scheme), nil
	}
	var object spec.Schema
	if err := json.Unmarshal(fmt.Appendf(nil, customSchema, k.Group, k.Version, k.Kind), &object); err != nil {
		return nil, err
	}
	const preserveUnknownFields = true
	return managedfields.NewTypeConverter(map[string]*spec.Schema{k.Kind: &object}, preserveUnknownFields)
}

// unconverted is a scheme for unstructured objects that stay in their version, and have no defaults.
type unconverted struct{ runtime.ObjectConvertor }

func (unconverted) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}

func (unconverted) Default(runtime.Object) {}

func (unconverted) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	return kind{GroupVersionKind: gvk}.empty(), nil
}
