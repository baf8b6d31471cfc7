package broker_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

func TestAListOverASlowLinkMayOutlastTheConfiguredTimeouts(t *testing.T) {
	t.Parallel()
	const count = 20
	r := newFixture(t, custom("Widget"))
	east, west := r.member("east").start(), r.member("west")
	for n := range count {
		var incompressible strings.Builder
		for range 2000 {
			incompressible.WriteString(rand.Text())
		}
		east.sources.create(fmt.Sprint("large-", n), fmt.Sprintf(`{"spec":%q}`, incompressible.String()))
	}
	east.awaitIdle(count)
	east.stop()

	r.Hub.Slow(150_000)
	west.config.BrokerRestConfig.Timeout, west.config.WatchTimeout = 2*time.Second, 2*time.Second
	west.start().awaitIdle(count)
	assert.Len(t, west.imports.list(t), count)
}

func TestAPermissionThatIsWithdrawnUnderAWatchIsReported(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east := r.member("east")
	east.config.BrokerRestConfig, east.config.WatchTimeout = r.account(r.Hub), 2*time.Second
	r.grant(r.hub, writing)
	east.start().awaitIdle(0)
	require.NoError(t, r.Hub.Client().DeleteAllOf(t.Context(), &rbacv1.RoleBinding{}, client.InNamespace(r.Namespace)))
	east.awaitNotReady(apierrors.IsForbidden)
}

// It is not parallel, since all tests share the server.
func TestARestoredBrokerIsRefilledAndCostsNoImport(t *testing.T) {
	r := newFixture(t, custom("Widget"))
	east, west := r.member("east").start(), r.member("west").start()
	east.sources.create("old", `{"spec":1}`)
	west.imports.awaitField("spec", values{"old": "1"})
	backup, err := r.Hub.Backup(t.Context())
	require.NoError(t, err)
	east.sources.patch("old", `{"spec":2}`)
	east.sources.create("new", `{"spec":2}`)
	west.imports.awaitField("spec", values{"old": "2", "new": "2"})
	uid := west.imports.list(t)["new"].GetUID()

	east.stop()
	require.NoError(t, r.Hub.Restore(t.Context(), backup, fleettest.RestoreOptions{}))
	west.awaitWaiting()
	east.start()
	r.hub.awaitField("spec", values{"old": "2", "new": "2"})
	west.imports.awaitField("spec", values{"old": "2", "new": "2"})
	west.awaitIdle(0)
	assert.Equal(t, uid, west.imports.list(t)["new"].GetUID())
}
