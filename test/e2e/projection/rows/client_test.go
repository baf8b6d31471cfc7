package rows_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/test/internal/await"
)

// client speaks plain HTTP, which shows every status and header and retries nothing. Bodies are written in YAML and sent as JSON.
type client struct {
	checker require.TestingT
	http    *http.Client
	url     string
	header  http.Header
}

// order is the body of a write, with metadata and the other fields given without their outer braces.
func order(metadata, rest string) string {
	return "{apiVersion: store.example.com/v1, kind: Order, metadata: {" + metadata + "}, " + rest + "}"
}

func (c client) with(header string, values ...string) client {
	c.header = c.header.Clone()
	c.header[header] = values
	return c
}

func (c client) get(path string) reply        { return c.send(http.MethodGet, path, "", nil) }
func (c client) delete(path string) reply     { return c.send(http.MethodDelete, path, "", nil) }
func (c client) post(path, body string) reply { return c.write(http.MethodPost, path, "json", body) }
func (c client) put(path, body string) reply  { return c.write(http.MethodPut, path, "json", body) }

func (c client) patch(path, body string) reply {
	return c.write(http.MethodPatch, path, "merge-patch+json", "{"+body+"}")
}

func (c client) apply(path, body string) reply {
	return c.write(http.MethodPatch, path, "apply-patch+yaml", body)
}

func (c client) deleteWith(path, options string) reply {
	return c.write(http.MethodDelete, path, "json", "{apiVersion: v1, kind: DeleteOptions, "+options+"}")
}

func (c client) write(method, path, format, body string) reply {
	return c.send(method, path, "application/"+format, toJSON(c.checker, body))
}

func (c client) send(method, path, contentType string, body []byte) reply {
	ctx, cancel := context.WithTimeout(context.Background(), await.Timeout())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.url+strings.ReplaceAll(path, " ", "+"), bytes.NewReader(body))
	require.NoError(c.checker, err)
	request.Header = c.with("Content-Type", contentType).header
	response, err := c.http.Do(request)
	require.NoError(c.checker, err)
	defer func() { assert.NoError(c.checker, response.Body.Close()) }()
	r := reply{checker: c.checker, request: method + " " + path, code: response.StatusCode, header: response.Header}
	r.body, err = io.ReadAll(response.Body)
	require.NoError(c.checker, err)
	if response.Header.Get("Content-Type") == "application/yaml" {
		r.body = toJSON(c.checker, string(r.body))
	}
	return r
}

// reply is a response or the object of an event. Its assertions chain.
type reply struct {
	checker require.TestingT
	request string
	code    int
	header  http.Header
	body    []byte
}

func (r reply) String() string {
	return fmt.Sprintf("%s: %d %s %s", r.request, r.code, r.header.Values("Warning"), r.body)
}

func (r reply) is(code int) reply {
	require.Equal(r.checker, code, r.code, r)
	return r
}

// has ignores the keys that want does not name. Lists must have the same length.
func (r reply) has(want string) reply {
	var wanted any
	require.NoError(r.checker, json.Unmarshal(toJSON(r.checker, "{"+want+"}"), &wanted))
	assert.Equal(r.checker, wanted, cutTo(wanted, r.object()), r)
	return r
}

func (r reply) lacks(paths ...string) reply {
	for _, path := range paths {
		_, found := r.field(path)
		assert.False(r.checker, found, "%s is in %s", path, r)
	}
	return r
}

func (r reply) says(pattern string) reply {
	assert.Regexp(r.checker, pattern, r.text("message"), r)
	return r
}

func (r reply) warns(pattern string) {
	assert.Regexp(r.checker, pattern, strings.Join(r.header.Values("Warning"), "\n"), r)
}

func (r reply) retryAfter(seconds string) reply {
	assert.Equal(r.checker, seconds, r.header.Get("Retry-After"), r)
	return r
}

// lists takes names as fixture.insert does, in any order.
func (r reply) lists(names ...string) reply {
	assert.ElementsMatch(r.checker, names, r.is(200).names(), r)
	return r
}

func (r reply) names() (names []string) {
	var list unstructured.UnstructuredList
	require.NoError(r.checker, list.UnmarshalJSON(r.body), r)
	for _, item := range list.Items {
		names = append(names, nameOf(&item))
	}
	return names
}

func nameOf(object *unstructured.Unstructured) string {
	if namespace := object.GetNamespace(); namespace != "" && namespace != "acme" {
		return namespace + "/" + object.GetName()
	}
	return object.GetName()
}

func (r reply) version() string { return r.text("metadata.resourceVersion") }

func (r reply) text(path string) string {
	if value, found := r.field(path); found {
		return fmt.Sprint(value)
	}
	return ""
}

func (r reply) field(path string) (any, bool) {
	value, found, err := unstructured.NestedFieldNoCopy(r.object(), strings.Split(path, ".")...)
	require.NoError(r.checker, err, r)
	return value, found
}

func (r reply) object() (object map[string]any) {
	require.NoError(r.checker, json.Unmarshal(r.body, &object), r)
	return object
}

// cutTo returns got without the keys that want lacks.
func cutTo(want, got any) any {
	switch got := got.(type) {
	case map[string]any:
		if want, ok := want.(map[string]any); ok {
			cut := map[string]any{}
			for key := range want {
				if value, found := got[key]; found {
					cut[key] = cutTo(want[key], value)
				}
			}
			return cut
		}
	case []any:
		if want, ok := want.([]any); ok && len(want) == len(got) {
			for i := range got {
				got[i] = cutTo(want[i], got[i])
			}
		}
	}
	return got
}

func toJSON(t require.TestingT, text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err, text)
	return data
}
