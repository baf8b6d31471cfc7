// Package fakeapi is an API server in memory, for unit tests on synctest's clock. The end-to-end suites play the same faults on real servers.
package fakeapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Server is an http.RoundTripper that serves widgets.
type Server struct {
	mu sync.Mutex
	Faults
	history  []record // one for each version, from 1; an empty one is a write to another kind
	changed  chan struct{}
	watches  map[*io.PipeWriter]*bool // and whether each is silent
	requests []url.Values
	heldAt   int // the last version that watches may send, or 0 for any
	uids     int
}

// Faults may be set before the first request, and then within Edit or Interrupt.
type Faults struct {
	// Removed takes the kind away, Down fails each request, and Busy answers 429.
	PlainLists, NoBookmark, Removed, Down, Busy bool
	// OpaqueVersions gives out resource versions that are no numbers.
	OpaqueVersions bool
	// Forbidden is a namespace.
	Forbidden string
	// Body replaces each answer.
	Body string
}

type record struct {
	key, uid, timeout string
	version           int
	event             watch.EventType

	labels                 map[string]string
	finalizer, terminating bool
	previous               *record
}

// NewServer returns a server with no widgets.
func NewServer() *Server {
	return &Server{history: make([]record, 1), changed: make(chan struct{}), watches: map[*io.PipeWriter]*bool{}}
}

// Edit makes a change under the server's lock.
func (s *Server) Edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.wakeWatches()
}

func (s *Server) wakeWatches() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// Put writes the widget "namespace/name". Its Go type refuses a timeout such as "1d".
func (s *Server) Put(key, timeout string) {
	s.Edit(func() {
		next := s.state()[key]
		next.key, next.timeout = key, timeout
		s.commit(next, watch.Modified)
	})
}

// commit gives a widget's next state its version.
func (s *Server) commit(next record, event watch.EventType) record {
	next.version, next.event = len(s.history)+1, event
	if old, found := s.state()[next.key]; found {
		next.previous = &old
	} else {
		s.uids++
		next.uid, next.event = fmt.Sprint("uid", s.uids), watch.Added
	}
	s.history = append(s.history, next)
	return next
}

// Delete deletes a widget that exists.
func (s *Server) Delete(key string) {
	s.Edit(func() { s.commit(s.state()[key], watch.Deleted) })
}

// BackUp returns a function that restores the present state, lets other kinds raise the version again, and ends the watches.
func (s *Server) BackUp() (restore func(otherWrites int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := slices.Clone(s.history)
	return func(otherWrites int) {
		s.Interrupt(func() { s.history = slices.Concat(saved, make([]record, otherWrites)) })
	}
}

// Interrupt is Edit, and also ends the open watches.
func (s *Server) Interrupt(change func()) {
	s.Edit(func() {
		change()
		for w := range s.watches {
			_ = w.Close() // It never fails.
		}
	})
}

// SilenceWatches has the open watches send nothing more, and never end.
func (s *Server) SilenceWatches() {
	s.Edit(func() {
		for _, silent := range s.watches {
			*silent = true
		}
	})
}

// HoldWatches has all watches keep back the changes from now on. A later call lets that many more versions through.
func (s *Server) HoldWatches(letThrough int) {
	s.Edit(func() { s.heldAt = min(cmp.Or(s.heldAt, len(s.history))+letThrough, len(s.history)) })
}

// ReleaseWatches undoes HoldWatches.
func (s *Server) ReleaseWatches() { s.Edit(func() { s.heldAt = 0 }) }

// OpenWatches counts the watches.
func (s *Server) OpenWatches() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watches)
}

// TakeRequests returns the number of requests since the last call, and how many of them were for the whole collection.
func (s *Server) TakeRequests() (all, lists int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, query := range s.requests {
		if query.Has("sendInitialEvents") && !s.PlainLists || query.Get("limit") == "500" {
			lists++
		}
	}
	all, s.requests = len(s.requests), nil
	return all, lists
}

func (s *Server) state() map[string]record {
	state := map[string]record{}
	for _, r := range s.history {
		if state[r.key] = r; r.event == watch.Deleted || r.key == "" {
			delete(state, r.key)
		}
	}
	return state
}

const opaquePrefix = "v"

func (s *Server) version(n int) string {
	if s.OpaqueVersions {
		return opaquePrefix + strconv.Itoa(n)
	}
	return strconv.Itoa(n)
}

