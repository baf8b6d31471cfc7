package debug

import (
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/pkg/translate"
)

// Translation returns a handler that serves [translate.Translation.Report], at any path.
//
// It takes the query parameters of a [SnapshotHistory]. They select outputs, and then leave out the keys that have none of those.
func Translation(t *translate.Translation) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, func(q query) ([]byte, error) {
			report := t.Report()
			if q.clusters != nil || q.namespaces != nil || q.kinds != nil {
				for n, key := range report.Keys {
					report.Keys[n].Outputs = slices.DeleteFunc(key.Outputs, func(o translate.OutputReport) bool {
						return q.rejects(o.Cluster, o.Namespace, schema.FromAPIVersionAndKind(o.APIVersion, o.Kind))
					})
				}
				report.Keys = slices.DeleteFunc(report.Keys, func(key translate.KeyReport) bool { return len(key.Outputs) == 0 })
			}
			return encode(report, q.format)
		})
	})
}
