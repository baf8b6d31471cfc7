package contrib_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/controllerutils"
	core "github.com/skein/skein/contrib/k8s/core/v1"
	"github.com/skein/skein/pkg/multicluster"
)

func trimmingServices(o *multicluster.Options) {
	o.Cache.Transforms = []multicluster.Transform{multicluster.NewTransform(&corev1.Service{}, func(_ string, svc *corev1.Service) {
		delete(svc.Annotations, "trimmed")
		svc.Spec.Selector, svc.Spec.Ports[0].AppProtocol, svc.Status.Conditions = nil, nil, nil
	})}
}

func TestWriteOfATrimmedObjectLosesNothing(t *testing.T) {
	r := running(t, trimmingServices)
	c, err := r.watcher.Client("east")
	r.must(err)
	whole, _ := r.balanced()
	whole.Annotations, whole.Spec.Ports[0].AppProtocol = map[string]string{"trimmed": "kept"}, new("http")
	r.must(r.east.Client().Update(r.ctx, whole))

	editSpec := func(svc *corev1.Service) {
		delete(svc.Annotations, "seen")
		svc.Spec.Ports[0].Port++
	}
	editStatus := func(svc *corev1.Service) { svc.Status.LoadBalancer.Ingress[0].Hostname += "x" }
	for name, write := range map[string]struct {
		edit func(*corev1.Service)
		send func(base, svc *corev1.Service) error
	}{
		"update": {editSpec, func(_, svc *corev1.Service) error { return c.Update(r.ctx, svc) }},
		"patch":  {editSpec, func(base, svc *corev1.Service) error { return c.Patch(r.ctx, svc, client.MergeFrom(base)) }},
		"upsert": {editSpec, func(_, svc *corev1.Service) error { return core.NewServiceClient(c).UpsertService(r.ctx, svc) }},
		"status": {editStatus, func(_, svc *corev1.Service) error { return c.Status().Update(r.ctx, svc) }},
		"typed status": {editStatus, func(_, svc *corev1.Service) error {
			return core.NewServiceClient(client.WithFieldOwner(c, "test")).UpdateServiceStatus(r.ctx, svc)
		}},
		"status helper": {editStatus, func(_, svc *corev1.Service) error {
			_, err := controllerutils.UpdateStatus(r.ctx, c, svc)
			return err
		}},
	} {
		want, cached := get(r, r.east, "web", &corev1.Service{}), &corev1.Service{}
		want.Annotations = map[string]string{"trimmed": "kept", "seen": "yes"}
		r.must(r.east.Client().Update(r.ctx, want))
		r.awaitCached(r.east, "web", &corev1.Service{})
		r.must(c.Get(r.ctx, r.key("web"), cached))
		require.Empty(t, cached.Spec.Selector)

		base := cached.DeepCopy()
		write.edit(cached)
		write.edit(want)
		require.NoError(t, write.send(base, cached), name)
		got := get(r, r.east, "web", &corev1.Service{})
		assert.Equal(t, want.Annotations, got.Annotations, name)
		assert.Equal(t, want.Spec, got.Spec, name)
		assert.Equal(t, want.Status, got.Status, name)
		assert.True(t, apierrors.IsConflict(c.Update(r.ctx, base)), name)
	}

	// An object from the server was never trimmed, so what it lacks was removed on purpose.
	live := get(r, r.east, "web", &corev1.Service{})
	live.Annotations = nil
	r.must(c.Update(r.ctx, live))
	assert.Empty(t, get(r, r.east, "web", &corev1.Service{}).Annotations)
}
