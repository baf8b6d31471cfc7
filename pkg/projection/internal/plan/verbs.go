package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
)

func (c *compiler) queries(path *field.Path) {
	spec := c.Spec.Queries
	c.List = c.query(path.Child("list"), &spec.List, lists)
	c.Get = c.query(path.Child("get"), spec.Get, reads)
	c.Count = c.query(path.Child("count"), spec.Count, reads)
	c.Create = c.query(path.Child("create"), spec.Create, writes)
	c.Update = c.query(path.Child("update"), spec.Update, writes)
	c.UpdateStatus = cmp.Or(c.query(path.Child("updateStatus"), spec.UpdateStatus, writes), c.Update)
	c.Delete = c.query(path.Child("delete"), spec.Delete, writes)
	c.MarkDeleted = c.query(path.Child("markDeleted"), spec.MarkDeleted, writes)
	for _, q := range slices.Compact([]*Query{c.Create, c.Update, c.UpdateStatus, c.Delete, c.MarkDeleted}) {
		if q != nil {
			c.confine(q)
		}
	}

	if c.Subresources().Status == nil {
		c.UpdateStatus = nil
		c.hintIf(spec.UpdateStatus != nil, path.Child("updateStatus"), "never runs without spec.resource.subresources.status")
	}
	if c.Spec.Mapping.Finalizers != "" {
		c.requireIf(spec.MarkDeleted == nil, path.Child("markDeleted"), "finalizers need it")
		c.requireIf(spec.Update == nil, path.Child("update"), "finalizers need it")
	} else {
		c.hintIf(spec.MarkDeleted != nil, path.Child("markDeleted"), "never runs without spec.mapping.finalizers")
	}
	if c.List != nil && c.List.Binds(After) {
		c.List.Keyset = cmp.Or(spec.List.KeysetColumn, c.Spec.Mapping.Name)
		c.requireIf(c.List.Keyset == "" && len(c.Spec.Mapping.NameColumns) > 0, path.Child("list", "keysetColumn"), "the list names :after, and the name is not one column")
	}
	for _, q := range c.savingQueries() {
		c.refuseAmbiguous(q, Name, slices.Equal(c.Mapper.NameColumns(), []string{Name}))
		c.refuseAmbiguous(q, Namespace, c.Spec.Mapping.Namespace == Namespace)
	}
	c.checkGuards()
}

func (c *compiler) namespaceDeletion(path *field.Path) {
	policy := cmp.Or(c.Spec.NamespaceDeletionPolicy, v1alpha1.NamespaceDeletionRetain)
	oneOf(c, path, policy, v1alpha1.NamespaceDeletionRetain, v1alpha1.NamespaceDeletionDelete)
	c.forbidIf(policy == v1alpha1.NamespaceDeletionDelete && (!c.Namespaced() || c.Spec.Queries.Delete == nil), path, "Delete needs the scope Namespaced and spec.queries.delete")
}

// savingQueries returns the queries that store an object's content.
func (c *compiler) savingQueries() []*Query {
	return slices.DeleteFunc(slices.Compact([]*Query{c.Create, c.Update, c.UpdateStatus}), func(q *Query) bool { return q == nil })
}

// refuseAmbiguous rejects a write in which :name could mean the object's name or another column. A wrong guess would write the wrong value.
func (c *compiler) refuseAmbiguous(q *Query, name string, same bool) {
	if !same && q.Binds(name) && slices.Contains(c.Mapper.Columns(), name) {
		c.addError(field.Invalid(q.Field, ":"+name, fmt.Sprintf("could be the object's %s or the mapped column %[1]s; give the column another name with AS", name)))
	}
}

func (c *compiler) checkGuards() {
	for _, q := range []*Query{c.Update, c.UpdateStatus} {
		switch {
		case q == nil, c.Versioned() && q.Binds(ResourceVersion):
			continue
		case c.Versioned():
			c.warn(v1alpha1.ConditionWritesGuarded, "NoVersionGuard", fmt.Sprintf(
				"%s does not compare the version with :resourceVersion, so each write takes a transaction and a second read", q.Field))
		default:
			c.warn(v1alpha1.ConditionWritesGuarded, "Unversioned", "without spec.mapping.resourceVersion, an update overwrites changes that its client has not seen")
		}
		return
	}
}

func (c *compiler) hintIf(likelyMistake bool, path *field.Path, hint string) {
	if likelyMistake {
		c.Hints = append(c.Hints, path.String()+": "+hint)
	}
}

// Verbs returns what the resource serves, for discovery.
func (p *Plan) Verbs() []string {
	verbs := []string{"get", "list"}
	if p.Watch != nil {
		verbs = append(verbs, "watch")
	}
	if p.Create != nil {
		verbs = append(verbs, "create")
	}
	if p.Update != nil {
		verbs = append(verbs, "update", "patch")
	}
	if p.Delete != nil {
		verbs = append(verbs, "delete", "deletecollection")
	}
	return verbs
}