func (s *Server) json(r record) string {
	meta := metav1.ObjectMeta{Namespace: path.Dir(r.key), Name: path.Base(r.key), UID: types.UID(r.uid), ResourceVersion: s.version(r.version), Labels: r.labels}
	if r.finalizer {
		meta.Finalizers = []string{Finalizer}
	}
	if r.terminating {
		meta.DeletionTimestamp, meta.DeletionGracePeriodSeconds = new(metav1.Unix(1, 0)), new(int64(0))
	}
	encoded, _ := json.Marshal(meta) // It never fails.
	return fmt.Sprintf(`{"apiVersion":"%s/v1","kind":"Widget","metadata":%s,"timeout":%q}`, group, encoded, r.timeout)
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := req.URL.Query()
	s.requests = append(s.requests, query)
	collection, name, _ := strings.Cut(req.URL.Path, "/widgets")
	_, namespace, _ := strings.Cut(collection, "/namespaces/")
	resource := schema.GroupResource{Resource: "widgets"}
	switch {
	case s.Down:
		return nil, errors.New("no route to host")
	case s.Body != "":
		return respond(http.StatusOK, strings.NewReader(s.Body)), nil
	case strings.HasSuffix(req.URL.Path, "/customresourcedefinitions"):
		return respond(http.StatusOK, strings.NewReader(`{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList"}`)), nil
	case req.URL.Path == "/api":
		return respond(http.StatusOK, strings.NewReader(`{"kind":"APIVersions"}`)), nil
	case req.URL.Path == "/apis":
		return respond(http.StatusOK, strings.NewReader("{}")), nil
	case req.URL.Path == "/apis/apiextensions.k8s.io/v1":
		return discover("customresourcedefinitions", "CustomResourceDefinition", false)
	case s.Removed:
		return refuse(apierrors.NewNotFound(resource, ""))
	case req.URL.Path == "/apis/"+group+"/v1":
		return discover("widgets", "Widget", true)
	case s.Busy:
		return refuse(apierrors.NewTooManyRequests("busy", 0))
	case namespace != "" && namespace == s.Forbidden:
		return refuse(apierrors.NewForbidden(resource, "", fmt.Errorf("not in %s", namespace)))
	case query.Has("sendInitialEvents") && s.PlainLists:
		return refuse(apierrors.NewBadRequest("no streaming lists"))
	}
	byLabel, errLabel := labels.Parse(query.Get("labelSelector"))
	byField, errField := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(errLabel, errField); err != nil {
		return refuse(apierrors.NewBadRequest(err.Error()))
	}
	selects := func(r record) bool {
		return r.key != "" && (namespace == "" || path.Dir(r.key) == namespace) && byLabel.Matches(labels.Set(r.labels)) &&
			byField.Matches(fields.Set{"metadata.name": path.Base(r.key), "timeout": r.timeout})
	}
	if req.Method == http.MethodPost || name != "" {
		return s.serveObject(req, namespace, strings.TrimPrefix(name, "/"))
	}
	var items []string
	state := s.state()
	for _, key := range slices.Sorted(maps.Keys(state)) {
		if selects(state[key]) {
			items = append(items, s.json(state[key]))
			if req.Method == http.MethodDelete {
				s.delete(state[key])
			}
		}
	}
	if query.Has("watch") {
		return respond(http.StatusOK, s.watch(req.Context(), query, items, selects)), nil
	}

	next := ""
	items = items[number(query.Get("continue")):]
	if limit := number(query.Get("limit")); limit > 0 && limit < len(items) {
		items, next = items[:limit], strconv.Itoa(number(query.Get("continue"))+limit)
	}
	page := fmt.Sprintf(`{"apiVersion":"`+group+`/v1","kind":"WidgetList","metadata":{"resourceVersion":%q,"continue":%q},"items":[%s]}`, s.version(len(s.history)), next, strings.Join(items, ","))
	return respond(http.StatusOK, strings.NewReader(page)), nil
}

// watch accepts a version in the future and waits for it, as kube-apiserver does.
func (s *Server) watch(ctx context.Context, query url.Values, items []string, selects func(record) bool) io.Reader {
	const event = `{"type":%q,"object":%s}`
	var unsent bytes.Buffer
	sent := number(strings.TrimPrefix(query.Get("resourceVersion"), opaquePrefix))
	if query.Has("sendInitialEvents") {
		for _, item := range items {
			fmt.Fprintf(&unsent, event, watch.Added, item)
		}
		if sent = len(s.history); !s.NoBookmark {
			fmt.Fprintf(&unsent, event, watch.Bookmark, fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"annotations":{"k8s.io/initial-events-end":"true"}}}`, s.version(sent)))
		}
	}
	reader, writer := io.Pipe()
	silent, timeout := new(false), time.After(time.Duration(number(query.Get("timeoutSeconds")))*time.Second)
	s.watches[writer] = silent
	ctx, closed := context.WithCancel(ctx)
	go func() {
		defer s.Edit(func() { delete(s.watches, writer) })
		defer func() { _ = writer.Close() }() // It never fails.
		for {
			s.mu.Lock()
			for ; sent < len(s.history) && !*silent && (s.heldAt == 0 || sent < s.heldAt); sent++ {
				switch r := s.history[sent]; {
				case r.previous == nil || !selects(*r.previous):
					if selects(r) && r.event != watch.Deleted {
						fmt.Fprintf(&unsent, event, watch.Added, s.json(r))
					}
				case selects(r):
					fmt.Fprintf(&unsent, event, r.event, s.json(r))
				default: // It has left the selection.
					last := *r.previous
					last.version = r.version
					fmt.Fprintf(&unsent, event, watch.Deleted, s.json(last))
				}
			}
			changed := s.changed
			if *silent {
				timeout = nil
			}
			s.mu.Unlock()
			if _, err := unsent.WriteTo(writer); err != nil {
				return
			}
			select {
			case <-changed:
			case <-timeout:
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	return watchBody{reader, closed}
}

type watchBody struct {
	*io.PipeReader
	closed func()
}

func (b watchBody) Close() error {
	b.closed()
	return b.PipeReader.Close()
}

func respond(code int, body io.Reader) *http.Response {
	closer, ok := body.(io.ReadCloser)
	if !ok {
		closer = io.NopCloser(body)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: closer}
}

func discover(resource, kind string, namespaced bool) (*http.Response, error) {
	body, err := json.Marshal(metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: resource, Kind: kind, Namespaced: namespaced}}})
	return respond(http.StatusOK, bytes.NewReader(body)), err
}

func refuse(refusal *apierrors.StatusError) (*http.Response, error) {
	status := refusal.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	body, err := json.Marshal(status)
	return respond(int(status.Code), bytes.NewReader(body)), err
}

// number returns 0 for a parameter that is not set.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
