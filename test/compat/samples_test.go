package compat_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	skeinyaml "github.com/skein/skein/internal/yaml"
)

type object = unstructured.Unstructured

// release is one folder of samples.
type release struct {
	t   *testing.T
	dir string
}

func (r release) path(file string) string { return filepath.Join(r.dir, file) }

func (r release) text(file string) string {
	data, err := os.ReadFile(r.path(file))
	require.NoError(r.t, err)
	require.NotEmpty(r.t, data, file)
	return string(data)
}

func (r release) lines(file string) sets.Set[string] {
	return sets.New(strings.Split(strings.TrimSpace(r.text(file)), "\n")...)
}

// objects returns those of the kinds, or else all. There is at least one.
func (r release) objects(file string, kinds ...string) (objects []*object) {
	documents, err := skeinyaml.ReadManifests([]string{r.path(file)}, false, nil)
	require.NoError(r.t, err)
	for _, document := range documents {
		if len(kinds) == 0 || slices.Contains(kinds, document.Object.GetKind()) {
			objects = append(objects, document.Object)
		}
	}
	require.NotEmpty(r.t, objects, "%s has no %s", file, kinds)
	return objects
}

// decode fails on a field that the kind's Go type lacks.
func decode[T client.Object](t require.TestingT, obj *object) T {
	empty, err := servers.Hub.Client().Scheme().New(obj.GroupVersionKind())
	require.NoError(t, err)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, empty, true))
	typed, ok := empty.(T)
	require.True(t, ok, "%T", empty)
	return typed
}

func nameOf(obj *object) string {
	return obj.GetKind() + " " + client.ObjectKeyFromObject(obj).String()
}

// requireSubset compares JSON values. got may have more fields than want, which a later release is free to add.
func requireSubset(t *testing.T, got, want any, path string) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		require.True(t, ok, "%s is %v", path, got)
		for key, value := range want {
			requireSubset(t, fields[key], value, path+"."+key)
		}
	case []any:
		items, ok := got.([]any)
		require.True(t, ok && len(items) == len(want), "%s is %v", path, got)
		for n, value := range want {
			requireSubset(t, items[n], value, fmt.Sprintf("%s[%d]", path, n))
		}
	default:
		require.Equal(t, want, got, path)
	}
}

// parse reads YAML or JSON.
func parse[T any](t *testing.T, text string) (value T) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}
