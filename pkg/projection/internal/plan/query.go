package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// Query is the SQL of one verb.
type Query struct {
	// Field is its path in the projection, such as spec.queries.list.
	Field *field.Path
	// Statements has exactly one item, unless the query is a write.
	Statements []Statement
	Timeout    time.Duration
	MaxRows    int
	MaxBytes   int64
	// Keyset is the column that a list pages by, if it does.
	Keyset string
	// Verified is set for a write whose SQL does not show that it changes only its own object. The object is then read before and after.
	Verified bool

	names      []string
	parameters map[string]parameter
}

// Statement is one of a query's.
type Statement struct {
	sqltext.Statement
	Field *field.Path
	// OneRow means that the statement does not name its object in full, and so must not match several rows.
	OneRow bool
	// ByName means that its WHERE matches only rows of the object's name.
	ByName bool
}

// Last is the statement that gives the query's result.
func (q *Query) Last() sqltext.Statement { return q.Statements[len(q.Statements)-1].Statement }

// Binds reports whether any statement names a parameter that the server supplies.
func (q *Query) Binds(name string) bool {
	_, declared := q.parameters[name]
	return !declared && slices.Contains(q.names, name)
}

// Upserts reports whether any statement is an upsert.
func (q *Query) Upserts() bool {
	return slices.ContainsFunc(q.Statements, func(statement Statement) bool { return statement.Effect == sqltext.Upserts })
}

// WithoutUpserts returns a copy in which each upsert is a plain INSERT.
func (q *Query) WithoutUpserts() *Query {
	plain := *q
	plain.Statements = slices.Clone(q.Statements)
	for n, statement := range q.Statements {
		plain.Statements[n].Statement = statement.AsInsert()
	}
	return &plain
}

// FieldPaths returns the parts of an object that the query binds besides the mapped ones.
func (q *Query) FieldPaths() (paths [][]string) {
	for _, name := range q.from(v1alpha1.FromField) {
		paths = append(paths, Steps(q.parameters[name].Path))
	}
	return paths
}

// DependsOnCaller reports whether the query binds anything of the caller's identity.
func (q *Query) DependsOnCaller() bool { return len(q.from(v1alpha1.FromRequestUser)) > 0 }

// from returns the parameters in use whose source begins with prefix.
func (q *Query) from(prefix v1alpha1.ParameterSource) []string {
	return slices.DeleteFunc(slices.Clone(q.names), func(name string) bool { return !strings.HasPrefix(string(q.parameters[name].From), string(prefix)) })
}

type role int

const (
	reads role = iota
	lists
	writes
)

// query returns nil for one that is absent, or whose SQL cannot be read.
func (c *compiler) query(path *field.Path, spec *v1alpha1.Query, as role) *Query {
	if spec == nil {
		return nil
	}
	q := &Query{
		Field:      path,
		Timeout:    c.duration(path.Child("timeout"), spec.Timeout, 0),
		MaxRows:    c.count(path.Child("maxRows"), spec.MaxRows, 1, 5000),
		MaxBytes:   64 << 20,
		parameters: map[string]parameter{},
	}
	q.Timeout = cmp.Or(q.Timeout, 10*time.Second)
	if spec.MaxBytes != nil {
		if q.MaxBytes = spec.MaxBytes.Value(); q.MaxBytes <= 0 {
			c.addError(field.Invalid(path.Child("maxBytes"), spec.MaxBytes.String(), "must be above zero"))
		}
	}
	c.forbidIf(cmp.Or(spec.ResultFormat, "Rows") != "Rows", path.Child("resultFormat"), notSupported)
	c.forbidIf(as != lists && spec.KeysetColumn != "", path.Child("keysetColumn"), "only the list query pages")
	for n, declared := range spec.Parameters {
		if _, repeated := q.parameters[declared.Name]; repeated {
			c.addError(field.Duplicate(path.Child("parameters").Index(n).Child("name"), declared.Name))
		}
		q.parameters[declared.Name] = c.declare(path.Child("parameters").Index(n), declared, as == writes)
	}
	if !c.statements(q, spec, as) {
		return nil
	}
	c.resolveParameters(q, as)
	c.Queries = append(c.Queries, q)
	return q
}

func (c *compiler) statements(q *Query, spec *v1alpha1.Query, as role) (ok bool) {
	before := len(c.errs)
	scan := func(path *field.Path, text string) {
		scanned, err := sqltext.Scan(text, c.dialect.Syntax())
		if err != nil {
			c.addError(field.Invalid(path, field.OmitValueType{}, err.Error()))
		}
		q.Statements = append(q.Statements, Statement{Statement: scanned, Field: path})
	}
	several := q.Field.Child("statements")
	c.requireIf(spec.SQL == "" && len(spec.Statements) == 0, q.Field.Child("sql"), "")
	c.forbidIf(len(spec.Statements) > 0 && as != writes, several, "only a write can have several; use sql")
	c.forbidIf(len(spec.Statements) > 0 && spec.SQL != "", several, "give either it or sql")
	for n, text := range spec.Statements {
		scan(several.Index(n), text)
		c.forbidIf(q.Statements[n].Returning && n < len(spec.Statements)-1, several.Index(n), "only the last statement can have RETURNING")
	}
	if spec.SQL != "" {
		scan(q.Field.Child("sql"), spec.SQL)
	}
	return len(c.errs) == before
}

func (c *compiler) resolveParameters(q *Query, as role) {
	supplied, seen := c.supplied(as), map[string]bool{}
	for _, statement := range q.Statements {
		for _, name := range statement.Parameters {
			if seen[name] {
				continue
			}
			seen[name], q.names = true, append(q.names, name)
			switch _, declared := q.parameters[name]; {
			case declared:
			case callerSource(name) != "":
				q.parameters[name] = parameter{Parameter: v1alpha1.Parameter{Name: name, From: callerSource(name)}}
			case name == ResourceVersion && !c.Versioned():
				c.Hints = append(c.Hints, fmt.Sprintf("%s: without spec.mapping.resourceVersion, :%s is always NULL", statement.Field, name))
			case supplied[name]:
			case as == writes:
				c.addError(field.Invalid(statement.Field, ":"+name, "is not a mapped column, a built-in parameter or a declared one"))
			default:
				c.Hints = append(c.Hints, fmt.Sprintf("%s: nothing supplies :%s, so it is always NULL", statement.Field, name))
			}
		}
	}
}

func (c *compiler) supplied(as role) map[string]bool {
	names := []string{Namespace, Name, NameNot, Limit, Offset, After, Since, LabelSelector, ResourceVersion}
	if as == writes {
		names = append(names, c.Mapper.Columns()...)
	} else {
		names = append(names, c.Mapper.NameColumns()...)
		for _, column := range c.Spec.Mapping.Labels {
			names = append(names, LabelPrefix+column, LabelPrefix+column+"_not", LabelPrefix+column+"_in")
		}
		for _, each := range c.Spec.Resource.SelectableFields {
			names = append(names, each.Column, each.Column+"_not")
		}
	}
	supplied := make(map[string]bool, len(names))
	for _, name := range names {
		supplied[name] = true
	}
	return supplied
}
