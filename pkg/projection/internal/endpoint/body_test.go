package endpoint

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestYAMLBodiesAreBounded(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, err := io.Copy(w, req.Body)
		assert.NoError(t, err)
	})
	send := func(contentType, body string) *httptest.ResponseRecorder {
		req, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPatch, "/", strings.NewReader(body)), httptest.NewRecorder()
		req.Header.Set("Content-Type", contentType)
		LimitYAML(echo).ServeHTTP(answer, req)
		return answer
	}
	aliases := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]"
	for _, contentType := range []string{"application/yaml", "Application/YAML ; charset=utf-8", "application/apply-patch+yaml"} {
		assert.Equal(t, "a: &a 1\nb: *a", send(contentType, "a: &a 1\nb: *a").Body.String())
		refused := send(contentType, aliases)
		assert.Equal(t, http.StatusBadRequest, refused.Code)
		assert.Contains(t, refused.Body.String(), "aliases that expand")
	}
	assert.Equal(t, "\xd9\xd9\xf7", send("application/cbor", "\xd9\xd9\xf7").Body.String())
}
