package transport

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func TestSameRoute(t *testing.T) {
	old, _, err := cert.GenerateSelfSignedCertKey("old", nil, nil)
	require.NoError(t, err)
	next, _, err := cert.GenerateSelfSignedCertKey("next", nil, nil)
	require.NoError(t, err)
	through := func(proxy *url.URL) func(*rest.Config) {
		return func(c *rest.Config) { c.Proxy = http.ProxyURL(proxy) }
	}
	inUse := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: old}, Proxy: http.ProxyURL(&url.URL{Host: "a"})}
	for name, c := range map[string]struct {
		edit func(*rest.Config)
		same bool
	}{
		"another token":           {func(c *rest.Config) { c.BearerToken = "new" }, true},
		"another proxy password":  {through(&url.URL{Host: "a", User: url.UserPassword("me", "new")}), true},
		"a CA with its successor": {func(c *rest.Config) { c.CAData = slices.Concat(next, old) }, true},
		"the system's CAs":        {func(c *rest.Config) { c.CAData = nil }, true},
		"another CA":              {func(c *rest.Config) { c.CAData = next }, false},
		"another proxy":           {through(&url.URL{Host: "b"}), false},
		"another TLS server name": {func(c *rest.Config) { c.ServerName = "other" }, false},
	} {
		edited := rest.CopyConfig(inUse)
		c.edit(edited)
		require.Equal(t, c.same, SameRoute(edited, inUse), name)
	}
}
