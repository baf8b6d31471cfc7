package core_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// steady is a rig that can tell whether east was restarted or listed again.
type steady struct {
	*rig
	lists *atomic.Int32
}

func newSteady(t *testing.T, edits ...func(*setup)) steady {
	t.Helper()
	lists := &atomic.Int32{}
	// The witness never changes, so it passes the transform once for each list.
	r := running(t, append(edits, func(s *setup) {
		s.watcher.ProbeTimeout = time.Minute
		s.watcher.Cache.Transforms = []multicluster.Transform{multicluster.NewTransform(&corev1.ConfigMap{}, func(_ string, obj configMap) {
			if obj.Name == "witness" {
				lists.Add(1)
			}
		})}
	})...)
	r.put(r.east, "witness", "1")
	r.watcher.RegisterClusterHandler(&recordingHandler{journal: r.journal})
	r.watch()
	r.await("east reconcile witness=1", "east added")
	r.awaitSynced("east")
	lists.Store(0)
	return steady{r, lists}
}

func (s steady) requireUndisturbed() {
	s.t.Helper()
	s.flush(s.east)
	require.ElementsMatch(s.t, []string{"east added", "east reconcile witness=1"}, s.about("east"))
	require.Zero(s.t, s.lists.Load(), "the kind was listed again")
}

func (r *rig) whoami(c client.Client) (authenticationv1.UserInfo, error) {
	review := &authenticationv1.SelfSubjectReview{}
	err := c.Create(r.ctx, review)
	return review.Status.UserInfo, err
}

func TestG5RotationRestartsNothing(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	ownClient, err := client.New(mgr.GetConfig(), client.Options{})
	r.must(err)
	file, err := r.east.Kubeconfig(r.ctx)
	r.must(err)
	oldConfig := rest.AnonymousClientConfig(r.east.Config())
	oldConfig.BearerToken = file.AuthInfos["east"].Token
	oldClient, err := client.New(oldConfig, client.Options{})
	r.must(err)

	// The watch is young, which is when client-go is quickest to list again.
	r.must(r.east.Rotate(r.ctx))
	r.awaitEvent(r.key("east"), multicluster.ReasonRotated)
	await.That(t, func(c *assert.CollectT) {
		_, err := r.whoami(oldClient)
		assert.True(c, apierrors.IsUnauthorized(err), "the old token still works: %v", err)
	})

	for _, c := range []client.Client{mgr.GetClient(), ownClient} {
		_, err := r.whoami(c)
		r.must(err)
	}
	r.requireUndisturbed()
	require.Equal(t, 1, r.east.Connections(), "the old token's connection is still open")
}

func TestG5CertificateTakesOverFromToken(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	admin := r.east.Config()
	r.register(r.key("east"), r.kubeconfig(r.east, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}
	}))
	await.That(t, func(c *assert.CollectT) {
		user, err := r.whoami(r.client("east"))
		assert.NoError(c, err)
		assert.Equal(c, "admin", user.Username)
	})
	r.requireUndisturbed()
}

// A server never ends a watch over its credentials, so only new ones that may not watch can show that it has moved.
func TestG5RunningWatchesMoveToTheNewCredentials(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	powerless := servers.Fork(t, "east").Member("east")
	r.must(powerless.Restrict(r.ctx))
	file, err := powerless.Kubeconfig(r.ctx)
	r.must(err)
	r.register(r.key("east"), r.kubeconfig(r.east, withToken(file.AuthInfos["east"].Token)))
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden)
}

func TestG5EditThatChangesNothingDoesNothing(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	asJSON, err := yaml.YAMLToJSON(r.kubeconfig(r.east))
	r.must(err)
	for _, same := range [][]byte{asJSON, append([]byte("# a comment\n"), bytes.ReplaceAll(r.kubeconfig(r.east), []byte("\n"), []byte("\r\n"))...)} {
		r.register(r.key("east"), same)
		r.flushSecret("east")
	}
	// This one is reported, and so comes after whatever the others caused.
	r.register(r.key("east"), []byte("{"))
	r.awaitEvent(r.key("east"), kubeconfig.ReasonMalformed)

	r.requireUndisturbed()
	events, err := r.events(r.key("east"))
	r.must(err)
	require.Len(t, events, 2, "only Connected and the fault: %v", events)
}

func TestG5BadEditLeavesTheWorkingCredentials(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	for reason, data := range map[string][]byte{
		kubeconfig.ReasonMalformed:        []byte("clusters: ["),
		kubeconfig.ReasonEmpty:            {},
		multicluster.ReasonRotationFailed: r.kubeconfig(r.east, withToken("refused")),
	} {
		r.register(r.key("east"), data)
		require.Contains(t, r.awaitState("east", multicluster.StateDegraded, reason).Message, "stays in use")
		require.Equal(t, corev1.EventTypeWarning, r.awaitEvent(r.key("east"), reason).Type)
		_, err := r.whoami(r.client("east"))
		r.must(err)
		r.requireUndisturbed()
	}

	r.outage(r.east, func() {})
	r.flush(r.east)
	r.join(r.east)
	r.awaitSynced("east")
}

func TestG5RevokedCredentialsAreReportedAndReplaced(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	r.must(r.east.Revoke(r.ctx))
	r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnauthorized)
	r.delete(r.east, "witness")

	r.join(r.east)
	r.await("east deleted witness")
	require.Equal(t, []string{"east added"}, r.about("east added"))
}

func TestG5RequestTimeoutDoesNotCutWatches(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	r := newSteady(t, func(s *setup) { s.watcher.RequestTimeout = timeout })
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	watching, err := client.NewWithWatch(mgr.GetConfig(), client.Options{})
	r.must(err)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	// With no version, the server may wait for its cache to catch up for as long as the timeout.
	anyVersion := &client.ListOptions{Namespace: r.fleet.Namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	stream, err := watching.Watch(ctx, &corev1.ServiceAccountList{}, anyVersion)
	r.must(err)
	defer stream.Stop()

	// A request that begins after the watch, and times out, shows that the watch is past the limit too.
	r.west.Hang()
	require.ErrorIs(t, r.client("west").Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("late")}), context.DeadlineExceeded)
	r.must(r.east.Client().Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("late")}))
	require.EqualValues(t, "ADDED", await.Value(t, stream.ResultChan()).Type)
	r.requireUndisturbed()
}
