package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

var errCompacted = errors.New("the revision is compacted already")

// Compact makes etcd forget every version of every object but the current. All clusters and forks share one etcd.
//
// A watch that resumes from an older version then fails with "410 Gone", unless the API server's watch cache
// still has that version. [Options.APIServerFlags] can turn that cache off.
func (f *Fleet) Compact(ctx context.Context) error {
	etcd := f.Hub.server.etcd
	revision, err := callEtcd(ctx, etcd, "range", etcdRequest{Key: []byte{0}})
	if err == nil {
		_, err = callEtcd(ctx, etcd, "compaction", etcdRequest{Revision: revision, Physical: true})
	}
	if err != nil && !errors.Is(err, errCompacted) {
		return fmt.Errorf("compacting etcd: %w", err)
	}
	return nil
}

type etcdRequest struct {
	Key      []byte `json:"key,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	Physical bool   `json:"physical,omitempty"`
}

// callEtcd calls a method of etcd's JSON gateway, and returns the store's current revision.
func callEtcd(ctx context.Context, etcd *url.URL, method string, request etcdRequest) (int64, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, etcd.JoinPath("v3", "kv", method).String(), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Close = true // An idle connection would outlive the fleet.
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	body, err = io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return 0, err
	}
	if bytes.Contains(body, []byte("required revision has been compacted")) {
		return 0, errCompacted
	}
	if resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s: %s: %s", method, resp.Status, body)
	}
	var answer struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
	}
	err = json.Unmarshal(body, &answer)
	return answer.Header.Revision, err
}
