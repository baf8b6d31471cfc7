package store

import (
	"cmp"
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	operators "k8s.io/apimachinery/pkg/selection"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

const namespaceField = "metadata.namespace"

// CanSelect reports whether a field selector may name a field.
func (s *Store) CanSelect(name string) bool {
	for _, each := range s.plan.Spec.Resource.SelectableFields {
		if each.JSONPath == "."+name {
			return true
		}
	}
	return name == metav1.ObjectNameField || name == namespaceField
}

// selection is a request's selectors. They are bound as SQL parameters, and always applied again to the result.
type selection struct {
	plan.Request
	labels labels.Selector
	fields fields.Selector
	// unmappable shows the identity of a row that gives no object.
	unmappable bool
}

func (s *Store) selection(ctx context.Context, options *internalversion.ListOptions) (selection, error) {
	chosen := selection{requestFor(ctx, keyOf(ctx, ""), database.Values{}), options.LabelSelector, options.FieldSelector, ctx.Value(garbageCollectorKey{}) != nil}
	if chosen.labels == nil {
		chosen.labels = labels.Everything()
	}
	if chosen.fields == nil {
		chosen.fields = fields.Everything()
	}
	chosen.LabelSelector = chosen.labels.String()
	for _, term := range chosen.fields.Requirements() {
		s.bindField(&chosen, term)
	}
	terms, _ := chosen.labels.Requirements()
	for _, term := range terms {
		if err := s.bindLabel(&chosen, term); err != nil {
			return chosen, err
		}
	}
	return chosen, nil
}

func (s *Store) bindField(chosen *selection, term fields.Requirement) {
	equals := term.Operator != operators.NotEquals
	switch {
	case term.Value == "": // An empty value also matches NULL, which SQL does not compare.
	case term.Field == namespaceField && equals && s.plan.Namespaced():
		chosen.Key.Namespace = cmp.Or(chosen.Key.Namespace, term.Value)
	case term.Field == metav1.ObjectNameField && equals:
		chosen.Key.Name = term.Value
		if parts, err := s.plan.Mapper.SplitName(term.Value); err == nil {
			maps.Copy(chosen.Values, parts)
		}
	case term.Field == metav1.ObjectNameField:
		chosen.Values[plan.NameNot] = term.Value
	default:
		value := s.plan.Mapper.Selected(term.Field, term.Value)
		for _, each := range s.plan.Spec.Resource.SelectableFields {
			if each.JSONPath == "."+term.Field && equals {
				chosen.Values[each.Column] = value
			} else if each.JSONPath == "."+term.Field {
				chosen.Values[each.Column+"_not"] = value
			}
		}
	}
}

func (s *Store) bindLabel(chosen *selection, term labels.Requirement) (err error) {
	column, mapped := s.plan.Spec.Mapping.Labels[term.Key()]
	if !mapped {
		return nil
	}
	switch name, values := plan.LabelPrefix+column, term.Values().List(); term.Operator() {
	case operators.Equals, operators.DoubleEquals:
		chosen.Values[name] = values[0]
	case operators.NotEquals:
		chosen.Values[name+"_not"] = values[0]
	case operators.In:
		chosen.Values[name+"_in"], err = plan.JSONOrNull(values)
	default:
	}
	return err
}

func (c selection) matches(obj *unstructured.Unstructured) bool {
	return (c.labels.Empty() || c.labels.Matches(labels.Set(obj.GetLabels()))) && c.fields.Matches(fieldsOf(obj.Object))
}

// fieldsOf is an object as a field selector reads it.
type fieldsOf map[string]any

func (f fieldsOf) Has(name string) bool { return f.Get(name) != "" }
func (f fieldsOf) Get(name string) string {
	return rowmap.Text(rowmap.At(map[string]any(f), plan.Steps(name)))
}
