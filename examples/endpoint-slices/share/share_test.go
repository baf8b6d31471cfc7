package share_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/examples/endpoint-slices/share"
	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/pkg/fleettest"
)

func TestThreeMembersShareSlices(t *testing.T) {
	if testing.Short() {
		t.Skip("starts API servers")
	}
	ctx := t.Context()
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east", "west", "north"}, Unjoined: true})
	east, west, north := fleet.Member("east"), fleet.Member("west"), fleet.Member("north")
	create(t, fleet.Hub, "../broker-rbac.yaml")
	for _, member := range fleet.Members() {
		create(t, member, "../member-rbac.yaml")
		startSyncer(t, member, fleet.Hub)
		create(t, member, "../web-slice.yaml")
	}
	confined, err := client.New(account(t, fleet.Hub, share.BrokerNamespace, "east"), client.Options{})
	require.NoError(t, err)
	require.True(t, apierrors.IsForbidden(confined.List(ctx, &discoveryv1.EndpointSliceList{}, client.InNamespace("default"))))

	awaitImports(t, east, "web-x7k2p.default.north 10.1.0.5", "web-x7k2p.default.west 10.1.0.5")
	awaitImports(t, west, "web-x7k2p.default.east 10.1.0.5", "web-x7k2p.default.north 10.1.0.5")
	awaitImports(t, north, "web-x7k2p.default.east 10.1.0.5", "web-x7k2p.default.west 10.1.0.5")
	var imported discoveryv1.EndpointSlice
	require.NoError(t, west.Client().Get(ctx, client.ObjectKey{Namespace: "default", Name: "web-x7k2p.default.east"}, &imported))
	assert.Equal(t, map[string]string{
		share.Label: "true", share.ServiceLabel: "web", share.ClusterLabel: "east", discoveryv1.LabelManagedBy: "endpoint-slices.example.com",
		broker.ClusterIDLabelKey: "east", broker.OrigNamespaceLabelKey: "default",
	}, imported.Labels)
	assert.Equal(t, []discoveryv1.Endpoint{{
		Addresses: []string{"10.1.0.5"}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}, Zone: new("zone-a"),
	}}, imported.Endpoints)

	web := func() *discoveryv1.EndpointSlice {
		return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web-x7k2p"}}
	}
	require.NoError(t, east.Client().Patch(ctx, web(), client.RawPatch(types.MergePatchType, []byte(`{"endpoints": [{"addresses": ["10.1.0.9"]}]}`))))
	require.NoError(t, north.Client().Delete(ctx, web()))
	awaitImports(t, east, "web-x7k2p.default.west 10.1.0.5")
	awaitImports(t, west, "web-x7k2p.default.east 10.1.0.9")
	awaitImports(t, north, "web-x7k2p.default.east 10.1.0.9", "web-x7k2p.default.west 10.1.0.5")
}

func startSyncer(t *testing.T, member, hub *fleettest.Cluster) {
	config, err := share.Config(member.Name, account(t, member, "endpoint-slices", "syncer"), account(t, hub, share.BrokerNamespace, member.Name))
	require.NoError(t, err)
	syncer, err := broker.NewSyncer(config)
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- syncer.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
}

func create(t *testing.T, cluster *fleettest.Cluster, path string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
		obj := &unstructured.Unstructured{}
		err := documents.Decode(obj)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		require.NoError(t, cluster.Client().Create(t.Context(), obj))
	}
}

func account(t *testing.T, cluster *fleettest.Cluster, namespace, name string) *rest.Config {
	request := &authenticationv1.TokenRequest{}
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	require.NoError(t, cluster.Client().SubResource("token").Create(t.Context(), owner, request))
	config := rest.AnonymousClientConfig(cluster.Config())
	config.BearerToken = request.Status.Token
	return config
}

// awaitImports takes the name and the address of each slice.
func awaitImports(t *testing.T, member *fleettest.Cluster, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var imports discoveryv1.EndpointSliceList
		require.NoError(c, member.Client().List(t.Context(), &imports, client.InNamespace("default"), client.MatchingLabels{share.ServiceLabel: "web"}))
		var got []string
		for _, slice := range imports.Items {
			got = append(got, slice.Name+" "+slice.Endpoints[0].Addresses[0])
		}
		assert.Equal(c, want, got)
	}, time.Minute, 50*time.Millisecond)
}
