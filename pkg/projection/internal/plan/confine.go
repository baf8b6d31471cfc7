package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// confine chooses the checks that keep a write from changing other objects, and rejects SQL that cannot be checked.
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
		// The row count cannot be checked for a procedure call, or for a statement that writes a second table.
		uncounted := statement.Effect == sqltext.Unknown || statement.Effect != sqltext.Inserts && targets && q != c.Create
		if name, namespace := c.identifiedBy(q, statement.Parameters); uncounted && name && !namespace {
			c.addError(field.Invalid(statement.Field, field.OmitValueType{}, "has the name without :namespace, so it would change the rows of that name in other namespaces too"))
		}
	}
}

// identifiedBy reports whether parameters include the object's name, and its namespace if it has one. The UID counts as both.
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
