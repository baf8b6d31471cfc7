package ezkube_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/refs"
)

func TestClusterName(t *testing.T) {
	shared := map[string]string{"a": "b"}
	east, west := &metav1.ObjectMeta{GenerateName: "web-", Annotations: shared}, &metav1.ObjectMeta{Annotations: shared}
	assert.Empty(t, ezkube.GetClusterName(east), "a generateName is no cluster")
	ezkube.SetClusterName(east, "east")
	ezkube.SetClusterName(west, "west")
	assert.Equal(t, &metav1.ObjectMeta{GenerateName: "web-", Annotations: map[string]string{"a": "b", "skein.dev/cluster": "east"}}, east)
	assert.Equal(t, "west", ezkube.GetClusterName(west))
	ezkube.SetClusterName(west, "")
	assert.Equal(t, map[string]string{"a": "b"}, west.Annotations)
}

func TestMatching(t *testing.T) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}
	ezkube.SetClusterName(service, "east")
	var unset *refs.ClusterObjectRef
	for _, c := range []struct {
		ref                 ezkube.ResourceId
		match, clusterMatch bool
	}{
		{ezkube.MakeClusterObjectRef(service), true, true},
		{&refs.TypedClusterObjectRef{Namespace: "ns", Name: "a", ClusterName: "east"}, true, true},
		{&refs.ClusterObjectRef{Namespace: "ns", Name: "a", ClusterName: "west"}, true, false},
		{ezkube.MakeObjectRef(service), true, false},
		{&refs.TypedObjectRef{Name: "a"}, false, false},
		{unset, false, false},
		{nil, false, false},
	} {
		assert.Equal(t, c.match, ezkube.RefsMatch(c.ref, service), "%+v", c.ref)
		assert.Equal(t, c.clusterMatch, ezkube.ClusterRefsMatch(service, c.ref), "%+v", c.ref)
	}
	assert.Nil(t, ezkube.MakeObjectRef(unset))
	assert.Equal(t, "a~ns~east", ezkube.KeyWithSeparator(service, "~"))
}
