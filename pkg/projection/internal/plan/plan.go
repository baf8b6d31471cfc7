// Package plan checks a projection's spec and fills in its defaults. It does no I/O.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// Plan is a valid projection.
type Plan struct {
	// Spec has the resource's names filled in.
	Spec     v1alpha1.ProjectionSpec
	Kind     schema.GroupVersionKind
	Resource schema.GroupVersionResource
	// Schema is nil if it is borrowed and was not given.
	Schema *Schema
	Mapper *rowmap.Mapper

	Pool     database.Settings
	CacheTTL time.Duration

	// A verb's query is nil if it is not served.
	List, Get, Count, Create, Update, UpdateStatus, Delete, MarkDeleted *Query
	// Queries are all of them, and those of Watch.
	Queries []*Query
	// Watch is nil if the verb is not served.
	Watch *Watch

	// Warnings are the conditions that warn of a weakness in the spec.
	Warnings []metav1.Condition
	// Hints are likely mistakes that have no condition. They are only logged.
	Hints []string
}

// Invalid is the error of a spec that is not valid.
type Invalid field.ErrorList

func (errs Invalid) Error() string {
	// A condition's message has room for 32 KiB.
	const maxErrors, maxErrorLength = 10, 1000
	var messages []string
	for _, fieldErr := range errs[:min(len(errs), maxErrors)] {
		messages = append(messages, fmt.Sprintf("%.*s", maxErrorLength, fieldErr.Error()))
	}
	if len(errs) > maxErrors {
		messages = append(messages, fmt.Sprintf("and %d more", len(errs)-maxErrors))
	}
	return strings.Join(messages, "; ")
}

// OfSchema returns the errors that are in the schema.
func (errs Invalid) OfSchema() Invalid {
	return slices.DeleteFunc(slices.Clone(errs), func(fieldErr *field.Error) bool { return !strings.HasPrefix(fieldErr.Field, "spec.resource.schema") })
}

// compiler builds a plan, and collects every error in its spec.
type compiler struct {
	*Plan
	dialect database.Dialect
	errs    field.ErrorList
}

// Compile returns an error of type Invalid. borrowed is the schema that spec.resource.schemaFrom names, if it is known.
func Compile(ctx context.Context, spec v1alpha1.ProjectionSpec, borrowed *apiextensionsv1.JSONSchemaProps) (*Plan, error) {
	c := &compiler{Plan: &Plan{Spec: *spec.DeepCopy()}}
	root := field.NewPath("spec")
	c.refuseUnsupported(root)
	c.dataSource(root.Child("dataSource"))
	c.resource(root.Child("resource"))
	c.schema(ctx, root.Child("resource"), borrowed)
	c.mapping(root.Child("mapping"))
	c.CacheTTL = c.duration(root.Child("cacheTTL"), spec.CacheTTL, 0)
	c.namespaceDeletion(root.Child("namespaceDeletionPolicy"))
	if c.dialect != nil {
		c.queries(root.Child("queries"))
		c.watch(root.Child("watch"))
	}
	if len(c.errs) > 0 {
		return nil, Invalid(c.errs)
	}
	return c.Plan, nil
}

// Namespaced reports whether the objects have a namespace.
func (p *Plan) Namespaced() bool { return p.Spec.Resource.Scope == apiextensionsv1.NamespaceScoped }

// Versioned reports whether a column holds the resource version.
func (p *Plan) Versioned() bool { return p.Spec.Mapping.ResourceVersion != "" }

// Subresources is never nil.
func (p *Plan) Subresources() *apiextensionsv1.CustomResourceSubresources {
	return cmp.Or(p.Spec.Resource.Subresources, &apiextensionsv1.CustomResourceSubresources{})
}

func (c *compiler) addError(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

func (c *compiler) forbidIf(wrong bool, path *field.Path, why string) {
	if wrong {
		c.addError(field.Forbidden(path, why))
	}
}

func (c *compiler) requireIf(missing bool, path *field.Path, why string) {
	if missing {
		c.addError(field.Required(path, why))
	}
}

// text requires a value, and records the first error that check returns for it.
func (c *compiler) text(path *field.Path, value string, check func(string) []string) {
	if value == "" {
		c.addError(field.Required(path, ""))
	} else if messages := check(value); len(messages) > 0 {
		c.addError(field.Invalid(path, value, messages[0]))
	}
}

func oneOf[T ~string](c *compiler, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		c.addError(field.NotSupported(path, string(value), allowed))
	}
}

func (c *compiler) duration(path *field.Path, value *metav1.Duration, fallback time.Duration) time.Duration {
	if value == nil {
		return fallback
	}
	if value.Duration < 0 {
		c.addError(field.Invalid(path, value.Duration.String(), "must not be negative"))
	}
	return value.Duration
}

func (c *compiler) count(path *field.Path, value *int32, least, fallback int) int {
	if value == nil {
		return fallback
	}
	if int(*value) < least {
		c.addError(field.Invalid(path, *value, fmt.Sprintf("must be at least %d", least)))
	}
	return int(*value)
}

func (c *compiler) warn(condition, reason, message string) {
	c.Warnings = append(c.Warnings, metav1.Condition{Type: condition, Status: metav1.ConditionFalse, Reason: reason, Message: message})
}
