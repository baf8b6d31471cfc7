package compat_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/version"
)

// breakingChanges is the text of BREAKING_CHANGE entries.
type breakingChanges string

// breakingChangesAfter reads those of the versions that follow r.
func breakingChangesAfter(t *testing.T, r release) breakingChanges {
	paths, err := filepath.Glob("../../changelog/v*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	var texts []string
	for _, path := range paths {
		if !version.MustParseSemantic(filepath.Base(filepath.Dir(path))).GreaterThan(version.MustParseSemantic(filepath.Base(r.dir))) {
			continue
		}
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, entry := range parse[map[string][]struct{ Type, Description string }](t, string(data))["changelog"] {
			if entry.Type == "BREAKING_CHANGE" {
				texts = append(texts, entry.Description)
			}
		}
	}
	return breakingChanges(strings.Join(texts, "\n"))
}

// name reports whether an entry has these words, and not as the start of a longer name.
func (b breakingChanges) name(words string) bool {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(words) + `\.?($|[^-\w.\[])`).MatchString(string(b))
}
