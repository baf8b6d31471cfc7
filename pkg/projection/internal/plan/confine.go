package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// confine decides which checks keep a write to its own object, and refuses SQL for which none would.
func (c *compiler) confine(q *Query) {
	// targets means that some statement is known to write the request's object.
	targets, changesRows := false, false
	for n := range q.Statements {
		statement := &q.Statements[n]
		name, namespace := c.identifiedBy(q, statement.Parameters)
		switch statement.Effect {
		case sqltext.Inserts:
			targets = targets || q == c.Create && namespace
			continue
		case sqltext.Modifies:
			name, namespace = c.identifiedBy(q, statement.Filters)
			statement.OneRow, statement.ByName = !name || !namespace, name
			targets = targets || !statement.OneRow
		case sqltext.Unknown:
			statement.OneRow = !namespace || !name && q != c.Create
			targets = targets || !statement.OneRow
		case sqltext.Upserts:
		}
		changesRows = true
	}
	q.Verified = !targets && (changesRows || q == c.Create)

	for _, statement := range q.Statements {
		// A count tells nothing of a call, nor of the rows in a second table that another namespace's object has.
		uncounted := statement.Effect == sqltext.Unknown || statement.Effect != sqltext.Inserts && targets && q != c.Create
		if name, namespace := c.identifiedBy(q, statement.Parameters); uncounted && name && !namespace {
			c.fault(field.Invalid(statement.Field, field.OmitValueType{}, "has the name without :namespace, so it would change the rows of that name in other namespaces too"))
		}
	}
}

// identifiedBy reports whether parameters give the object's name, and its namespace if it has one. Its UID stands for both.
func (c *compiler) identifiedBy(q *Query, parameters []string) (name, namespace bool) {
	has := func(builtIn string) bool { return slices.Contains(parameters, builtIn) && q.Binds(builtIn) }
	declares := func(source v1alpha1.ParameterSource, path string) bool {
		return slices.ContainsFunc(parameters, func(each string) bool { return q.parameters[each].From == source || q.parameters[each].Path == path })
	}
	mapping, nameColumns := c.Spec.Mapping, c.Mapper.NameColumns()
	if has(mapping.UID) && !slices.Contains(nameColumns, mapping.UID) {
		return true, true
	}
	name = has(Name) || declares(v1alpha1.FromRequestName, "metadata.name") || !slices.ContainsFunc(nameColumns, func(column string) bool { return !has(column) })
	return name, !c.Namespaced() || has(Namespace) || has(mapping.Namespace) || declares(v1alpha1.FromRequestNamespace, "metadata.namespace")
}
