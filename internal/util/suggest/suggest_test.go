package suggest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/internal/util/suggest"
)

func TestHint(t *testing.T) {
	known := []string{"west", "east", "east", "north", "prod-4", "prod-3", "prod-2", "prod-1", "deployments", "deploy", "a"}
	for name, want := range map[string]string{
		"nroth":      "; did you mean north?",
		"NORTH":      "; did you mean north?",
		"eats":       "; did you mean east?",
		"wast":       "; did you mean east or west?",
		"deploymnet": "; did you mean deployments?",
		"depl":       "; did you mean deploy or deployments?",
		"prod-33":    "; did you mean prod-3, prod-1 or prod-2?",
		"database":   "",
		"b":          "",
		"":           "",

		strings.Repeat("east", 100): "",
	} {
		assert.Equal(t, want, suggest.Hint(name, known), name)
	}
	assert.Equal(t, " (did you mean prod-3, prod-1 or prod-2?)", suggest.InParentheses("prod-33", known))
	assert.Empty(t, suggest.InParentheses("unrelated", known))
}
