package cli

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/internal/app/search/catalog"
)

// maxMatch keeps a match in a long value, such as a file in a ConfigMap, from widening the table.
const maxMatch = 80

// results gather the pages of a search, as a v1 List or as the rows of a table.
type results struct {
	text   catalog.Text
	format format
	// withKind has each name start with its kind.
	withKind bool
	count    int
	list     apiclient.Page
	rows     []resultRow
}

type resultRow struct{ cluster, namespace, name, age, stale, match, labels string }

func (r *results) add(page apiclient.Page) error {
	r.count += len(page.Items)
	for _, gap := range page.Gaps {
		if !slices.ContainsFunc(r.list.Gaps, func(known catalog.SourceStatus) bool {
			return known.Cluster == gap.Cluster && known.Namespace == gap.Namespace && known.State == gap.State
		}) {
			r.list.Gaps = append(r.list.Gaps, gap)
		}
	}
	if r.format.structured() {
		r.list.Items = append(r.list.Items, page.Items...)
		return nil
	}
	for _, item := range page.Items {
		var obj unstructured.Unstructured
		if err := obj.UnmarshalJSON(item); err != nil {
			return err
		}
		r.rows = append(r.rows, r.row(&obj))
	}
	return nil
}

// missingClusters returns those whose objects are not all known, sorted. A stale cluster's last known objects are in the results.
func (r *results) missingClusters() []string {
	missing := sets.New[string]()
	for _, gap := range r.list.Gaps {
		if gap.State == catalog.Missing {
			missing.Insert(gap.Cluster)
		}
	}
	return sets.List(missing)
}

// displayName gives a kind as kubectl prints and reads it, such as deployment.apps/web.
func displayName(obj *unstructured.Unstructured, withKind bool) string {
	if !withKind {
		return obj.GetName()
	}
	return strings.ToLower(obj.GroupVersionKind().GroupKind().String()) + "/" + obj.GetName()
}

func (r *results) row(obj *unstructured.Unstructured) resultRow {
	annotations := obj.GetAnnotations()
	row := resultRow{
		cluster: annotations[search.ClusterAnnotation], namespace: obj.GetNamespace(), name: displayName(obj, r.withKind),
		age: duration.HumanDuration(time.Since(obj.GetCreationTimestamp().Time)), labels: labels.Set(obj.GetLabels()).String(),
		match: r.match(obj),
	}
	if since, err := time.Parse(time.RFC3339, annotations[search.StaleAnnotation]); err == nil {
		row.stale = duration.HumanDuration(time.Since(since))
	}
	return row
}

// match shows the strings that have the words, or of a long one the part around its word.
func (r *results) match(obj *unstructured.Unstructured) string {
	found := r.text.Find(obj.Object)
	for n, whole := range found {
		if runes := []rune(whole); len(runes) > maxMatch {
			before, _, _ := strings.Cut(strings.ToLower(whole), r.text[n])
			from := min(max(0, utf8.RuneCountInString(before)-maxMatch/4), len(runes)-maxMatch)
			found[n] = "..." + string(runes[from:from+maxMatch]) + "..."
		}
	}
	return strings.Join(slices.Compact(found), ", ")
}

func (r *results) print(w io.Writer, say func(string, ...any)) error {
	if token := r.list.Metadata.Continue; token != "" {
		defer say("There is more; repeat the search with --continue %s", cell(token))
	}
	switch {
	case r.format.structured():
		r.list.TypeMeta, r.list.Items = metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, append([]json.RawMessage{}, r.list.Items...)
		return writeDocument(w, r.format, r.list)
	case r.count == 0:
		say("Nothing matches.")
		return nil
	default:
		return writeTable(w, r.table())
	}
}

// table leaves out the columns that would be empty.
func (r *results) table() [][]string {
	lines := make([][]string, len(r.rows)+1)
	column := func(header string, value func(resultRow) string) {
		if slices.ContainsFunc(r.rows, func(row resultRow) bool { return value(row) != "" }) {
			lines[0] = append(lines[0], header)
			for n, row := range r.rows {
				lines[n+1] = append(lines[n+1], value(row))
			}
		}
	}
	column("CLUSTER", func(row resultRow) string { return row.cluster })
	column("NAMESPACE", func(row resultRow) string { return row.namespace })
	column("NAME", func(row resultRow) string { return row.name })
	column("AGE", func(row resultRow) string { return row.age })
	column("STALE", func(row resultRow) string { return row.stale })
	column("MATCH", func(row resultRow) string { return row.match })
	if r.format == formatWide {
		column("LABELS", func(row resultRow) string { return row.labels })
	}
	return lines
}
