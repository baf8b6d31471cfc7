package transport

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/util/goroutine"
)

// keptLogins is for the configuration in use, and the one that is tried in its place.
const keptLogins = 2

// Logins makes one cluster's pools, and runs their exec plugins. The credentials outlast a pool.
//
// client-go would run a plugin with no context and with the process's standard error, and would share it among clusters for good.
type Logins struct {
	ctx        context.Context
	goroutines *goroutine.Group
	prompt     func(message string)

	recent []*login // the last used first
}

// NewLogins returns Logins whose pools and plugins end with ctx. goroutines waits for the plugins.
// prompt is given what a plugin has said while it is still running, with no credentials. It must not block.
func NewLogins(ctx context.Context, goroutines *goroutine.Group, prompt func(message string)) *Logins {
	return &Logins{ctx: ctx, goroutines: goroutines, prompt: prompt}
}

// NewPool is like the function NewPool, but changes and keeps config. Calls must not overlap.
func (l *Logins) NewPool(config *rest.Config) (*Pool, error) {
	if hasStaticCredentials(config) {
		config.ExecProvider = nil // As in kubectl, they win.
	}
	if config.ExecProvider == nil || config.AuthProvider != nil {
		l.use(execPlugin{})
		return NewPool(l.ctx, config)
	}
	plugin, err := newExecPlugin(config)
	if err != nil {
		return nil, fmt.Errorf("describing the cluster to its login plugin: %w", err)
	}
	config.ExecProvider = nil
	return newPool(l.ctx, config, l.use(plugin))
}

func hasStaticCredentials(c *rest.Config) bool {
	return c.BearerToken+c.BearerTokenFile+c.Username != "" || len(c.CertData)+len(c.CertFile) > 0 && len(c.KeyData)+len(c.KeyFile) > 0
}

// use returns the login for plugin, which is zero for a configuration that has none.
func (l *Logins) use(plugin execPlugin) *login {
	if n := slices.IndexFunc(l.recent, func(other *login) bool { return reflect.DeepEqual(other.plugin, plugin) }); n >= 0 {
		l.recent[0], l.recent[n] = l.recent[n], l.recent[0]
		return l.recent[0]
	}
	// The edit may be the remedy for a plugin that hangs.
	for _, other := range l.recent {
		other.interrupt()
	}
	l.recent = append([]*login{{owner: l, plugin: plugin, exec: plugin.run}}, l.recent[:min(len(l.recent), keptLogins-1)]...)
	return l.recent[0]
}

// loginTransport sends a pool's requests with its login's credentials.
type loginTransport struct {
	login  *login
	config *rest.Config

	mu   sync.Mutex
	cert string // that next presents
	next http.RoundTripper
}

func (t *loginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	var next http.RoundTripper
	credentials, err := t.login.credentials(req.Context())
	if err == nil {
		next, err = t.presenting(credentials)
	}
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // The contract of RoundTrip; nothing was read from it.
		}
		return nil, err
	}
	if req.Header.Get("Authorization") != "" {
		return next.RoundTrip(req)
	}
	if credentials.token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+credentials.token)
	}
	resp, err := next.RoundTrip(req)
	if err == nil {
		t.login.answered(credentials, resp.StatusCode != http.StatusUnauthorized)
	}
	return resp, err
}

// presenting returns a transport whose network connections have the credentials' certificate.
// Watches stay on the earlier ones until they are renewed. Those close once they are idle, or with the pool.
func (t *loginTransport) presenting(c *credentials) (http.RoundTripper, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.cert != t.cert {
		config := rest.CopyConfig(t.config)
		config.CertData, config.KeyData = []byte(c.cert), []byte(c.key)
		next, err := rest.TransportFor(config)
		if err != nil {
			return nil, fmt.Errorf("preparing the transport for the login plugin's certificate: %w", err)
		}
		t.cert, t.next = c.cert, next
	}
	return t.next, nil
}
