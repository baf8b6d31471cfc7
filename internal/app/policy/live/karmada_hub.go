package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/kube/content"
	kubefinalizer "github.com/skein/skein/internal/kube/finalizer"
)

var karmadaWork = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}

// ErrKarmadaRuns means that the hub is the API server of a Karmada whose controllers are running.
var ErrKarmadaRuns = errors.New("karmada-controller-manager is running against this hub, and both would write the same copies; " +
	"use another hub, or scale it to 0 and wait for its Lease to expire. Do not unjoin a cluster or uninstall Karmada, which deletes the copies")

// The remedy leaves other programs' finalizers. In kubectl's list of bindings, only Karmada's finalizers match the pattern.
var errKarmadaBindings = errors.New("the hub has Karmada's bindings, whose finalizers would hang the deletion of their namespaces; with Karmada stopped, an administrator can run: " +
	`kubectl get resourcebindings,clusterresourcebindings -A -o yaml | sed '/^    - karmada\.io\//d' | kubectl replace -f -`)

// CheckKarmada fails if Karmada runs against the hub, or has left finalizers there that would hang the deletion of a namespace.
// It needs no permission on a hub that does not serve Karmada's bindings.
func CheckKarmada(ctx context.Context, hub client.Client) error {
	switch _, err := hub.RESTMapper().RESTMapping(karmadaWork.WithKind("ResourceBinding").GroupKind(), karmadaWork.Version); {
	case meta.IsNoMatchError(err):
		return nil
	case err != nil:
		return fmt.Errorf("asking whether the hub serves Karmada's bindings: %w", err)
	}

	var lease coordinationv1.Lease
	if err := hub.Get(ctx, client.ObjectKey{Namespace: "karmada-system", Name: "karmada-controller-manager"}, &lease); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("the hub serves Karmada's kinds, so its account must be able to tell whether Karmada is running: %w", err)
	}
	if renewed := lease.Spec.RenewTime; renewed != nil && time.Since(renewed.Time) < time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
		return ErrKarmadaRuns
	}

	for _, kind := range []string{"ResourceBinding", "ClusterResourceBinding"} {
		bindings := &metav1.PartialObjectMetadataList{}
		bindings.SetGroupVersionKind(karmadaWork.WithKind(kind + "List"))
		switch err := content.EachListed(ctx, hub, bindings, func(binding *metav1.PartialObjectMetadata) error {
			if slices.ContainsFunc(binding.Finalizers, isKarmadaFinalizer) {
				return errKarmadaBindings
			}
			return nil
		}); {
		case errors.Is(err, errKarmadaBindings):
			return err
		case err != nil && !meta.IsNoMatchError(err):
			return fmt.Errorf("the hub serves Karmada's kinds, so its account must be able to look for Karmada's finalizers: %w", err)
		}
	}
	return nil
}

func isKarmadaFinalizer(name string) bool { return strings.HasPrefix(name, "karmada.io/") }

// noteKarmadaFinalizer remembers a policy whose deletion waits for Karmada. Karmada's webhook puts a finalizer on propagation policies, and exported files keep it.
func (c *reconciler) noteKarmadaFinalizer(id engine.ID, obj client.Object, deleted bool) {
	if deleted || obj.GetDeletionTimestamp() == nil || !slices.ContainsFunc(obj.GetFinalizers(), isKarmadaFinalizer) {
		delete(c.terminating, id)
		return
	}
	if c.terminating[id] = obj; c.started {
		c.reporting.Add(id)
	}
}

// removeKarmadaFinalizer lets such a policy go. It takes one finalizer off, and the event of that write brings it back for the next.
func (c *reconciler) removeKarmadaFinalizer(ctx context.Context, id engine.ID) error {
	var obj client.Object
	if c.update(func() { obj = c.terminating[id] }); obj == nil {
		return nil
	}
	name := obj.GetFinalizers()[slices.IndexFunc(obj.GetFinalizers(), isKarmadaFinalizer)]
	editor := kubefinalizer.Editor{GVK: policy.SchemeGroupVersion.WithKind(id.Kind), Live: c.hub.GetAPIReader(), Writer: c.hub.GetClient()}
	err := editor.Remove(ctx, obj, name)
	if apierrors.IsForbidden(err) {
		c.event(obj, nil, "FinalizerStays", fmt.Sprintf("its deletion waits for Karmada's finalizer %s; take that off, or let skein's account get and patch the policy, as the chart's hub.policy.removeKarmadaFinalizers does", name))
	}
	if err != nil {
		return fmt.Errorf("the hub: %s: %w", id, err)
	}
	return nil
}
