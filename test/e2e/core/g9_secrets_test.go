package core_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// Both kubeconfigs work when allowed, so it is the rule that stops them and nothing else.
func TestG9KubeconfigRunsAndReadsNothingUnlessAllowed(t *testing.T) {
	t.Parallel()
	for _, allowed := range []bool{false, true} {
		t.Run(fmt.Sprint("allowed=", allowed), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, func(s *setup) {
				s.watcher.Secrets = kubeconfig.Options{InsecureAllowExec: allowed, InsecureAllowFiles: allowed}
			})
			trace, tokenFile := filepath.Join(t.TempDir(), "ran"), filepath.Join(t.TempDir(), "token")
			r.register(r.key("exec"), r.kubeconfig(r.east, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
				const version = "client.authentication.k8s.io/v1"
				answer := fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, version, user.Token)
				*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
					APIVersion: version, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
					Command: "sh", Args: []string{"-c", `touch "$0"; echo "$1"`, trace, answer},
				}}
			}))
			r.register(r.key("file"), r.kubeconfig(r.west, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
				r.must(os.WriteFile(tokenFile, []byte(user.Token), 0o600))
				*user = clientcmdapi.AuthInfo{TokenFile: tokenFile}
			}))
			r.start()

			if allowed {
				r.awaitSynced("exec")
				r.awaitSynced("file")
				require.FileExists(t, trace)
				return
			}
			require.Contains(t, r.awaitState("exec", multicluster.StateInvalid, kubeconfig.ReasonUnsafe).Message, "InsecureAllowExec")
			require.Contains(t, r.awaitState("file", multicluster.StateInvalid, kubeconfig.ReasonUnsafe).Message, "InsecureAllowFiles")
			require.NoFileExists(t, trace)
			require.Zero(t, r.east.Connections()+r.west.Connections())
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestG9SecretsAreSelectedOnTheServer(t *testing.T) {
	t.Parallel()
	fleet, asked := servers.Fork(t), &journal{t: t}
	config := fleet.Hub.ProxyConfig()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if query := req.URL.Query(); strings.Contains(req.URL.Path, "secrets") {
				asked.note("%s %s%s", req.URL.Path, query.Get("labelSelector"), query.Get("fieldSelector"))
			}
			return next.RoundTrip(req)
		})
	})
	options := manager.Options{}
	options.Metrics.BindAddress = "0"
	hub, err := manager.New(config, options)
	require.NoError(t, err)
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{fleet.Namespace}})
	require.NoError(t, err)
	run(t, hub)
	await.Value(t, watcher.Listed())

	path := "/api/v1/namespaces/" + fleet.Namespace + "/secrets "
	require.Equal(t, sets.New(path+"skein.dev/cluster=true", path+"type=solo.io/kubeconfig"), sets.New(asked.entries()...))
}

