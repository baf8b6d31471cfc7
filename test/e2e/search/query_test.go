package search_test

import (
	"encoding/json"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/internal/app/search/server"
	"github.com/skein/skein/test/internal/await"
)

func (r *fixture) populate() registry {
	r.east.apply(deployment("web", "nginx:1.25", "app: web, tier: front"), deployment("api", "shop/API:2", "app: api"))
	r.west.apply(deployment("web", "nginx:1.27", "app: web"), deployment("odd", `a*b"c:1`, ""))
	return r.register("all", "$ours", kinds("apps/v1 Deployment $ns")).ready()
}

func TestQueriesFilterAndOrder(t *testing.T) {
	r := newParallelFixture(t)
	found := r.populate().await(search.ConditionBackendReady, "True MemoryOnly")
	assert.Empty(t, found.Finalizers, "with no backend there is nothing to purge")
	assert.Equal(t, []search.KindStatus{{Kind: search.Kind{APIVersion: "apps/v1", Kind: "Deployment"}, Synced: 2}}, found.Status.Kinds)

	for query, want := range map[string]string{
		"":                                      "east/api east/web west/odd west/web",
		"/web":                                  "east/web west/web",
		"/absent":                               "",
		"?labelSelector=app%3Dweb":              "east/web west/web",
		"?labelSelector=app+in+(web,api),!tier": "east/api west/web",
		"?fieldSelector=metadata.name!%3Dweb":   "east/api west/odd",
		"?cluster=$west":                        "west/odd west/web",
		"?text=nginx:1.25":                      "east/web",
		"?text=shop/api":                        "east/api",
		"?text=NGINX+tier%3Dfront":              "east/web",
		"?text=*":                               "west/odd",
		"?text=b%22c":                           "west/odd",
		"?text=.*":                              "",
		"?text=containers":                      "",
		"?text=nginx+OR+api":                    "",
	} {
		r.awaitFound(deployments+query, strings.Fields(want)...)
	}
	for path, message := range map[string]string{
		deployments + "?fieldSelector=spec.replicas%3D1":       `"spec.replicas" is not supported`,
		deployments + "?labelselector=a":                       `no parameter "labelselector"`,
		deployments + "?labelSelector=a+b":                     "found 'b'",
		deployments + "?continue=x":                            "not a token",
		deployments + "?cluster=nowhere":                       `in namespace "$ns" from cluster "nowhere"`,
		deployments + "/web/scale":                             "no subresources",
		"/apis/apps/v1/namespaces/other/deployments":           `no ResourceRegistry caches deployments of apps/v1 in namespace "other"`,
		"/api/v1/limitranges":                                  "no ResourceRegistry caches limitranges of v1; add it to the resourceSelectors",
		deployments + "?watch=true&resourceVersion=7":          "too old",
		deployments + "?text=" + strings.Repeat("long", 1<<10): "longer than the limit",
	} {
		r.awaitRefusal(path, message)
	}
}

func TestTheCommandPrintsTablesDocumentsAndPages(t *testing.T) {
	r := newParallelFixture(t)
	r.populate()

	out, said := r.skein(0, "deploy", "nginx", "-n", "$ns", "-o", "wide")
	assert.Regexp(t, `^CLUSTER +NAMESPACE +NAME +AGE +MATCH +LABELS\neast +\$ns +web +\d+\w+ +nginx:1.25 +app=web,tier=front\nwest +\$ns +web +\d+\w+ +nginx:1.27 +app=web\n$`, out)
	assert.Empty(t, said)

	out, said = r.skein(0, "deployments.apps", "--clusters", "$east", "-l", "app=api", "-o", "yaml")
	assert.Equal(t, "Warning: deployments.apps are cached from only some namespaces of east\n", said)
	var list unstructured.UnstructuredList
	require.NoError(t, yaml.Unmarshal([]byte(out), &list))
	require.Len(t, list.Items, 1)
	assert.Equal(t, "v1 List apps/v1 Deployment", strings.Join([]string{list.GetAPIVersion(), list.GetKind(), list.Items[0].GetAPIVersion(), list.Items[0].GetKind()}, " "))
	assert.Equal(t, "east", list.Items[0].GetAnnotations()[search.ClusterAnnotation])
	assert.Empty(t, list.Items[0].GetManagedFields())

	var first, second apiclient.Page
	out, said = r.skein(0, "Deployment", "-n", "$ns", "--limit", "3", "-o", "json")
	require.NoError(t, json.Unmarshal([]byte(out), &first))
	assert.Equal(t, []string{"east/api", "east/web", "west/odd"}, r.names(t, first))
	out, _ = r.skein(0, "Deployment", "-n", "$ns", "--continue", regexp.MustCompile(`--continue (\S+)`).FindStringSubmatch(said)[1], "-o", "json")
	require.NoError(t, json.Unmarshal([]byte(out), &second))
	assert.Equal(t, []string{"west/web"}, r.names(t, second))
	assert.Empty(t, second.Metadata.Continue)

	out, _ = r.skein(0, "deploy", "nowhere", "-n", "$ns", "-o", "json")
	assert.JSONEq(t, `{"apiVersion":"v1","kind":"List","metadata":{},"items":[]}`, out)
}

