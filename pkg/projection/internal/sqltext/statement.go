// Package sqltext turns a statement's :named parameters into a driver's placeholders. It never sees a value.
package sqltext

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxLength is the longest statement, in bytes.
const maxLength = 1 << 20

// Statement is one SQL statement, ready for its driver.
type Statement struct {
	SQL string
	// Parameters names the value for each placeholder.
	Parameters []string
	// Returning says that a write gives rows.
	Returning bool
	Effect    Effect
	// Filters are the parameters by which the WHERE clause narrows down every row.
	Filters []string

	compared []string
	upsert   *upsert
}

// Binds reports whether the statement names a parameter.
func (s Statement) Binds(name string) bool { return slices.Contains(s.Parameters, name) }

// EmptyIfNull reports whether the statement is sure to match no row when a parameter is NULL.
func (s Statement) EmptyIfNull(name string) bool { return slices.Contains(s.compared, name) }

// Scan reads one statement.
func Scan(text string, syntax Syntax) (Statement, error) {
	if len(text) > maxLength {
		return Statement{}, fmt.Errorf("is longer than the limit of %d MiB", maxLength>>20)
	}
	if strings.ContainsRune(text, 0) {
		return Statement{}, errors.New("holds a NUL character")
	}
	tokens, err := syntax.tokenize(text)
	if err != nil {
		return Statement{}, err
	}
	if end := slices.IndexFunc(tokens, func(t token) bool { return t.is(";") }); end >= 0 {
		if slices.ContainsFunc(tokens[end:], func(t token) bool { return t.kind != blank && !t.is(";") }) {
			return Statement{}, errors.New("holds more than one statement; a write can list them under statements")
		}
		tokens = tokens[:end]
	}
	code := slices.DeleteFunc(slices.Clone(tokens), func(t token) bool { return t.kind == blank })
	if len(code) == 0 {
		return Statement{}, errors.New("holds no statement")
	}
	if at := slices.IndexFunc(code, func(t token) bool { return t.kind == placeholder }); at >= 0 {
		return Statement{}, fmt.Errorf("holds the placeholder %s; name the parameter, as in :namespace", code[at].text)
	}
	statement := Statement{Returning: hasReturning(code), Effect: effectOf(code), Filters: filtersOf(code), compared: comparedInWhere(code)}
	statement.SQL, statement.Parameters = rewrite(tokens, syntax)
	if statement.Effect == Upserts {
		statement.upsert = scanUpsert(tokens, syntax)
	}
	return statement, nil
}

func rewrite(tokens []token, syntax Syntax) (sql string, parameters []string) {
	var text strings.Builder
	numbers := map[string]int{}
	for n, t := range tokens {
		if t.kind != parameter {
			text.WriteString(t.text)
			continue
		}
		name := t.text[1:]
		if syntax != PostgreSQL {
			parameters = append(parameters, name)
			text.WriteByte('?')
			continue
		}
		if numbers[name] == 0 {
			parameters = append(parameters, name)
			numbers[name] = len(parameters)
		}
		if n > 0 && isWordPart(tokens[n-1].text[len(tokens[n-1].text)-1]) {
			text.WriteByte(' ') // LIMIT$1 would be one word.
		}
		text.WriteString("$" + strconv.Itoa(numbers[name]))
	}
	return text.String(), parameters
}

func hasReturning(code []token) bool {
	for n, t := range code {
		if t.is("RETURNING") && n > 0 && !code[n-1].is(".") {
			return true
		}
	}
	return false
}

// comparedInWhere finds the parameters in a term "x = :parameter" that every row must meet. When in doubt, it finds none.
func comparedInWhere(code []token) (names []string) {
	depth, inWhere := 0, false
	for n, t := range code {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case depth > 0:
		case isAny(t, "OR", "XOR", "|", "UNION", "CASE"):
			return nil
		case isAny(t, "WHERE", "GROUP", "ORDER", "LIMIT"):
			inWhere = t.is("WHERE")
		case inWhere && t.kind == parameter && code[n-1].is("=") && endsTerm(code[n+1:]):
			names = append(names, t.text[1:])
		}
	}
	return names
}

func endsTerm(rest []token) bool {
	if len(rest) > 1 && rest[0].is("::") {
		rest = rest[2:]
	}
	return len(rest) == 0 || isAny(rest[0], "AND", "GROUP", "ORDER", "LIMIT")
}

func isAny(t token, texts ...string) bool { return slices.ContainsFunc(texts, t.is) }
