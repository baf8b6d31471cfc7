package debug_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/debug"
	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
)

const password = "hunter2"

func history(t *testing.T) (*debug.SnapshotHistory, *corev1.Secret) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "obj-secret", Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: password}},
		Data:       map[string][]byte{"stored": []byte(password)}, StringData: map[string]string{"plain": password},
	}
	ezkube.SetClusterName(secret, "east")
	kinds := []sets.Kind{sets.KindOf[*corev1.Secret](corev1.SchemeGroupVersion), sets.KindOf[*appsv1.Deployment](appsv1.SchemeGroupVersion)}
	in, builder := input.NewSnapshot("in", kinds...), output.NewBuilder("out", kinds...)
	input.Get[*corev1.Secret](in).Insert(secret)
	input.Get[*appsv1.Deployment](in).Insert(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "b", Name: "obj-deployment"}})
	output.Get[*corev1.Secret](builder).Insert(secret)
	out, err := builder.Build(map[string]string{"owner": "test"})
	require.NoError(t, err)

	h := debug.NewSnapshotHistory()
	h.SetInput("main", in.WithClusters(input.Clusters{Missing: []string{"west"}}))
	h.SetOutput("main", out)
	return h, secret
}

func ask(t *testing.T, h http.Handler, method, target string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, target, http.NoBody))
	return answer
}

func TestSecretValuesAreHidden(t *testing.T) {
	h, secret := history(t)
	for _, target := range []string{"/snapshots/input", "/snapshots/output", "/output?format=yaml"} {
		body := ask(t, h, http.MethodGet, target).Body.String()
		assert.Regexp(t, `stored"?: "?\(hidden\)`, body)
		assert.NotContains(t, body, password)
		assert.NotContains(t, body, base64.StdEncoding.EncodeToString([]byte(password)))
	}
	assert.Equal(t, password, secret.StringData["plain"])
	assert.Regexp(t, `"missingClusters": \[\s*"west"`, ask(t, h, http.MethodGet, "/input").Body.String())

	h.SetInput("foreign", json.RawMessage(`{"secrets": ["`+password+`"]}`))
	answer := ask(t, h, http.MethodGet, "/input")
	assert.Equal(t, http.StatusInternalServerError, answer.Code)
	assert.NotContains(t, answer.Body.String(), password)
	h.SetInput("foreign", nil)
	assert.Equal(t, http.StatusOK, ask(t, h, http.MethodGet, "/input").Code)
}

func TestQuery(t *testing.T) {
	h, _ := history(t)
	for query, want := range map[string][]string{
		"":                                 {"obj-secret", "obj-deployment"},
		"clusters=east":                    {"obj-secret"},
		"clusters=":                        {"obj-deployment"},
		"namespaces=a::b&format=yaml":      {"obj-secret", "obj-deployment"},
		"namespaces=c,b":                   {"obj-deployment"},
		"resourceTypes=deployments":        {"obj-deployment"},
		"resourceTypes=secret":             {"obj-secret"},
		"resourceTypes=Deployment.apps":    {"obj-deployment"},
		"resourceTypes=Secret&clusters=no": nil,
	} {
		answer := ask(t, h, http.MethodGet, "/input?"+query)
		assert.Equal(t, http.StatusOK, answer.Code, query)
		assert.Equal(t, want, regexp.MustCompile(`obj-\w+`).FindAllString(answer.Body.String(), -1), query)
	}
	for target, want := range map[string]int{"/input?cluster=east": 400, "/input?format=xml": 400, "/input?%zz": 400, "/": 404} {
		assert.Equal(t, want, ask(t, h, http.MethodGet, target).Code, target)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, ask(t, h, http.MethodPost, "/input").Code)
}
