package endpoint

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/skein/skein/internal/yaml"
)

// LimitYAML checks a request's YAML before k8s.io/apiserver, which expands aliases without a bound on their size.
func LimitYAML(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mediaType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
		if !strings.HasSuffix(strings.ToLower(strings.TrimSpace(mediaType)), "yaml") {
			next.ServeHTTP(w, req)
			return
		}
		body, err := io.ReadAll(io.LimitReader(req.Body, maxBodyBytes+1))
		// The next handler refuses a body that is too long.
		if err == nil && len(body) <= maxBodyBytes {
			err = yaml.Check(bytes.NewReader(body))
		}
		if err != nil {
			status := responsewriters.ErrorToAPIStatus(apierrors.NewBadRequest("the request's body: " + err.Error()))
			responsewriters.WriteRawJSON(int(status.Code), status, w)
			return
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, req)
	})
}
