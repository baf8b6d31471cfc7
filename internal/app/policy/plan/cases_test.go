package plan_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/internal/app/policy/plan"
	skeinyaml "github.com/skein/skein/internal/yaml"
)

type answer struct {
	Why        string
	Error      bool
	Placements []struct {
		place
		Fields map[string]json.RawMessage
	}
}

type place struct{ Cluster, Kind, Namespace, Name string }

type printed struct {
	Placements []struct {
		Cluster string
		Object  unstructured.Unstructured
	}
}

func TestConformanceCases(t *testing.T) {
	inputs, err := filepath.Glob("testdata/cases/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, inputs)
	for _, input := range inputs {
		t.Run(filepath.Base(input), func(t *testing.T) {
			text, err := os.ReadFile(strings.TrimSuffix(input, "yaml") + "json")
			require.NoError(t, err)
			var want answer
			require.NoError(t, json.Unmarshal(text, &want))
			documents, err := skeinyaml.ReadManifests([]string{input}, false, nil)
			require.NoError(t, err)

			result, err := plan.Make(documents, plan.Options{})
			if want.Error {
				require.True(t, err != nil || len(result.Failures) > 0, want.Why)
				return
			}
			require.NoError(t, err)
			require.Empty(t, result.Failures)
			output := asJSON(t, result, true)
			want.check(t, output)

			var asYAML bytes.Buffer
			require.NoError(t, result.WriteYAML(&asYAML, true))
			converted, err := yaml.YAMLToJSONStrict(asYAML.Bytes())
			require.NoError(t, err)
			assert.JSONEq(t, output, string(converted))

			slices.Reverse(documents)
			reversed, err := plan.Make(documents, plan.Options{})
			require.NoError(t, err)
			assert.Equal(t, output, asJSON(t, reversed, true), "the order of the documents matters")
		})
	}
}

func (want answer) check(t *testing.T, output string) {
	var got printed
	require.NoError(t, json.Unmarshal([]byte(output), &got))
	objects := map[place]map[string]any{}
	var gotPlaces, wantPlaces []place
	for _, p := range got.Placements {
		if where := (place{p.Cluster, p.Object.GetKind(), p.Object.GetNamespace(), p.Object.GetName()}); where.Kind != "Namespace" {
			objects[where], gotPlaces = p.Object.Object, append(gotPlaces, where)
		}
	}
	for _, p := range want.Placements {
		wantPlaces = append(wantPlaces, p.place)
	}
	require.ElementsMatch(t, wantPlaces, gotPlaces, want.Why)
	for _, p := range want.Placements {
		for pointer, value := range p.Fields {
			assert.JSONEq(t, string(value), valueAt(t, objects[p.place], pointer), "%v %s: %s", p.place, pointer, want.Why)
		}
	}
}

// valueAt returns JSON, which is null for what is absent.
func valueAt(t *testing.T, value any, pointer string) string {
	for _, token := range strings.Split(pointer, "/")[1:] {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[strings.NewReplacer("~1", "/", "~0", "~").Replace(token)]
		case []any:
			var n int
			require.NoError(t, json.Unmarshal([]byte(token), &n))
			if value = nil; n < len(parent) {
				value = parent[n]
			}
		default:
			value = nil
		}
	}
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}
