package yaml

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxProblems is how many of one document's problems an error lists.
const maxProblems = 10

// explainYAML rewords the YAML library's error, to count lines from the start of the file, and to quote no value.
func (p part) explainYAML(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	message = strings.TrimPrefix(message, "unmarshal errors:\n")
	if reworded, quotes := withoutValues(message); quotes {
		return errors.New(reworded)
	}
	var problems []error
	for line := range strings.Lines(message) {
		problems = append(problems, p.renumber(strings.TrimSpace(line)))
	}
	return joinOnOneLine(problems)
}

func (p part) renumber(problem string) error {
	where, what, _ := strings.Cut(problem, ": ")
	if line, err := strconv.Atoi(strings.TrimPrefix(where, "line ")); err == nil {
		return fmt.Errorf("line %d: %s", p.line+line-1, what)
	}
	return errors.New(problem)
}

// withoutValues replaces the messages that hold a value, which may be a Secret's.
func withoutValues(message string) (string, bool) {
	startsWith := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
	switch {
	case startsWith("unknown anchor"):
		return "an alias names no anchor: quote a value that starts with *", true
	case startsWith("anchor "):
		return "an anchor holds an alias of itself", true
	case startsWith("cannot decode"):
		return "a value does not fit its !! tag", true
	case startsWith("invalid map key"), startsWith("unsupported map key"):
		return "a key is null, a list or an object: quote a value that starts with {{", true
	case startsWith("json: unsupported value"):
		return "a number is infinite or not a number, which JSON cannot hold: quote it", true
	default:
		return "", false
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
