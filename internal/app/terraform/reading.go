package terraform

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// reading turns a configuration into an object's fields, and remembers which attribute each came from.
type reading struct {
	// origins is by a field's path, as validation writes it.
	origins map[string]origin
	// waiting says that some value is not known before apply.
	waiting  bool
	problems diag.Diagnostics
}

type origin struct {
	attribute path.Path
	unknown   bool
}

// read returns nil for a value that is null, unknown or wrong.
func (r *reading) read(s shape, value tftypes.Value, field string, at path.Path) any {
	r.origins[field] = origin{at, !value.IsKnown()}
	if r.waiting = r.waiting || !value.IsKnown(); !value.IsKnown() || value.IsNull() {
		return nil
	}
	var read any
	var err error
	switch {
	case s.members != nil:
		read, err = r.object(s, value, field+".", at)
	case s.items != nil:
		read, err = r.list(*s.items, value, field, at)
	case s.entries != nil:
		read, err = r.pairs(*s.entries, value, field, at)
	default:
		read, err = scalar(s, value)
	}
	if err == nil && (s.encoded || s.entries != nil) {
		_, err = yaml.Marshal(read) // Only here does the user choose the keys.
	}
	if err != nil {
		r.refuse(at, err.Error())
		return nil
	}
	return read
}

func (r *reading) object(s shape, value tftypes.Value, prefix string, at path.Path) (content.Fields, error) {
	fields, given := content.Fields{}, map[string]string{}
	attributes, err := as[map[string]tftypes.Value](value)
	if err != nil {
		return fields, errors.New("must be an object")
	}
	if prefix != "" { // OpenTofu checks the names at the top.
		r.refuseUnknown(s, attributes, at)
	}
	for _, member := range s.members {
		value, set := attributes[member.attribute]
		if !set {
			value = tftypes.NewValue(tftypes.DynamicPseudoType, nil)
		}
		if member.required && value.IsNull() {
			r.refuse(at.AtName(member.attribute), "it is required")
		}
		switch alternative := given[member.field]; {
		case alternative == "":
			read := r.read(member, value, prefix+member.field, at.AtName(member.attribute))
			if !value.IsNull() {
				given[member.field] = member.attribute
			}
			if !value.IsNull() && value.IsKnown() {
				fields[member.field] = read
			}
		case !value.IsNull() && value.IsKnown() && attributes[alternative].IsKnown():
			r.refuse(at.AtName(alternative), "cannot go with "+member.attribute)
		}
	}
	return fields, nil
}

func (r *reading) refuseUnknown(s shape, attributes map[string]tftypes.Value, at path.Path) {
	known := sets.New[string]()
	for _, member := range s.members {
		known.Insert(member.attribute)
	}
	for _, name := range sets.List(sets.KeySet(attributes).Difference(known)) {
		r.refuse(at.AtName(name), "there is no such attribute; the ones here are "+strings.Join(sets.List(known), ", "))
	}
}

func (r *reading) list(s shape, value tftypes.Value, field string, at path.Path) ([]any, error) {
	elements, err := as[[]tftypes.Value](value)
	if err != nil {
		return nil, errors.New("must be a list")
	}
	items := make([]any, len(elements))
	for n, element := range elements {
		if items[n] = r.read(s, element, fmt.Sprintf("%s[%d]", field, n), at.AtListIndex(n)); element.IsNull() {
			r.refuse(at.AtListIndex(n), "a list cannot hold null")
		}
	}
	return items, nil
}

func (r *reading) pairs(s shape, value tftypes.Value, field string, at path.Path) (content.Fields, error) {
	elements, err := as[map[string]tftypes.Value](value)
	if err != nil {
		return nil, errors.New("must be a map")
	}
	fields := content.Fields{}
	for key, element := range elements {
		if read := r.read(s, element, field+"["+key+"]", at.AtMapKey(key)); read != nil {
			fields[key] = read
		}
		r.origins[field+"."+key] = r.origins[field+"["+key+"]"] // As OpenAPI's validation writes it.
	}
	return fields, nil
}

// scalar converts between strings, numbers and bools as OpenTofu does for an attribute with a type.
func scalar(s shape, value tftypes.Value) (any, error) {
	text, err := textOf(value)
	switch {
	case s.scalar == types.BoolType:
		if truth, ok := map[string]bool{"true": true, "1": true, "false": false, "0": false}[text]; ok {
			return truth, nil
		}
		return nil, errors.New("must be true or false")
	case s.scalar == types.Int64Type:
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return nil, errors.New("must be a whole number of 64 bits")
	case err != nil:
		return nil, errors.New("must be a string")
	case !s.encoded:
		return text, nil
	}
	var decoded any
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		return nil, fmt.Errorf("must be JSON, as jsonencode writes it: %w", err)
	}
	return decoded, nil
}

func textOf(value tftypes.Value) (string, error) {
	switch {
	case value.Type().Is(tftypes.Bool):
		truth, err := as[bool](value)
		return strconv.FormatBool(truth), err
	case value.Type().Is(tftypes.Number):
		number, err := as[big.Float](value)
		return number.Text('f', -1), err
	default:
		return as[string](value)
	}
}

func as[T any](value tftypes.Value) (typed T, err error) {
	err = value.As(&typed)
	return typed, err
}

func (r *reading) refuse(at path.Path, why string) {
	r.problems.AddAttributeError(at, "Invalid "+at.String(), why)
}

// originOf returns that of a field, or of the nearest one that holds it.
func (r *reading) originOf(field string) origin {
	for field != "" {
		if found, ok := r.origins[field]; ok {
			return found
		}
		field = field[:max(strings.LastIndexAny(field, ".["), 0)]
	}
	return origin{attribute: path.Root("spec")}
}