func TestAKindThatIsNotCachedSaysHowToAddIt(t *testing.T) {
	r := newParallelFixture(t)
	out, said := r.skein(1, "pdb")
	assert.Empty(t, out)
	assert.Contains(t, said, `no ResourceRegistry caches "pdb"`)

	_, advice, _ := strings.Cut(said, "\n\n")
	advice = strings.Replace(advice, "targetCluster: {}", "$ours", 1)
	r.hub.apply(advice)
	defer r.hub.delete(advice)
	r.awaitFound("/apis/policy/v1/poddisruptionbudgets")
}

func TestKubectlReadsTheAPI(t *testing.T) {
	r := newParallelFixture(t)
	r.populate()
	p := r.kubectl("get", "deploy", "-l", "app=web", "--chunk-size", "1", "--watch",
		"-o", `custom-columns=:.metadata.annotations.resource\.karmada\.io/cached-from-cluster,:.spec.template.spec.containers[0].image`)
	p.Stdout.Await(t, r.expand(`$east +nginx:1.25\n$west +nginx:1.27\n`))
	r.west.apply(deployment("web", "nginx:1.29", "app: web"))
	p.Stdout.Await(t, r.expand(`nginx:1.27\s+$west +nginx:1.29\n$`))
}

func TestClientGoPagesInProtobufAndItsInformersFollow(t *testing.T) {
	r := newParallelFixture(t)
	r.populate()
	address, authority := r.findAPI()
	config := r.hub.Config()
	config.Host, config.CAData = address+server.Path, authority
	typed, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)

	var contentType string
	var page appsv1.DeploymentList
	require.NoError(t, typed.AppsV1().RESTClient().Get().UseProtobufAsDefault().Namespace(r.namespace).Resource("deployments").Param("limit", "3").
		Do(t.Context()).ContentType(&contentType).Into(&page))
	assert.Equal(t, runtime.ContentTypeProtobuf, contentType)
	assert.Len(t, page.Items, 3)
	rest, err := typed.AppsV1().Deployments(r.namespace).List(t.Context(), metav1.ListOptions{Continue: page.Continue})
	require.NoError(t, err)
	require.Len(t, rest.Items, 1)
	assert.Equal(t, r.west.joined(), rest.Items[0].Annotations[search.ClusterAnnotation])
	assert.Equal(t, "nginx:1.27", rest.Items[0].Spec.Template.Spec.Containers[0].Image)

	factory := informers.NewSharedInformerFactoryWithOptions(typed, 0, informers.WithNamespace(r.namespace))
	lister := factory.Apps().V1().Deployments().Lister().Deployments(r.namespace)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	r.east.apply(deployment("later", "app:1", ""))
	await.That(t, func(c *assert.CollectT) {
		_, err := lister.Get("later")
		assert.NoError(c, err)
	})
}

func TestAWatchFollowsObjectsIntoAndOutOfItsQuery(t *testing.T) {
	r := newParallelFixture(t)
	reg := r.populate()
	p := r.start(controller.Kubeconfig, "deploy", "-n", "$ns", "-l", "app=web", "--watch")
	var seen string
	next := func(line string) {
		t.Helper()
		seen += strings.ReplaceAll(r.expand(line), " ", " +") + "\n"
		p.Stdout.Await(t, "^"+seen+"$")
	}
	next("CLUSTER EVENT NAMESPACE NAME\n$east ADDED $ns web\n$west ADDED $ns web")
	r.east.apply(deployment("api", "shop/API:3", "app: api"), deployment("web", "nginx:2", "app: web"))
	next("$east MODIFIED $ns web")
	r.east.apply(deployment("api", "shop/API:3", "app: web"))
	next("$east ADDED $ns api")
	r.east.apply(deployment("api", "shop/API:3", ""))
	next("$east DELETED $ns api")

	r.west.Cut()
	p.Stderr.Await(t, r.expand("cluster $west is stale"))
	r.west.delete(deployment("web", "", ""))
	r.west.Heal()
	next("$west DELETED $ns web")
	p.Stderr.Await(t, "No cluster is stale or missing any more")

	reg.delete()
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Stderr.String(), "no ResourceRegistry caches deployments")
}

