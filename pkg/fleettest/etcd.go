package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
)

var errCompacted = errors.New("the revision is compacted already")

// Compact makes etcd forget every version of every object but the current, for all clusters and forks.
//
// A watch that resumes from an older version then fails with "410 Gone", unless the API server's watch cache
// still has that version. [Options.APIServerFlags] can turn that cache off.
func (f *Fleet) Compact(ctx context.Context) error {
	for _, s := range f.Hub.server.servers.all() {
		if err := s.compact(ctx); err != nil {
			return fmt.Errorf("compacting etcd: %w", err)
		}
	}
	return nil
}

// etcd is a running etcd, which is called through its JSON gateway.
type etcd struct {
	*process
	url string
}

type etcdRequest struct {
	Key      []byte `json:"key,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	Physical bool   `json:"physical,omitempty"`
}

func startEtcd(ctx context.Context, binaries, dataDir string) (*etcd, error) {
	address, err := reserveAddress(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding a port for etcd: %w", err)
	}
	e := &etcd{url: "http://" + address}
	e.process, err = startProcess(ctx, filepath.Join(binaries, "etcd"), []string{
		"--data-dir=" + dataDir, "--unsafe-no-fsync",
		"--listen-client-urls=" + e.url, "--advertise-client-urls=" + e.url, "--listen-peer-urls=http://127.0.0.1:0",
	}, func(ctx context.Context) error {
		_, err := e.revision(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *etcd) revision(ctx context.Context) (int64, error) {
	body, err := e.call(ctx, "kv/range", etcdRequest{Key: []byte{0}})
	if err != nil {
		return 0, err
	}
	var answer struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
	}
	err = json.Unmarshal(body, &answer)
	return answer.Header.Revision, err
}

func (e *etcd) compact(ctx context.Context) error {
	revision, err := e.revision(ctx)
	if err == nil {
		_, err = e.call(ctx, "kv/compaction", etcdRequest{Revision: revision, Physical: true})
	}
	if errors.Is(err, errCompacted) {
		return nil
	}
	return err
}

// snapshot returns what "etcdctl snapshot save" would write. It ends in a checksum, which a restore verifies.
func (e *etcd) snapshot(ctx context.Context) ([]byte, error) {
	body, err := e.call(ctx, "maintenance/snapshot", etcdRequest{})
	if err != nil {
		return nil, err
	}
	var snapshot []byte
	for messages := json.NewDecoder(bytes.NewReader(body)); messages.More(); {
		var message struct {
			Result struct {
				Blob []byte `json:"blob"`
			} `json:"result"`
			Error json.RawMessage `json:"error"`
		}
		if err := messages.Decode(&message); err != nil {
			return nil, err
		}
		if message.Error != nil {
			return nil, errors.New(string(message.Error))
		}
		snapshot = append(snapshot, message.Result.Blob...)
	}
	return snapshot, nil
}

func (e *etcd) call(ctx context.Context, method string, request etcdRequest) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url+"/v3/"+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Close = true // An idle connection would outlive the fleet.
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	body, err = io.ReadAll(resp.Body)
	switch err := errors.Join(err, resp.Body.Close()); {
	case err != nil || resp.StatusCode == http.StatusOK:
		return body, err
	case bytes.Contains(body, []byte("required revision has been compacted")):
		return nil, errCompacted
	default:
		return nil, fmt.Errorf("%s: %s: %s", method, resp.Status, body)
	}
}
