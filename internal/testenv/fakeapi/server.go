// Package fakeapi is an API server in memory, for unit tests on synctest's clock. The end-to-end suites play the same faults on real servers.
package fakeapi

import (
	"bytes"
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
	"k8s.io/apimachinery/pkg/runtime/schema"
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
}

// Faults may be set before the first request, and then within Edit or Interrupt.
type Faults struct {
	// Removed takes the kind away, Down fails each request, and Busy answers 429.
	PlainLists, NoBookmark, Removed, Down, Busy bool
	// Forbidden is a namespace.
	Forbidden string
	// Body replaces each answer.
	Body string
}

type record struct {
	key, uid, timeout string
	version           int
	event             watch.EventType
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
	close(s.changed)
	s.changed = make(chan struct{})
}

// Put writes the widget "namespace/name". Its Go type refuses a timeout such as "1d".
func (s *Server) Put(key, timeout string) {
	s.Edit(func() {
		next := record{key, fmt.Sprint("uid", len(s.history)), timeout, len(s.history) + 1, watch.Added}
		if old, found := s.state()[key]; found {
			next.uid, next.event = old.uid, watch.Modified
		}
		s.history = append(s.history, next)
	})
}

// Delete deletes a widget that exists.
func (s *Server) Delete(key string) {
	s.Edit(func() {
		last := s.state()[key]
		last.version, last.event = len(s.history)+1, watch.Deleted
		s.history = append(s.history, last)
	})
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

func (r record) json() string {
	namespace, name := path.Split(r.key)
	return fmt.Sprintf(`{"metadata":{"namespace":%q,"name":%q,"uid":%q,"resourceVersion":"%d"},"timeout":%q}`, path.Clean(namespace), name, r.uid, r.version, r.timeout)
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := req.URL.Query()
	s.requests = append(s.requests, query)
	_, namespace, _ := strings.Cut(path.Dir(req.URL.Path), "/namespaces/")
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
	name := strings.TrimPrefix(query.Get("fieldSelector"), "metadata.name=")
	selects := func(key string) bool {
		return key != "" && (namespace == "" || path.Dir(key) == namespace) && (name == "" || path.Base(key) == name)
	}
	var items []string
	state := s.state()
	for _, key := range slices.Sorted(maps.Keys(state)) {
		if selects(key) {
			items = append(items, state[key].json())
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
	page := fmt.Sprintf(`{"metadata":{"resourceVersion":"%d","continue":%q},"items":[%s]}`, len(s.history), next, strings.Join(items, ","))
	return respond(http.StatusOK, strings.NewReader(page)), nil
}

// watch accepts a version in the future and waits for it, as kube-apiserver does.
func (s *Server) watch(ctx context.Context, query url.Values, items []string, selects func(string) bool) io.Reader {
	const event = `{"type":%q,"object":%s}`
	var unsent bytes.Buffer
	sent := number(query.Get("resourceVersion"))
	if query.Has("sendInitialEvents") {
		for _, item := range items {
			fmt.Fprintf(&unsent, event, watch.Added, item)
		}
		if sent = len(s.history); !s.NoBookmark {
			fmt.Fprintf(&unsent, event, watch.Bookmark, fmt.Sprintf(`{"metadata":{"resourceVersion":"%d","annotations":{"k8s.io/initial-events-end":"true"}}}`, sent))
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
			for ; sent < len(s.history) && !*silent; sent++ {
				if r := s.history[sent]; selects(r.key) {
					fmt.Fprintf(&unsent, event, r.event, r.json())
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