// This test weighs the heap, so it does not run in parallel.
func TestG9NoOtherDataIsKept(t *testing.T) {
	const size = 200 << 10
	r := newRig(t, func(s *setup) {
		s.watcher.Secrets.Conventions = []kubeconfig.Convention{kubeconfig.Skein, kubeconfig.ClusterAPI}
	})
	r.start()
	await.Value(t, r.watcher.Listed())
	before := liveHeap()

	const secrets = 40
	for n := range secrets {
		secret := &corev1.Secret{ObjectMeta: r.meta(fmt.Sprint("s", n)), Data: map[string][]byte{"tls.key": make([]byte, size)}}
		secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: strings.Repeat("x", size)}
		secret.Labels = []map[string]string{{kubeconfig.ClusterLabel: "true"}, {"cluster.x-k8s.io/cluster-name": "east"}}[n%2]
		r.must(r.fleet.Hub.Client().Create(r.ctx, secret))
	}
	file, err := r.east.Kubeconfig(r.ctx)
	r.must(err)
	last, err := kubeconfig.ToSecret(kubeconfig.ClusterAPI, r.fleet.Namespace, "east", file)
	r.must(err)
	r.must(r.fleet.Hub.Client().Create(r.ctx, last))
	r.awaitSynced("east")
	r.awaitState(fmt.Sprint("s", secrets-2), multicluster.StateInvalid, kubeconfig.ReasonMissingKey)
	require.Less(t, liveHeap()-before, int64(secrets*size/2), "of %d bytes that are no kubeconfig", 2*secrets*size)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestG9OlderSecretKeepsTheName(t *testing.T) {
	t.Parallel()
	for _, atStart := range []bool{false, true} {
		t.Run(fmt.Sprint("both there at the start=", atStart), func(t *testing.T) {
			t.Parallel()
			// The older Secret's namespace sorts last, so no order of listing favours it.
			r := newRig(t, func(s *setup) { s.watcher.Namespaces = append(s.watcher.Namespaces, s.fleet.Namespace+"-z") })
			older, younger := client.ObjectKey{Namespace: r.namespace("z", r.fleet.Hub), Name: "east"}, r.key("east")
			r.watcher.RegisterClusterHandler(&recordingHandler{journal: r.journal})
			r.watch()
			owner := r.register(older, r.kubeconfig(r.east))
			if !atStart {
				r.start()
				r.await("east added")
			}
			rival := r.register(younger, r.kubeconfig(r.west))
			if atStart {
				r.start()
			}

			require.Contains(t, r.awaitEvent(younger, multicluster.ReasonNameConflict).Message, older.String())
			require.Len(t, r.watcher.Status().Rejected, 1)
			require.Equal(t, younger, r.watcher.Status().Rejected[0].Secret)
			r.flush(r.east)

			r.must(r.fleet.Hub.Client().Delete(r.ctx, rival))
			await.That(t, func(c *assert.CollectT) { assert.Empty(c, r.watcher.Status().Rejected) })
			r.flush(r.east)
			r.awaitExactly("east", "east added")

			r.register(younger, r.kubeconfig(r.west))
			await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.watcher.Status().Rejected) })
			r.must(r.fleet.Hub.Client().Delete(r.ctx, owner))
			r.put(r.west, "of-west", "1")
			r.await("east reconcile of-west=1", ended("east", multicluster.ErrReplaced))
			require.Empty(t, r.about("east removed"))
			require.Empty(t, r.watcher.Status().Rejected)
		})
	}
}

func TestG9NameThatNeverLacksASecretIsNeverRemoved(t *testing.T) {
	t.Parallel()
	const otherLabel = "sigs.k8s.io/multicluster-runtime-kubeconfig"
	r := newSteady(t, func(s *setup) {
		s.watcher.Secrets.Conventions = []kubeconfig.Convention{kubeconfig.Skein, kubeconfig.MulticlusterRuntime}
	})
	secret := &corev1.Secret{ObjectMeta: r.meta("east")}
	r.patch(r.fleet.Hub, secret, `{"metadata":{"annotations":{%q:"East"}}}`, kubeconfig.NameAnnotation)
	r.awaitState("east", multicluster.StateDegraded, kubeconfig.ReasonInvalidName)
	r.patch(r.fleet.Hub, secret, `{"metadata":{"annotations":null}}`)
	for range 3 {
		for _, swap := range [][]any{{kubeconfig.ClusterLabel, otherLabel}, {otherLabel, kubeconfig.ClusterLabel}} {
			r.patch(r.fleet.Hub, secret, `{"metadata":{"labels":{%q:null,%q:"true"}}}`, swap...)
			r.flushSecret("east")
		}
	}
	r.requireUndisturbed()

	r.fleet.Hub.Cut()
	await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.watcher.Status().Errors) })
	successor := &corev1.Secret{ObjectMeta: r.meta("successor"), Data: secret.Data}
	successor.Labels, successor.Annotations = map[string]string{otherLabel: "true"}, map[string]string{kubeconfig.NameAnnotation: "east"}
	r.must(r.fleet.Hub.Client().Create(r.ctx, successor))
	r.must(r.east.Leave(r.ctx))
	r.fleet.Hub.Heal()
	r.await(ended("east", multicluster.ErrReplaced))
	r.flush(r.east)
	require.Empty(t, r.about("removed"))
}

