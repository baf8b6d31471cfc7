package server

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/search/catalog"
)

const writeBuffer = 32 << 10

// Head is a list without its items.
type Head struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ListMeta `json:"metadata"`
	// Gaps are the clusters whose objects are stale or missing.
	Gaps []catalog.SourceStatus `json:"gaps,omitempty"`
}

// tableHead is a Table without its rows.
type tableHead struct {
	Head
	ColumnDefinitions []metav1.TableColumnDefinition `json:"columnDefinitions"`
}

func (a *api) list(w *response, r *http.Request, req *request, kind *catalog.Kind) error {
	ctx := r.Context()
	view, err := kind.View(&req.query)
	if err != nil {
		return err
	}
	if req.since > view.Version {
		return catalog.ErrExpired
	}
	view.Gaps = append(view.Gaps, a.catalog.VersionGaps(kind, &req.query)...)
	next := req.cursor
	if next.Version == 0 {
		next.Version = view.Version
	}
	head := Head{
		TypeMeta: metav1.TypeMeta{APIVersion: kind.GVK.GroupVersion().String(), Kind: kind.GVK.Kind + "List"},
		Metadata: metav1.ListMeta{ResourceVersion: strconv.FormatUint(next.Version, 10)}, Gaps: view.Gaps,
	}
	var hits []catalog.Hit
	for hit := range view.Hits(ctx, req.cursor.After) {
		if limit := req.options.Limit; limit > 0 && int64(len(hits)) == limit {
			head.Metadata.Continue, err = next.encode()
			break
		}
		hits, next.After = append(hits, hit), hit.Position()
	}
	if err := errors.Join(err, ctx.Err(), warn(w.Header(), a.warnings(req, kind, view))); err != nil {
		return err
	}
	if list := protobufList(r, kind.GVK, head, hits); list != nil {
		return writeProtobuf(w, list, head, hits)
	}
	// After a Table for one name, kubectl get --watch takes the object to exist, and would hide the event that creates it.
	if !req.asTable || len(hits) == 0 {
		return writeList(w, head, "items", hits, catalog.Hit.Result)
	}
	t := table{include: req.include, stale: slices.ContainsFunc(view.Gaps, func(gap catalog.SourceStatus) bool { return gap.State == catalog.Stale })}
	head.TypeMeta = tableType()
	return writeList(w, tableHead{head, t.columns()}, "rows", hits, t.row)
}

// writeList writes head with one more field, which has an item for each hit. It decodes one object at a time, so a long answer takes little memory.
func writeList[H Head | tableHead, I any](w *response, head H, field string, hits []catalog.Hit, item func(catalog.Hit) I) error {
	opening, err := json.Marshal(head)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, writeBuffer)
	encoder := json.NewEncoder(out)
	_, err = fmt.Fprintf(out, `%s,%q:[`, opening[:len(opening)-1], field)
	for n := 0; n < len(hits) && err == nil; n++ {
		if err = encoder.Encode(item(hits[n])); err == nil && n < len(hits)-1 {
			err = out.WriteByte(',')
		}
	}
	if err == nil {
		_, err = out.WriteString("]}\n")
	}
	if err != nil {
		return err
	}
	return out.Flush()
}
