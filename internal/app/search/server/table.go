package server

import (
	"mime"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/util/redact"
)

// preferredType returns the first media type that a request accepts.
func preferredType(r *http.Request) string {
	preferred, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	return preferred
}

// prefersTable is true for kubectl get, unless it has been given an output format.
func prefersTable(r *http.Request) bool {
	mediaType, params, err := mime.ParseMediaType(preferredType(r))
	return err == nil && mediaType == runtime.ContentTypeJSON && params["as"] == "Table" && params["g"] == metav1.GroupName && params["v"] == "v1"
}

// table turns hits into a Table, so that kubectl shows the cluster of each.
type table struct {
	// include is how much of its object a row has. kubectl takes the namespace and the labels from it, and for --sort-by asks for all.
	include metav1.IncludeObjectPolicy
	// stale adds a column for how long a cluster has been stale.
	stale bool
}

func tableType() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "Table"}
}

func (t table) columns() []metav1.TableColumnDefinition {
	columns := []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: "The object's name."},
		{Name: "Cluster", Type: "string", Description: "The cluster that has the object."},
		{Name: "Age", Type: "string", Description: "The time since the object was created."},
	}
	if t.stale {
		columns = append(columns, metav1.TableColumnDefinition{Name: "Stale", Type: "string", Description: "The time since the cluster was last followed."})
	}
	return columns
}

func (t table) row(hit catalog.Hit) metav1.TableRow {
	obj := hit.Result()
	row := metav1.TableRow{Cells: []any{redact.Printable(obj.GetName()), hit.Cluster, duration.HumanDuration(time.Since(obj.GetCreationTimestamp().Time))}}
	if t.stale {
		stale := "-"
		if since, err := time.Parse(time.RFC3339, obj.GetAnnotations()[search.StaleAnnotation]); err == nil {
			stale = duration.HumanDuration(time.Since(since))
		}
		row.Cells = append(row.Cells, stale)
	}
	switch t.include {
	case metav1.IncludeNone:
	case metav1.IncludeObject:
		row.Object.Object = obj
	default:
		partial := meta.AsPartialObjectMetadata(obj)
		partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
		row.Object.Object = partial
	}
	return row
}

// of returns the object of a watch event.
func (t table) of(hit catalog.Hit) *metav1.Table {
	return &metav1.Table{TypeMeta: tableType(), ColumnDefinitions: t.columns(), Rows: []metav1.TableRow{t.row(hit)}}
}