func TestG9ErrorPageCannotLeakTheToken(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.register(r.key("east"), r.impostor(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Accept") != "" { // Only the probe sends none.
			http.Error(w, "you sent "+req.Header.Get("Authorization"), http.StatusBadGateway)
		} else {
			_, err := io.WriteString(w, `{"kind":"APIVersions"}`)
			assert.NoError(t, err)
		}
	}))
	r.watch()
	r.start()
	require.Contains(t, r.awaitEvent(r.key("east"), multicluster.ReasonWatchFailed).Message, "you sent Bearer ****")
}

func TestBadSecretIsReportedAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	file, err := r.west.Kubeconfig(r.ctx)
	r.must(err)
	token, good := file.AuthInfos["west"].Token, r.kubeconfig(r.west)
	for name, c := range map[string]struct {
		data   []byte
		reason string
	}{
		"malformed": {[]byte("users: {[" + token + "]: 1}"), kubeconfig.ReasonMalformed},
		"empty":     {[]byte("\n"), kubeconfig.ReasonEmpty},
		"oversized": {append(bytes.Repeat([]byte("#\n"), 256<<10), good...), kubeconfig.ReasonOversized},
	} {
		r.register(r.key(name), c.data)
		status := r.awaitState(name, multicluster.StateInvalid, c.reason)
		event := r.awaitEvent(r.key(name), c.reason)
		require.Contains(t, event.Message, status.Message)
		require.NotContains(t, event.Message, token)
	}
	r.must(r.fleet.Hub.Client().Create(r.ctx, &corev1.Secret{ObjectMeta: r.meta("keyless"), Type: "solo.io/kubeconfig", Data: map[string][]byte{"config": good}}))
	require.Contains(t, r.awaitEvent(r.key("keyless"), kubeconfig.ReasonMissingKey).Message, `"kubeconfig"`)

	long := r.register(r.key(strings.Repeat("x", 64)), good)
	require.Contains(t, r.awaitEvent(client.ObjectKeyFromObject(long), kubeconfig.ReasonInvalidName).Message, kubeconfig.NameAnnotation)
	require.Equal(t, kubeconfig.ReasonInvalidName, r.watcher.Status().Rejected[0].Reason)
	r.requireUndisturbed()

	// Each remedy works.
	r.patch(r.fleet.Hub, long, `{"metadata":{"annotations":{%q:"short"}}}`, kubeconfig.NameAnnotation)
	r.awaitSynced("short")
	require.Empty(t, r.watcher.Status().Rejected)
	asJSON, err := yaml.YAMLToJSON(good)
	r.must(err)
	r.register(r.key("malformed"), append([]byte("\uFEFF"), asJSON...))
	r.register(r.key("empty"), bytes.ReplaceAll(bytes.Replace(good, []byte("current-context: west"), nil, 1), []byte("\n"), []byte("\r\n")))
	r.awaitSynced("malformed")
	r.awaitSynced("empty")

	for _, line := range r.logs.All() {
		require.NotContains(t, fmt.Sprint(line.Message, line.ContextMap()), token)
	}
}

func TestEveryConventionConnects(t *testing.T) {
	t.Parallel()
	all := newRig(t, func(s *setup) { s.watcher.Secrets.Conventions = kubeconfig.Conventions() })
	defaults := rigOn(t, all.fleet)
	file, err := all.east.Kubeconfig(all.ctx)
	all.must(err)
	var secrets []*corev1.Secret
	for _, convention := range kubeconfig.Conventions() {
		secret, err := kubeconfig.ToSecret(convention, all.fleet.Namespace, string(convention), file)
		all.must(err)
		if convention == kubeconfig.SKV2 {
			// Two conventions select this one. It must not conflict with itself.
			metav1.SetMetaDataLabel(&secret.ObjectMeta, kubeconfig.ClusterLabel, "true")
		}
		all.must(all.fleet.Hub.Client().Create(all.ctx, secret))
		secrets = append(secrets, secret)
	}
	all.put(all.east, "a", "1")
	all.watch()
	all.start()
	defaults.start()

	defaults.awaitClusters("skein", "skv2")
	require.Empty(t, defaults.watcher.Status().Rejected)
	for n, convention := range kubeconfig.Conventions() {
		all.await(string(convention) + " reconcile a=1")
		all.must(all.fleet.Hub.Client().Delete(all.ctx, secrets[n]))
		all.await(string(convention) + " removed")
	}
}
