package sqltext

import (
	"slices"
	"strings"
)

// upsert is what is known of a statement whose effect is Upserts.
type upsert struct {
	insert Statement
	// replaces means that every column is overwritten. Otherwise only those in assigned are.
	replaces bool
	assigned []string
}

// AsInsert returns an upsert as an INSERT that fails if it collides, and any other statement as it is.
func (s Statement) AsInsert() Statement {
	if s.upsert == nil {
		return s
	}
	return s.upsert.insert
}

// Overwrites reports whether the statement is an upsert that may set a column of the row that it collides with.
func (s Statement) Overwrites(column string) bool {
	return s.upsert != nil && (s.upsert.replaces || slices.Contains(s.upsert.assigned, strings.ToLower(column)))
}

func scanUpsert(tokens []token, syntax Syntax) *upsert {
	u := &upsert{insert: Statement{Effect: Inserts}}
	var kept []token
	var previous token
	inClause := false
	for n, t := range tokens {
		switch next := firstCode(tokens[n+1:]); {
		case t.is("REPLACE") && previous.text == "":
			u.replaces, t.text = true, "INSERT"
		case t.is("REPLACE") && previous.is("OR") && next.is("INTO"):
			u.replaces, t.text = true, "ABORT"
		case t.is("ON") && isAny(next, "CONFLICT", "DUPLICATE"):
			inClause = true
		case t.is("RETURNING") && !previous.is("."):
			inClause, u.insert.Returning = false, true
		case inClause && t.is("="):
			u.assigned = append(u.assigned, strings.ToLower(strings.Trim(previous.text, "\"`[]")))
			u.replaces = u.replaces || previous.is(")") // SET (a, b) = (…)
		}
		if !inClause {
			kept = append(kept, t)
		}
		if t.kind != blank {
			previous = t
		}
	}
	u.insert.SQL, u.insert.Parameters = rewrite(kept, syntax)
	return u
}

func firstCode(tokens []token) token {
	if at := slices.IndexFunc(tokens, func(t token) bool { return t.kind != blank }); at >= 0 {
		return tokens[at]
	}
	return token{}
}
