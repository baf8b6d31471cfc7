package rows_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/test/internal/await"
)

const (
	bookmarks = "&allowWatchBookmarks=true"
	bookmark  = "BOOKMARK "
)

// stream is an open watch. Its events read like "ADDED a".
type stream struct {
	*fixture
	path   string
	events *json.Decoder
	close  context.CancelFunc
}

// watch takes a path that has a query, if only an empty one.
func (r *fixture) watch(path string) *stream {
	ctx, cancel := context.WithTimeout(r.t.Context(), await.Timeout())
	r.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url+path+"&watch=true", http.NoBody)
	require.NoError(r.t, err)
	request.Header = r.header.Clone()
	response, err := r.http.Do(request)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, response.Body.Close()) })
	require.Equal(r.t, http.StatusOK, response.StatusCode, path)
	return &stream{fixture: r, path: path, events: json.NewDecoder(response.Body), close: cancel}
}

// from is the path of a watch of acme that resumes.
func from(version string) string { return acme + "?resourceVersion=" + version + bookmarks }

func (r *fixture) cannotResume(version string) {
	r.get(from(version) + "&watch=true&timeoutSeconds=1").is(410)
}

// next returns an event as a reply, whose request is the event's type and name.
func (s *stream) next() reply {
	var event metav1.WatchEvent
	require.NoError(s.t, s.events.Decode(&event), s.path)
	r := reply{checker: s.t, body: event.Object.Raw}
	r.request = event.Type + " " + nameOf(&unstructured.Unstructured{Object: r.object()})
	return r
}

// sees requires the next events, in any order and apart from the bookmarks that it asked for, and returns the last.
func (s *stream) sees(want ...string) (last reply) {
	var got []string
	for len(got) < len(want) {
		if last = s.next(); last.request != bookmark || !strings.Contains(s.path, bookmarks) {
			got = append(got, last.request)
			require.Contains(s.t, want, last.request, "%s: %s", s.path, last)
		}
	}
	require.ElementsMatch(s.t, want, got, s.path)
	return last
}

// until skips all other events.
func (s *stream) until(want string) reply {
	for {
		if event := s.next(); event.request == want {
			return event
		}
	}
}

// ends requires the server to end the watch.
func (s *stream) ends() {
	var err error
	for err == nil {
		err = s.events.Decode(new(metav1.WatchEvent))
	}
	require.ErrorIs(s.t, err, io.EOF)
}
