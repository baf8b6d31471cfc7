package index

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"

	"github.com/opensearch-project/opensearch-go/v4"
	"github.com/opensearch-project/opensearch-go/v4/opensearchapi"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/kube/content"
)

// mapping is not dynamic, so no object can add a field to it.
//
//go:embed mapping.json
var mapping string

const scanPage = 5000

var errReplaced = errors.New("the index was deleted or replaced")

// store is a target's index in one OpenSearch cluster. It is not safe for concurrent use.
type store struct {
	Target
	client *opensearch.Client
	// uuid identifies the index whose mapping was set.
	uuid string
	// unrefreshed has the clusters whose writes may not show in a search yet.
	unrefreshed sets.Set[string]
}

// open makes the index, or adds skein's fields to one that exists.
func (s *store) open(ctx context.Context) error {
	uuid, err := s.identify(ctx)
	if statusOf(err) == http.StatusNotFound {
		if err = s.create(ctx); err == nil {
			uuid, err = s.identify(ctx)
		}
	}
	if err == nil && uuid != s.uuid {
		_, err = call[struct{}](ctx, s.client, http.MethodPut, opensearchapi.MappingPutReq{Indices: []string{s.Index()}, Body: strings.NewReader(mapping)})
		if statusOf(err) == http.StatusBadRequest {
			err = fmt.Errorf("its mapping is not skein's; delete the index and it is built again: %w", err)
		}
	}
	if err != nil {
		return err
	}
	s.uuid = uuid
	return s.refresh(ctx)
}

func (s *store) create(ctx context.Context) error {
	body := `{"settings":{"number_of_shards":1,"number_of_replicas":0},"mappings":` + mapping + `}`
	_, err := call[struct{}](ctx, s.client, http.MethodPut, opensearchapi.IndicesCreateReq{Index: s.Index(), Body: strings.NewReader(body)})
	if failure, ok := errors.AsType[*responseError](err); ok && failure.kind == "resource_already_exists_exception" {
		return nil
	}
	return err
}

func (s *store) identify(ctx context.Context) (uuid string, err error) {
	indexes, err := call[map[string]struct {
		Settings struct{ Index struct{ UUID string } }
	}](ctx, s.client, http.MethodGet, &opensearchapi.SettingsGetReq{Indices: []string{s.Index()}, Settings: []string{"index.uuid"}})
	for _, index := range indexes {
		uuid = index.Settings.Index.UUID
	}
	return uuid, err
}

// verify checks before each write that the index still exists. A write would create a deleted index again, with a dynamic mapping that grows
// with every label.
func (s *store) verify(ctx context.Context) error {
	uuid, err := s.identify(ctx)
	if statusOf(err) == http.StatusNotFound || err == nil && uuid != s.uuid {
		return errReplaced
	}
	return err
}

// filter selects the documents of some clusters, or of all others.
type filter struct {
	clusters []string
	others   bool
}

// refresh makes all writes show in a search.
func (s *store) refresh(ctx context.Context) error {
	answer, err := call[struct {
		Shards struct{ Failed int } `json:"_shards"`
	}](ctx, s.client, http.MethodPost, &opensearchapi.IndicesRefreshReq{Index: []string{s.Index()}})
	if err == nil && answer.Shards.Failed > 0 {
		err = errors.New("a shard could not be refreshed")
	}
	if err == nil {
		s.unrefreshed = sets.New[string]()
	}
	return err
}

// indexed is a document as a scan finds it.
type indexed struct{ id, cluster, namespace, revision string }

// scan yields the target's documents in pages, and an error last. It reads no document's source.
func (s *store) scan(ctx context.Context, f filter) iter.Seq2[[]indexed, error] {
	return func(yield func([]indexed, error) bool) {
		if f.others && len(s.unrefreshed) > 0 || !f.others && s.unrefreshed.HasAny(f.clusters...) {
			if err := s.refresh(ctx); err != nil {
				yield(nil, err)
				return
			}
		}
		for request := s.scanRequest(f); ; {
			page, err := s.readPage(ctx, request)
			if !yield(page, err) || len(page) < scanPage {
				return
			}
			last := page[len(page)-1]
			request["search_after"] = []string{last.id, last.cluster, last.namespace, last.revision}
		}
	}
}

func (s *store) scanRequest(f filter) content.Fields {
	occur := "must"
	if f.others {
		occur = "must_not"
	}
	return content.Fields{
		"size": scanPage, "stored_fields": "_none_", "track_total_hits": false,
		"sort": []string{"skein.id", "cluster", "skein.namespace", "skein.revision"},
		"query": content.Fields{"bool": content.Fields{
			"filter": content.Fields{"term": content.Fields{"skein.owner": s.owner()}},
			occur:    content.Fields{"terms": content.Fields{"cluster": append([]string{}, f.clusters...)}},
		}},
	}
}

func (s *store) readPage(ctx context.Context, request content.Fields) ([]indexed, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	answer, err := call[struct {
		Hits struct{ Hits []struct{ Sort [4]string } }
	}](ctx, s.client, http.MethodPost, &opensearchapi.SearchReq{
		Indices: []string{s.Index()}, Body: bytes.NewReader(body),
		Params: opensearchapi.SearchParams{AllowPartialSearchResults: new(false), FilterPath: []string{"hits.hits.sort", "error", "status"}},
	})
	page := make([]indexed, len(answer.Hits.Hits))
	for n, hit := range answer.Hits.Hits {
		page[n] = indexed{hit.Sort[0], hit.Sort[1], hit.Sort[2], hit.Sort[3]}
	}
	return page, err
}
