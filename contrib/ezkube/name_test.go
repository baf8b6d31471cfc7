package ezkube_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein/skein/contrib/ezkube"
)

func TestDerivedNamesAreValidDistinctAndStable(t *testing.T) {
	long := strings.Repeat("a", 45)
	seen := map[string][]string{}
	for _, parts := range [][]string{
		{}, {""}, {"", ""}, {"a-b", "c"}, {"a", "b-c"}, {"a", "b", "c"}, {"a.b", "c"}, {"A-B", "c"}, {"1:a"}, {"a"}, {"9", "x"}, {"ü", "\xff"},
		{long, "east"}, {long, "west"}, {long + long, "east"},
	} {
		name := ezkube.DerivedName(parts...)
		assert.Empty(t, validation.IsDNS1035Label(name), name)
		assert.NotContains(t, seen, name, parts)
		seen[name] = parts
	}
	assert.Equal(t, "web-east-04e934336be8d891", ezkube.DerivedName("web", "east"))
}
