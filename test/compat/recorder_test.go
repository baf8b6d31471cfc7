package compat_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/fleettest"
)

var recordAs = flag.String("record", "", "write today's samples to a new folder of this name in testdata")

// recorder writes a release's samples from what today's code stores.
type recorder struct {
	given      release
	dir        string
	east, west *fleettest.Cluster
	// placeholders are pairs of a value from this run, such as a port, and what replaces it in the samples.
	placeholders []string
}

func TestEveryReleaseHasTheSameFiles(t *testing.T) {
	if *recordAs != "" {
		record(t, filepath.Join("testdata", *recordAs))
	}
	first, err := os.ReadDir("testdata/v0.1.0")
	require.NoError(t, err)
	for _, r := range releases(t) {
		for _, file := range first {
			require.FileExists(t, r.path(file.Name()))
		}
	}
}

func record(t *testing.T, dir string) {
	require.NoError(t, os.Mkdir(dir, 0o755), "a release's samples are written once")
	r := &recorder{given: release{t, "testdata/given"}, dir: dir}
	var err error
	r.east, err = servers.AddMember(t.Context(), "east")
	require.NoError(t, err)
	r.west, err = servers.AddMember(t.Context(), "west")
	require.NoError(t, err)

	r.write(t, "commands.txt", strings.Join(sets.List(commandFacts()), "\n")+"\n")
	r.write(t, "schemas.txt", strings.Join(schemaFacts(), "\n")+"\n")
	for _, file := range []string{"skein.yaml", "sync-east.yaml", "sync-west.yaml"} {
		r.write(t, file, r.given.text(file))
	}
	for _, step := range []func(*testing.T){r.secrets, r.joins, r.finalizer, r.output, r.broker, r.leases, r.hub} {
		require.True(t, t.Run("record", step))
	}
}

func (r *recorder) withPlaceholders(text string) string {
	return strings.NewReplacer(r.placeholders...).Replace(text)
}

func (r *recorder) write(t *testing.T, file, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, file), []byte(r.withPlaceholders(text)), 0o644))
}

func encode[T any](t *testing.T, value T) string {
	data, err := yaml.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

// save keeps the field managers only where a later write depends on them.
func (r *recorder) save(t *testing.T, file string, objects ...*object) {
	require.NotEmpty(t, objects, file)
	matters := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply || entry.Manager == "skein-broker"
	}
	var documents []string
	for _, obj := range objects {
		if !slices.ContainsFunc(obj.GetManagedFields(), matters) {
			obj.SetManagedFields(nil)
		}
		documents = append(documents, encode(t, obj.Object))
	}
	r.write(t, file, strings.Join(documents, "---\n"))
}

func list(t *testing.T, cluster *fleettest.Cluster, apiVersion, kind string, opts ...client.ListOption) (objects []*object) {
	found := &unstructured.UnstructuredList{}
	found.SetAPIVersion(apiVersion)
	found.SetKind(kind + "List")
	require.NoError(t, cluster.Client().List(t.Context(), found, opts...))
	for n := range found.Items {
		objects = append(objects, &found.Items[n])
	}
	return objects
}

func asObject(t *testing.T, typed runtime.Object) *object {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	require.NoError(t, err)
	return &object{Object: fields}
}
