package inmemory

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sort"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// watchBody encodes the events as its client reads them, so a watch needs no goroutine and no queue.
type watchBody struct {
	server           *Server
	request          request
	connection, open context.Context
	close            context.CancelFunc
	timeout          <-chan time.Time

	version int // up to which the changes have been encoded
	unread  bytes.Buffer
}

func (s *Server) watch(connection context.Context, r request) (_ *http.Response, err error) {
	w := &watchBody{server: s, request: r, connection: connection, version: s.version}
	anyVersion := r.list.ResourceVersion == "" || r.list.ResourceVersion == "0"
	if ptr.Deref(r.list.SendInitialEvents, anyVersion) {
		err = w.encodeInitialEvents()
	} else if !anyVersion {
		w.version, err = strconv.Atoi(r.list.ResourceVersion)
	}
	if err != nil {
		return nil, badRequest(err)
	}
	if seconds := ptr.Deref(r.list.TimeoutSeconds, 0); seconds > 0 {
		w.timeout = time.After(time.Duration(seconds) * time.Second)
	}
	w.open, w.close = context.WithCancel(r.Context())
	return stream(http.StatusOK, w), nil
}

func (w *watchBody) encodeInitialEvents() error {
	for _, obj := range w.server.selected(w.request) {
		if err := w.encode(watch.Added, obj); err != nil {
			return err
		}
	}
	if w.request.list.SendInitialEvents == nil {
		return nil
	}
	end := w.request.kind.empty()
	end.SetResourceVersion(strconv.Itoa(w.version))
	end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	return w.encode(watch.Bookmark, end)
}

func (w *watchBody) Read(into []byte) (int, error) {
	for w.unread.Len() == 0 {
		changed, err := w.encodeChanges()
		if err != nil {
			return 0, err
		}
		if w.unread.Len() > 0 {
			break
		}
		select {
		case <-changed:
		case <-w.connection.Done():
			return 0, io.ErrUnexpectedEOF
		case <-w.timeout:
			return 0, io.EOF
		case <-w.open.Done():
			return 0, io.EOF
		}
	}
	// This comes last, so that no change that follows a cut gets through.
	if w.connection.Err() != nil {
		return 0, io.ErrUnexpectedEOF
	}
	return w.unread.Read(into)
}

func (w *watchBody) Close() error {
	w.close()
	return nil
}

// encodeChanges returns a channel that the next change closes.
func (w *watchBody) encodeChanges() (_ <-chan struct{}, err error) {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	c := w.server.collection(w.request.kind)
	first := sort.Search(len(c.changes), func(n int) bool { return c.changes[n].version > w.version })
	for _, each := range c.changes[first:] {
		switch was, is := w.request.selects(each.old), w.request.selects(each.next); {
		case was && is:
			err = w.encode(watch.Modified, each.next)
		case is:
			err = w.encode(watch.Added, each.next)
		case was:
			last := each.old.DeepCopy()
			last.SetResourceVersion(strconv.Itoa(each.version))
			err = w.encode(watch.Deleted, last)
		}
		if err != nil {
			return nil, err
		}
		w.version = each.version
	}
	return c.changed, nil
}

func (w *watchBody) encode(event watch.EventType, obj *unstructured.Unstructured) error {
	return json.NewEncoder(&w.unread).Encode(map[string]any{"type": event, "object": w.request.view(obj)})
}
