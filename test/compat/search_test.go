package compat_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/internal/app/search/server"
	coreobject "github.com/skein/skein/internal/core/object"
)

const searchURL = "https://search.example.com"

// document is a hit, as OpenSearch returns it.
type document struct {
	Index  string          `json:"_index"`
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
}

func TestTheSearchAPIIsFoundByItsAddress(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		// The hub of another test has left its own address, under today's name.
		require.NoError(t, servers.Hub.Client().DeleteAllOf(t.Context(), &corev1.ConfigMap{}, client.InNamespace(servers.Namespace)))
		restore(t, r.objects("search-address.yaml")...)
		address, authority, err := server.Find(t.Context(), servers.Hub.Client(), servers.Namespace)
		require.NoError(t, err)
		require.Equal(t, searchURL, address)
		_, err = cert.ParseCertsPEM(authority)
		require.NoError(t, err)
	})
}

// unpack also parses the two fields that hold JSON as text, whose order means nothing.
func unpack(t *testing.T, source string) map[string]any {
	fields, packed := parse[map[string]any](t, source), parse[struct{ Spec, Status string }](t, source)
	fields["spec"], fields["status"] = parse[any](t, packed.Spec), parse[any](t, packed.Status)
	return fields
}

// The documents are those of the propagated copies. With another id or owner they would stay in the index for good.
func TestObjectsHaveTheSameDocuments(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		today := map[string]string{}
		for _, cluster := range []string{"east", "west"} {
			for _, obj := range r.objects("copies-"+cluster+".yaml", "ConfigMap", "Deployment") {
				target, held := index.Target{Hub: hubID, GVK: obj.GroupVersionKind()}, coreobject.Whole(obj)
				source, err := target.Document(cluster, held)
				require.NoError(t, err)
				today[target.Index()+"/"+target.ID(cluster, held)] = string(source)
			}
		}
		then := parse[[]document](t, r.text("index-documents.yaml"))
		require.Len(t, then, len(today))
		for _, d := range then {
			require.Contains(t, today, d.Index+"/"+d.ID)
			requireSubset(t, unpack(t, today[d.Index+"/"+d.ID]), unpack(t, string(d.Source)), d.ID)
		}
	})
}

// OpenSearch lets a mapping gain fields, and refuses a change to one that it has.
func TestTheMappingOnlyGainsFields(t *testing.T) {
	type mapping struct{ Properties map[string]any }
	today, err := os.ReadFile("../../internal/app/search/index/mapping.json")
	require.NoError(t, err)
	eachRelease(t, func(t *testing.T, r release) {
		then := parse[mapping](t, r.text("index-mapping.yaml")).Properties
		require.NotEmpty(t, then)
		requireSubset(t, parse[mapping](t, string(today)).Properties, then, "mapping")
	})
}
