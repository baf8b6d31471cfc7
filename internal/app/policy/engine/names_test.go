package engine_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

func idOf(kind, namespace, name string) engine.ID {
	return engine.ID{GroupKind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}
}

// The keys are stored on hubs, so they must never change.
func TestPlacementKeysAreStable(t *testing.T) {
	for want, id := range map[string]engine.ID{
		"shop/till.deployment.apps":                  idOf("Deployment.apps", "shop", "till"),
		"shop/conf.configmap":                        idOf("ConfigMap", "shop", "conf"),
		"fleet/shop.namespace":                       idOf("Namespace", "", "shop"),
		"shop/ca-crt.811a24096f22.configmap":         idOf("ConfigMap", "shop", "ca.crt"),
		"fleet/system-view.3fbec5836284.clusterrole": idOf("ClusterRole.rbac.authorization.k8s.io", "", "system:View"),
		"shop/956c70a9f7e3.role":                     idOf("Role.rbac.authorization.k8s.io", "shop", "::"),
	} {
		if got := (engine.Options{ClusterNamespace: "fleet"}).PlacementKey(id).String(); got != want {
			t.Errorf("%s has the key %s, want %s", id, got, want)
		}
	}
}

func TestPlacementKeysAreValidAndLeadBack(t *testing.T) {
	opts := engine.Options{ClusterNamespace: "fleet"}
	names := rapid.OneOf(rapid.StringN(1, 253, -1), rapid.StringMatching(`[a-zA.:-]{1,4}`), rapid.StringMatching(`[a-z-]{230,253}`))
	rapid.Check(t, func(t *rapid.T) {
		id := idOf(oneOf(t, "kind", "ConfigMap", "Deployment.apps", "My-Kind.example.com"), oneOf(t, "namespace", "", "shop"), names.Draw(t, "name"))
		key := opts.PlacementKey(id)
		if errs := validation.IsDNS1123Subdomain(key.Name); len(errs) > 0 {
			t.Fatalf("%s: %v", key, errs)
		}
		p := &placement.Placement{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Spec:       placement.PlacementSpec{APIVersion: id.WithVersion("v1").GroupVersion().String(), Kind: id.Kind, Name: id.Name},
		}
		if back, ok := opts.TemplateOf(p); !ok || back != id {
			t.Fatalf("%s leads to %s, %t", key, back, ok)
		}
		p.Spec.Name += "."
		if other, ok := opts.TemplateOf(p); ok {
			t.Fatalf("%s has the key of %s", other, id)
		}
	})
}
