package yaml

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxProblems is how many of one document's problems an error lists.
const maxProblems = 10

// Errors that callers reword.
var (
	ErrManyDocuments = errors.New("has more than one document")
	ErrRepeatedKey   = errors.New("already set in map")
)

// explain rewords a YAML library's error, to count lines from the start of the file, and to quote no value, which may be a Secret's.
func (p part) explain(err error) error {
	message := strings.TrimPrefix(err.Error(), "error converting YAML to JSON: ")
	message, fromParser := strings.CutPrefix(message, "yaml: ")
	startsWith := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
	where, what, _ := strings.Cut(message, ": ")
	switch line, err := strconv.Atoi(strings.TrimPrefix(where, "line ")); {
	case err == nil:
		return fmt.Errorf("line %d: %s", p.line+line-1, what)
	case startsWith("unknown anchor"):
		return errors.New("an alias names no anchor: quote a value that starts with *")
	case startsWith("cannot decode"):
		return errors.New("a value does not fit its !! tag")
	case startsWith("invalid map key"), startsWith("unsupported map key"):
		return errors.New("a key is null, a list or an object: quote a value that starts with {{")
	case startsWith("json: unsupported value"):
		return errors.New("a number is infinite or not a number, which JSON cannot hold: quote it")
	case fromParser:
		return errors.New(message)
	default:
		return errors.New("is neither JSON nor YAML that JSON can hold")
	}
}

func joinOnOneLine(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	var messages []string
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		messages = append(messages, problem.Error())
	}
	if len(problems) > maxProblems {
		messages = append(messages, "and more")
	}
	return errors.New(strings.Join(messages, "; "))
}

// describe names the type of a JSON value.
func describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	default:
		return "a number"
	}
}