func TestResultsSayWhichClustersAreStaleOrMissing(t *testing.T) {
	t.Parallel()
	r := newUnjoinedFixture(t)
	r.east.join()
	r.west.Cut()
	r.west.join()
	r.east.apply(deployment("web", "nginx:1", ""))
	r.west.apply(deployment("web", "nginx:2", ""))
	reg := r.register("all", "$ours", kinds("apps/v1 Deployment $ns"))
	r.awaitFound(deployments, "east/web")

	r.east.Cut()
	status := reg.await(search.ConditionSynced, "False Unreachable: .*cluster east is stale since .*cluster west is missing since").Status
	assert.Equal(t, []string{r.east.joined()}, status.Kinds[0].Stale)
	assert.Equal(t, []string{r.west.joined()}, status.Kinds[0].Missing)
	out, said := r.skein(3, "deploy", "-n", "$ns")
	assert.Regexp(t, `AGE +STALE\neast +\$ns +web +\w+ +\w+\n$`, out)
	assert.Regexp(t, `^Warning: .*cluster east is stale since .*\nWarning: .*cluster west is missing since .*\nError: the answer is partial.*: west\n$`, said)
	out, _ = r.skein(0, "deploy", "-n", "$ns", "--clusters", "$east")
	assert.Contains(t, out, "STALE", "a stale cluster's answer is old, but whole")
	assert.Regexp(t, `^NAME +CLUSTER +AGE +STALE\nweb +east +\w+ +\w+\n$`, r.kubectlPrints("get", "deploy"))
	out, _ = r.skein(3, "deploy", "-n", "$ns", "-o", "json")
	assert.Regexp(t, `"gaps":\[{"cluster":"east",[^}]*"state":"Stale".*{"cluster":"west",[^}]*"state":"Missing".*"`+search.StaleAnnotation, out)

	r.west.Heal()
	r.awaitFound(deployments, "east/web", "west/web")
	r.east.delete(deployment("web", "", ""))
	r.east.Heal()
	r.awaitFound(deployments, "west/web")
	reg.ready()
	_, said = r.skein(0, "deploy", "-n", "$ns")
	assert.Empty(t, said)
}

func TestARegistryIsReadyOnlyWhenTheAPICanBeFound(t *testing.T) {
	r := newFixture(t)
	r.east.apply(deployment("web", "nginx:1", ""))
	address := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: servers.Namespace, Name: "skein-search"}}
	r.restartHub(os.Interrupt, func() {
		require.NoError(t, r.hub.Client().Patch(t.Context(), address, client.RawPatch(types.MergePatchType, []byte(`{"immutable":true}`))))
	})
	unlock := sync.OnceFunc(func() { r.hub.remove(address) })
	t.Cleanup(unlock)

	reg := r.register("all", "$ours", kinds("apps/v1 Deployment $ns"))
	reg.await(search.ConditionSynced, "True")
	reg.await(search.ConditionReady, "False NotPublished: .*ConfigMap skein-system/skein-search: .*immutable")

	unlock()
	reg.ready()
	found, _ := r.skein(0, "deploy", "-n", "$ns")
	assert.Regexp(t, `east\s.*web`, found)
}

// findAPI waits for the hub to publish the API. Until then the address is that of its last run.
func (r *fixture) findAPI() (address string, authority []byte) {
	await.That(r.T, func(c *assert.CollectT) {
		var err error
		address, authority, err = server.Find(r.Context(), r.hub.Client(), servers.Namespace)
		require.NoError(c, err)
		connection, err := new(net.Dialer).DialContext(r.Context(), "tcp", strings.TrimPrefix(address, "https://"))
		require.NoError(c, err)
		assert.NoError(c, connection.Close())
	})
	return address, authority
}
