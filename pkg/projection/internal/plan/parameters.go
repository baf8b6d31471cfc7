package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// The built-in parameters.
const (
	Namespace       = "namespace"
	Name            = "name"
	NameNot         = "name_not"
	Limit           = "limit"
	Offset          = "offset"
	After           = "after"
	Since           = "since"
	LabelSelector   = "labelSelector"
	ResourceVersion = "resourceVersion"
	// LabelPrefix comes before the column of a label in a selector.
	LabelPrefix = "label_"
)

// callerSource returns the source of a built-in parameter that describes the caller, or "" for any other name.
func callerSource(name string) v1alpha1.ParameterSource {
	switch name {
	case "user":
		return v1alpha1.FromRequestUser
	case "userUID":
		return v1alpha1.FromRequestUserUID
	case "userGroups":
		return v1alpha1.FromRequestUserGroups
	case "userExtra":
		return v1alpha1.FromRequestUserExtra
	default:
		return ""
	}
}

// isReserved reports whether a column of that name would hide a built-in parameter.
func isReserved(name string) bool {
	return callerSource(name) != "" || strings.HasPrefix(name, LabelPrefix) ||
		slices.Contains([]string{Limit, Offset, After, Since, LabelSelector, NameNot, ResourceVersion}, name)
}

func errReserved(path *field.Path, column string) *field.Error {
	return field.Invalid(path, column, "is the name of a built-in parameter; give the column another with AS")
}

// parameter is one that is declared, or that names the caller.
type parameter struct {
	v1alpha1.Parameter
	constant any
}

func (c *compiler) declare(path *field.Path, declared v1alpha1.Parameter, writes bool) parameter {
	c.text(path.Child("name"), declared.Name, matching(identifier))
	c.fieldType(path.Child("type"), declared.Type)
	oneOf(c, path.Child("from"), declared.From, v1alpha1.FromValue, v1alpha1.FromField, v1alpha1.FromLabelSelector,
		v1alpha1.FromRequestNamespace, v1alpha1.FromRequestName,
		v1alpha1.FromRequestUser, v1alpha1.FromRequestUserUID, v1alpha1.FromRequestUserGroups, v1alpha1.FromRequestUserExtra)
	if declared.From == v1alpha1.FromField {
		c.forbidIf(!writes, path.Child("from"), "only a write has an object to take a Field from")
		c.requireIf(slices.Contains(Steps(declared.Path), ""), path.Child("path"), "such as spec.customer")
	}
	c.forbidIf(declared.From != v1alpha1.FromField && declared.Path != "", path.Child("path"), "has no effect without from: Field")
	c.forbidIf(declared.From != v1alpha1.FromValue && declared.Value != "", path.Child("value"), "has no effect without from: Value")
	if declared.From != v1alpha1.FromValue {
		return parameter{Parameter: declared}
	}
	constant, err := rowmap.Read(declared.Value, declared.Type)
	if err == nil {
		constant, err = rowmap.Write(constant, declared.Type)
	}
	if err != nil {
		c.addError(field.Invalid(path.Child("value"), declared.Value, err.Error()))
	}
	return parameter{declared, constant}
}

const identifier = `[A-Za-z_][A-Za-z0-9_]*`

// Request is what a statement's parameters are taken from. What does not apply is left empty.
type Request struct {
	Key           rowmap.Key
	User          user.Info
	LabelSelector string
	// Object is the one that is written.
	Object map[string]any
	// Values has the parameters that the verb itself supplies.
	Values database.Values
}

// Bind returns the value of each parameter that the query names.
func (q *Query) Bind(request Request) (database.Values, error) {
	values := make(database.Values, len(q.names))
	for _, name := range q.names {
		var err error
		switch declared, isDeclared := q.parameters[name]; {
		case isDeclared:
			if values[name], err = declared.value(request); err != nil {
				return nil, fmt.Errorf("%s, for the parameter :%s, %w", cmp.Or(declared.Path, string(declared.From)), name, err)
			}
		case name == Namespace:
			values[name] = orNull(request.Key.Namespace)
		case name == Name:
			values[name] = orNull(request.Key.Name)
		case name == LabelSelector:
			values[name] = orNull(request.LabelSelector)
		default:
			values[name] = request.Values[name]
		}
	}
	return values, nil
}

func (p parameter) value(request Request) (any, error) {
	caller := cmp.Or[user.Info](request.User, &user.DefaultInfo{})
	switch p.From {
	case v1alpha1.FromRequestNamespace:
		return request.Key.Namespace, nil
	case v1alpha1.FromRequestName:
		return request.Key.Name, nil
	case v1alpha1.FromRequestUser:
		return caller.GetName(), nil
	case v1alpha1.FromRequestUserUID:
		return orNull(caller.GetUID()), nil
	case v1alpha1.FromRequestUserGroups:
		return JSONOrNull(caller.GetGroups())
	case v1alpha1.FromRequestUserExtra:
		return JSONOrNull(caller.GetExtra())
	case v1alpha1.FromLabelSelector:
		return orNull(request.LabelSelector), nil
	case v1alpha1.FromField:
		return rowmap.Write(rowmap.At(request.Object, Steps(p.Path)), p.Type)
	default:
		return p.constant, nil
	}
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// JSONOrNull binds a collection as JSON text, and an empty one as NULL.
func JSONOrNull[T []string | map[string][]string](collection T) (any, error) {
	if len(collection) == 0 {
		return nil, nil
	}
	encoded, err := json.Marshal(collection)
	return string(encoded), err
}
