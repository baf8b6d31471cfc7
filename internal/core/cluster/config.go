package cluster

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/transport"
)

// CopyConfig returns a copy that shares only functions and interfaces with config, or nil for nil.
// rest.CopyConfig shares the slices and the plugins' settings too, and writes to the original's ExecProvider.
func CopyConfig(config *rest.Config) *rest.Config {
	if config == nil {
		return nil
	}
	c := *config
	c.AuthProvider, c.ExecProvider = c.AuthProvider.DeepCopy(), c.ExecProvider.DeepCopy()
	c.CAData, c.CertData, c.KeyData = slices.Clone(c.CAData), slices.Clone(c.CertData), slices.Clone(c.KeyData)
	c.NextProtos, c.Impersonate.Groups = slices.Clone(c.NextProtos), slices.Clone(c.Impersonate.Groups)
	c.Impersonate.Extra = http.Header(c.Impersonate.Extra).Clone()
	return &c
}

// sameConfig reports whether the two ask for the same network connections and credentials.
// A function or a transport may hold credentials of its own, so it is the same only as itself.
func sameConfig(a, b *rest.Config) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return identical(a.Dial, b.Dial) && identical(a.WrapTransport, b.WrapTransport) && identical(a.Transport, b.Transport) &&
		sameProxy(a, b) && reflect.DeepEqual(comparableConfig(*a), comparableConfig(*b))
}

// identical reports whether a and b are copies of one value. Unlike reflect.Value.Pointer, it tells two closures of one function apart.
func identical[T any](a, b T) bool { return reflect.ValueOf(a) == reflect.ValueOf(b) }

// sameProxy compares by the result, since each reading of a kubeconfig makes a new function.
func sameProxy(a, b *rest.Config) bool {
	if identical(a.Proxy, b.Proxy) {
		return true
	}
	return a.Proxy != nil && b.Proxy != nil && fmt.Sprint(transport.ProxyOf(a)) == fmt.Sprint(transport.ProxyOf(b))
}

func comparableConfig(config rest.Config) rest.Config {
	config.Dial, config.WrapTransport, config.Transport, config.Proxy = nil, nil, nil, nil
	// These have no bearing on a connection, and may be in use by the provider's own clients.
	config.ContentConfig, config.RateLimiter, config.AuthConfigPersister = rest.ContentConfig{}, nil, nil
	config.WarningHandler, config.WarningHandlerWithContext = nil, nil
	if config.BearerTokenFile != "" {
		config.BearerToken = "" // client-go reads the file again by itself.
	}
	return config
}
