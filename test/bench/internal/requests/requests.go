// Package requests shows what a client sends to an API server.
package requests

import (
	"net/http"

	"k8s.io/client-go/rest"
)

// Tap returns a copy of config whose clients call see before each request. An error from see fails the request unsent.
func Tap(config *rest.Config, see func(*http.Request) error) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tapped{next, see} })
	return config
}

// IsWrite reports whether request may change something, whether or not it does.
func IsWrite(request *http.Request) bool { return request.Method != http.MethodGet }

type tapped struct {
	next http.RoundTripper
	see  func(*http.Request) error
}

func (t tapped) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.see(request); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}
