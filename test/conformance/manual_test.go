package conformance_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestManualHasTheTable(t *testing.T) {
	page, err := os.ReadFile("../../docs/guarantees.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Conformance\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var found strings.Builder
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "|") {
			found.WriteString(line)
		}
	}
	assert.Equal(t, table(), found.String(), "the table under \"## Conformance\" should be:\n%s", table())
}

func table() string {
	header := []string{"Fault"}
	for _, w := range ways() {
		header = append(header, w.title)
	}
	row := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	rows := []string{row(header), strings.Repeat("|---", len(header)) + "|\n"}
	for _, f := range faults() {
		cells := []string{f.title}
		for _, w := range ways() {
			cells = append(cells, f.outcomeOf(w).String())
		}
		rows = append(rows, row(cells))
	}
	return strings.Join(rows, "")
}

func TestEveryCellExpectsSomething(t *testing.T) {
	for _, f := range faults() {
		names := []string{""}
		for _, w := range ways() {
			names = append(names, w.name)
			o := f.outcomeOf(w)
			assert.NotEmpty(t, o.String(), "%s/%s", f.name, w.name)
			assert.True(t, o.inapplicable || len(o.shows) > 0 || len(f.served) == 2, "%s/%s must show the fault, or stay up to date", f.name, w.name)
		}
		for name := range f.outcomes {
			assert.Contains(t, names, name, f.name)
		}
	}
}
