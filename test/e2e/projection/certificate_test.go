package projection_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

// replica starts another server behind the same Service. The cluster still sends its requests to the first.
func (r *fixture) replica(of *server) *server {
	address, err := process.FreeAddress(r.Context())
	require.NoError(r, err)
	replica := &server{address: address, args: slices.Concat(of.args, []string{"--secure-port", process.PortOf(address)})}
	require.NoError(r, replica.start())
	r.Cleanup(func() { assert.NoError(r, replica.stop()) })
	return replica
}

// verifies connects to a server, and trusts what the aggregator would.
func (r *fixture) verifies(s *server) error {
	service := r.apiService("$group")
	require.NoError(r, r.refresh(service))
	require.False(r, service.Spec.InsecureSkipTLSVerify)
	web, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: service.Spec.CABundle, ServerName: r.namespace + "." + home + ".svc"}})
	require.NoError(r, err)
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "https://"+s.address+"/readyz", http.NoBody)
	require.NoError(r, err)
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestTheClusterVerifiesEachReplicasOwnCertificate(t *testing.T) {
	r := newParallelFixture(t)
	first := r.serveOrdersApart()
	require.NoError(t, r.verifies(first))
	require.Error(t, r.verifies(shared))

	second := r.replica(first)
	r.awaitAnswer(second.direct(r.admin), "/readyz", "200")
	require.NoError(t, r.verifies(second), "a replica is ready only once it is trusted")
	require.NoError(t, r.verifies(first))

	r.delete(r.apiService("$group"))
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.refresh(r.apiService("$group"))) })
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, r.verifies(first))
		assert.NoError(c, r.verifies(second))
	})
	r.awaitAnswer(r.admin, ordersPath+"/first", "200")
}
