package projection

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/skein/skein/api/projection/v1alpha1"
)

// followCluster adds the event handlers, and waits until the cluster's projections are known or ctx ends. unfollow removes the handlers, and
// must be called even after an error.
func (c *Controller) followCluster(ctx context.Context) (unfollow func() error, err error) {
	var removals []func() error
	follow := func(informer Informer, handler cache.ResourceEventHandler) (synced cache.InformerSynced) {
		if informer == nil {
			return func() bool { return true }
		}
		handle, failure := informer.AddEventHandler(handler)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("following an informer: %w", failure))
			return func() bool { return true }
		}
		removals = append(removals, func() error { return informer.RemoveEventHandler(handle) })
		return handle.HasSynced
	}
	for _, informer := range c.opts.Secrets {
		follow(informer, on(c.secretChanged, anyEdit))
	}
	follow(c.opts.CRDs, on(c.crdChanged, specEdit))
	follow(c.opts.APIServices, on(c.apiServiceChanged, anyEdit))
	// Status changes are ignored, or two replicas that disagree would overwrite each other for ever.
	cache.WaitForCacheSync(ctx.Done(), follow(c.opts.Projections, on(c.projectionChanged, specEdit)))
	return func() (err error) {
		for _, remove := range removals {
			err = errors.Join(err, remove())
		}
		return err
	}, err
}

func anyEdit(old, obj metav1.Object) bool {
	return old.GetResourceVersion() != obj.GetResourceVersion()
}
func specEdit(old, obj metav1.Object) bool {
	return old.GetGeneration() != obj.GetGeneration() || old.GetUID() != obj.GetUID()
}

func on(changed func(metav1.Object), matters func(old, obj metav1.Object) bool) cache.ResourceEventHandler {
	notify := func(item any) {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		if obj, ok := item.(metav1.Object); ok {
			changed(obj)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(before, after any) {
		old, hadOne := before.(metav1.Object)
		if obj, hasOne := after.(metav1.Object); hadOne && hasOne && matters(old, obj) {
			changed(obj)
		}
	}}
}

func (c *Controller) projectionChanged(obj metav1.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.compiles.Add(c.stateOf(id{name: obj.GetName()}).id)
}

func (c *Controller) secretChanged(obj metav1.Object) {
	secret := v1alpha1.SecretReference{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	c.recompile(func(p *state) bool {
		return p.written.Spec.DataSource.SecretRef == secret || p.serving != nil && p.serving.plan.Spec.DataSource.SecretRef == secret
	})
}

func (c *Controller) crdChanged(obj metav1.Object) {
	c.recompile(func(p *state) bool {
		from := p.written.Spec.Resource.SchemaFrom
		return from != nil && from.Name == obj.GetName()
	})
}

func (c *Controller) apiServiceChanged(obj metav1.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if version := groupVersionOf(obj); c.registered[version] != nil || obj.GetLabels()[managedByLabel] == c.opts.APIService.ManagedBy {
		c.registrations.Add(version)
	}
}

func groupVersionOf(apiService metav1.Object) schema.GroupVersion {
	version, group, _ := strings.Cut(apiService.GetName(), ".")
	return schema.GroupVersion{Group: group, Version: version}
}
