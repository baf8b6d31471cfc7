package broker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/skein/skein/test/internal/await"
)

// awaitWaiting returns once the syncer has said that it keeps the copies of missing sources.
func (m *member) awaitWaiting() {
	m.r.Helper()
	await.That(m.r, func(c *assert.CollectT) { assert.Contains(c, m.log.String(), "their copies stay for the grace period") })
}

func TestImportsOutlastABrokerThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east, west, north := r.member("east").start(), r.member("west").start(), r.member("north").start()
	east.sources.create("a", `{"spec":{"value":1}}`)
	for _, m := range []*member{west, north} {
		m.imports.awaitField("spec.value", values{"a": "1"})
	}
	uids := map[*member]string{}
	for _, m := range []*member{west, north} {
		uids[m] = fieldOf(t, m.imports.list(t)["a"], "metadata.uid")
	}

	// One importer runs through the outage, and the other starts after it.
	east.stop()
	north.stop()
	r.Hub.Cut()
	west.awaitNotReady(func(err error) bool { return err != nil })
	r.hub.wipe()
	r.Hub.Heal()
	north.start()
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, west.Ready())
		assert.NoError(c, north.Ready())
	})
	east.sources.patch("a", `{"spec":{"value":2}}`)
	east.start()
	for m, uid := range uids {
		m.imports.awaitField("spec.value", values{"a": "2"})
		require.Equal(t, uid, fieldOf(t, m.imports.list(t)["a"], "metadata.uid"), m.name)
		m.awaitWaiting()
	}

	east.sources.remove("a")
	for m := range uids {
		m.imports.awaitField("spec.value", values{})
	}
}

func TestRefilledBrokerDoesNotRecreateAClaimThatIsBound(t *testing.T) {
	t.Parallel()
	r := newFixture(t, &corev1.PersistentVolumeClaim{})
	east, west := r.member("east").start(), r.member("west").start()
	east.sources.create("data", `{"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
	west.awaitIdle(1)
	west.stop()
	west.imports.patch("data", `{"metadata":{"finalizers":null},"spec":{"volumeName":"local"}}`)
	uid := fieldOf(t, west.imports.list(t)["data"], "metadata.uid")

	r.hub.patch("data", `{"metadata":{"finalizers":null}}`)
	r.hub.wipe()
	r.hub.awaitField("metadata.name", values{"data": `"data"`})
	west.start().awaitIdle(1)
	west.imports.awaitField("metadata.uid", values{"data": uid})
}
