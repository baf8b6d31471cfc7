package index

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/opensearch-project/opensearch-go/v4/opensearchapi"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
)

const (
	// maxBulk is small enough that a cluster's first objects make several requests, whose encoding and indexing overlap.
	maxBulk = 512 << 10
	// maxBusy is how many times in a row the server may answer 429 for everything before the write counts as failed.
	maxBusy = 6
)

// action writes an object's document or, without an object, deletes one.
type action struct {
	id, cluster string
	object      *object.Stored
}

// line is an action as it is sent.
type line struct {
	action
	encoded []byte
}

// resultFunc is called for each action, with nil or with the reason why its document can never be indexed.
type resultFunc func(a action, rejection error)

// write sends one request at a time, so that a slow server slows the mirror down, and encodes the next meanwhile.
// No two actions may have one ID.
func (s *store) write(ctx context.Context, actions []action, done resultFunc) error {
	var sending errgroup.Group
	for len(actions) > 0 {
		var lines []line
		var failures []func()
		for size := 0; size < maxBulk && len(actions) > 0; actions = actions[1:] {
			a := actions[0]
			if encoded, err := s.encode(a); err != nil {
				failures = append(failures, func() { done(a, err) })
			} else {
				lines, size = append(lines, line{a, encoded}), size+len(encoded)
			}
		}
		if err := sending.Wait(); err != nil {
			return err
		}
		for _, report := range failures {
			report()
		}
		sending.Go(func() error { return s.deliver(ctx, lines, done) })
	}
	return sending.Wait()
}

func (s *store) encode(a action) ([]byte, error) {
	id, err := json.Marshal(a.id)
	if err != nil || a.object == nil {
		return fmt.Appendf(nil, "{\"delete\":{\"_id\":%s}}\n", id), err
	}
	document, err := s.Document(a.cluster, a.object)
	return fmt.Appendf(nil, "{\"index\":{\"_id\":%s}}\n%s\n", id, document), err
}

// deliver sends the lines. It halves the request size when the server is busy or finds a request too large, and waits if it is busy. After a
// success the size grows again.
func (s *store) deliver(ctx context.Context, lines []line, done resultFunc) (failure error) {
	atOnce, busy := len(lines), 0
	attempt := func(ctx context.Context) (retry error) {
		count := min(atOnce, len(lines))
		again, err := s.send(ctx, lines[:count], done)
		if len(again) < count {
			busy = 0
		}
		switch status := statusOf(err); {
		case err == nil:
			atOnce = count + count/4 + 1
		case status == http.StatusRequestEntityTooLarge && count == 1 && lines[0].object != nil:
			done(lines[0].action, err)
			again = nil
		case status == http.StatusRequestEntityTooLarge && count > 1:
			atOnce = count / 2
		case status == http.StatusTooManyRequests && busy < maxBusy:
			busy, atOnce, retry = busy+1, max(count/2, 1), err
		default:
			failure = err
		}
		lines = lines[count-len(again):]
		copy(lines, again)
		return retry
	}
	for len(lines) > 0 && failure == nil {
		if err := workqueue.Retry(ctx, workqueue.Backoff{Min: 100 * time.Millisecond, Max: 3 * time.Second}, nil, attempt); err != nil {
			return err
		}
	}
	return failure
}

// send makes one request. With an error, it returns the lines that are still to be done.
func (s *store) send(ctx context.Context, lines []line, done resultFunc) (again []line, err error) {
	if err := s.verify(ctx); err != nil {
		return lines, err
	}
	encoded := make([][]byte, len(lines))
	for n, l := range lines {
		encoded[n] = l.encoded
		s.unrefreshed.Insert(l.cluster)
	}
	answer, err := call[opensearchapi.BulkResp](ctx, s.client, http.MethodPost, opensearchapi.BulkReq{
		Index: s.Index(), Body: bytes.NewReader(bytes.Join(encoded, nil)),
		Params: opensearchapi.BulkParams{FilterPath: []string{"items.*.status", "items.*.error", "error", "status"}},
	})
	if err == nil && len(answer.Items) != len(lines) {
		err = fmt.Errorf("the server answered %d of %d actions", len(answer.Items), len(lines))
	}
	if err != nil {
		return lines, err
	}
	for n, item := range answer.Items {
		switch failure := itemError(item); {
		case failure == nil, statusOf(failure) == http.StatusBadRequest && lines[n].object != nil:
			done(lines[n].action, failure)
		default:
			again, err = append(again, lines[n]), failure
		}
	}
	return again, err
}

// itemError returns the error of one item of a bulk response. Deleting a document that does not exist is a success.
func itemError(item map[string]opensearchapi.BulkRespItem) error {
	for _, result := range item {
		if result.Error != nil {
			return &responseError{status: result.Status, kind: result.Error.Type, reason: result.Error.Reason}
		}
	}
	return nil
}
