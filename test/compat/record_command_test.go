package compat_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	crisp "github.com/skein/skein/api/projection/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/projection"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/opensearch"
	"github.com/skein/skein/test/internal/process"
)

const rbac = "rbac.authorization.k8s.io/v1"

func (r *recorder) join(t *testing.T, member *fleettest.Cluster, flags ...string) {
	hubFile, hubErr := hub.WriteKubeconfig(t.TempDir(), servers.Hub.Config())
	memberFile, memberErr := hub.WriteKubeconfig(t.TempDir(), member.Config())
	require.NoError(t, errors.Join(hubErr, memberErr))
	r.placeholders = append(r.placeholders, memberFile, adminFile, strings.TrimSuffix(member.Config().Host, "/"), "https://"+member.Name+".example.com")
	args := []string{"cluster", "join", member.Name, "--kubeconfig", hubFile, "--member-kubeconfig", memberFile, "--label", "env=prod"}
	require.Zero(t, process.Start(t, hub.Env(), os.Args[0], append(args, flags...)...).Wait())
}

// joins samples west while it has the default role, and then lets the hub write to it.
func (r *recorder) joins(t *testing.T) {
	r.join(t, r.east, "--member-namespace", "fleet", "--cluster-role", "cluster-admin", "--role", "default/view", "--provider", "metal", "--region", "coast", "--zone", "a")
	r.join(t, r.west, "--region", "hills")
	var secrets, made []*object
	for _, obj := range list(t, servers.Hub, "v1", "Secret", client.InNamespace(servers.Namespace)) {
		secret := decode[*corev1.Secret](t, obj)
		clusters, err := kubeconfig.Read(secret, kubeconfig.Options{})
		require.NoError(t, err)
		r.placeholders = append(r.placeholders, clusters[0].Config.BearerToken, sampleToken)
		for key, value := range secret.Data {
			secret.Data[key] = []byte(r.withPlaceholders(string(value)))
		}
		secrets = append(secrets, asObject(t, secret))
	}
	for _, member := range servers.Members() {
		marked := client.HasLabels{"skein.dev/joined-as"}
		made = slices.Concat(made, list(t, member, "v1", "ServiceAccount", marked), list(t, member, rbac, "ClusterRole", marked),
			list(t, member, rbac, "ClusterRoleBinding", marked), list(t, member, rbac, "RoleBinding", marked))
	}
	r.save(t, "join-hub.yaml", secrets...)
	r.save(t, "join-members.yaml", made...)
	r.join(t, r.west, "--cluster-role", "cluster-admin")
}

func (r *recorder) hub(t *testing.T) {
	backend, err := opensearch.New(t.Context(), "-Xms256m -Xmx256m")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, backend.Close()) })
	const address = "http://index.example.com"
	r.placeholders = append(r.placeholders, backend.URL, address)
	var templates []*object
	for _, obj := range r.given.objects("hub.yaml") {
		obj = parse[*object](t, strings.ReplaceAll(encode(t, obj), address, backend.URL))
		if create(t, servers.Hub.Client(), obj); slices.Contains([]string{"v1", "apps/v1", rbac}, obj.GetAPIVersion()) && obj.GetKind() != "Secret" {
			templates = append(templates, obj)
		}
	}
	startHub(t)
	awaitSettled(t, len(templates), backend.URL)
	r.projection(t)

	for _, member := range servers.Members() {
		var copies []*object
		for _, kind := range append(slices.Clone(templates), &object{Object: map[string]any{"apiVersion": "v1", "kind": "ResourceQuota"}}) {
			copies = append(copies, list(t, member, kind.GetAPIVersion(), kind.GetKind(), client.HasLabels{live.HubLabel})...)
		}
		r.save(t, "copies-"+member.Name+".yaml", copies...)
	}
	for n, obj := range templates {
		templates[n] = reread(t.Context(), t, obj)
	}
	r.save(t, "templates.yaml", templates...)
	r.save(t, "search-address.yaml", list(t, servers.Hub, "v1", "ConfigMap", client.InNamespace(servers.Namespace))...)
	r.write(t, "index-documents.yaml", encode(t, documents(t, backend.URL)))
	mappings := getJSON[map[string]struct{ Mappings json.RawMessage }](t, backend.URL+"/kubernetes-deployment/_mapping")
	r.write(t, "index-mapping.yaml", encode(t, mappings["kubernetes-deployment"].Mappings))
	r.resources(t)
}

func awaitSettled(t *testing.T, templates int, backend string) {
	await.That(t, func(c *assert.CollectT) {
		placements := list(t, servers.Hub, "placement.skein.dev/v1alpha1", "Placement")
		assert.Len(c, placements, templates+1, "one is the quota's")
		for _, obj := range placements {
			assert.True(c, meta.IsStatusConditionTrue(decode[*placement.Placement](c, obj).Status.Conditions, placement.ConditionApplied), encode(t, obj))
		}
		registry := decode[*search.ResourceRegistry](c, list(t, servers.Hub, "search.karmada.io/v1alpha1", "ResourceRegistry")[0])
		assert.True(c, meta.IsStatusConditionTrue(registry.Status.Conditions, search.ConditionReady), registry.Status)
		assert.Len(c, documents(t, backend), 4)
	})
}

func (r *recorder) resources(t *testing.T) {
	var resources []*object
	await.That(t, func(c *assert.CollectT) {
		resources = nil
		for _, crd := range definitions {
			for _, version := range crd.Spec.Versions {
				resources = append(resources, list(t, servers.Hub, crd.Spec.Group+"/"+version.Name, crd.Spec.Names.Kind)...)
			}
		}
		for _, obj := range resources {
			assert.NotEmpty(c, obj.Object["status"], nameOf(obj))
		}
	})
	r.save(t, "resources.yaml", resources...)
}

func (r *recorder) projection(t *testing.T) {
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(servers.Hub.Config()),
		crisp.SchemeGroupVersion.WithResource("customresourceprojections"), "", 0, nil, nil).Informer()
	go informer.RunWithContext(t.Context())
	router := project(t, projection.Options{Projections: informer, APIService: projection.APIServiceOptions{Enabled: true}})
	r.write(t, "row.json", getRow(t, router))
	var services []*object
	await.That(t, func(c *assert.CollectT) {
		services = list(t, servers.Hub, "apiregistration.k8s.io/v1", "APIService", client.MatchingFields{"metadata.name": "v1.stock.example.com"})
		assert.NotEmpty(c, services)
	})
	r.save(t, "apiservice.yaml", services...)
}

func documents(t *testing.T, backend string) []document {
	return getJSON[struct{ Hits struct{ Hits []document } }](t, backend+"/kubernetes-*/_search").Hits.Hits
}

func getJSON[T any](t *testing.T, url string) T {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return parse[T](t, string(body))
}
