package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/skein/skein/internal/kube/content"
)

// AdoptLocally changes obj's managed fields as Adopt would on the server.
func (a ServerSide) AdoptLocally(obj *unstructured.Unstructured, managers func([]metav1.ManagedFieldsEntry) []string, except ...string) error {
	names := sets.New(managers(obj.GetManagedFields())...)
	if err := disown(obj, names, except); err != nil {
		return err
	}
	return csaupgrade.UpgradeManagedFields(obj, names, a.FieldManager)
}

// ApplyAsIfAdopted returns what Adopt and then Apply would make of existing, and writes nothing. A dry run cannot build on another, so it
// removes the managers' fields by itself, and then has the server fill in its defaults.
func (a ServerSide) ApplyAsIfAdopted(
	ctx context.Context, manifest, existing *unstructured.Unstructured, managers func([]metav1.ManagedFieldsEntry) []string, except ...string,
) (*unstructured.Unstructured, error) {
	a.Client = client.NewDryRunClient(a.Client)
	result, err := a.Apply(ctx, manifest, SameUID(existing))
	if err != nil {
		return nil, err
	}
	if err := removeFieldsOf(result, sets.New(managers(result.GetManagedFields())...), except); err != nil {
		return nil, err
	}
	result.SetManagedFields(existing.GetManagedFields())
	result.SetResourceVersion(existing.GetResourceVersion())
	return result, a.Client.Patch(ctx, result, client.MergeFrom(existing), client.FieldOwner(a.FieldManager))
}

// removeFieldsOf removes what the managers have updated, unless another manager has it too, or something in it.
func removeFieldsOf(obj *unstructured.Unstructured, managers sets.Set[string], except []string) error {
	if err := disown(obj, managers, except); err != nil {
		return err
	}
	theirs, others := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range obj.GetManagedFields() {
		fields, err := fieldsOf(entry)
		if err != nil {
			return err
		}
		if managers.Has(entry.Manager) && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == "" {
			theirs = theirs.Union(fields)
		} else {
			others = others.Union(fields)
		}
	}
	for path := range theirs.Difference(others).All() {
		inside := others
		for _, step := range path {
			inside = inside.WithPrefix(step)
		}
		if inside.Empty() {
			without(obj.Object, path)
		}
	}
	return nil
}

// without removes what path leads to. It changes a map in place.
func without(node any, path fieldpath.Path) any {
	step, rest := path[0], path[1:]
	switch node := node.(type) {
	case content.Fields:
		switch {
		case step.FieldName == nil:
		case len(rest) == 0:
			delete(node, *step.FieldName)
		case node[*step.FieldName] != nil:
			node[*step.FieldName] = without(node[*step.FieldName], rest)
		}
	case []any:
		if len(rest) == 0 {
			return slices.DeleteFunc(node, func(item any) bool { return selects(step, item) })
		}
		for n, item := range node {
			if selects(step, item) {
				node[n] = without(item, rest)
			}
		}
	}
	return node
}

// selects reports whether step names a list's item, by its value or by its keys.
func selects(step fieldpath.PathElement, item any) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(content.Fields)
	return step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool { return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) })
}
