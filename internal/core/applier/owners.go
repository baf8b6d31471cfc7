package applier

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// OwnersOf returns the owners that obj names without a UID, which are other outputs on its cluster.
// Each has obj's namespace, also if its kind is cluster-scoped.
func OwnersOf(obj metav1.Object) (owners []Ref) {
	for _, owner := range obj.GetOwnerReferences() {
		if owner.UID == "" {
			owners = append(owners, ownerRef(obj, owner))
		}
	}
	return owners
}

// WithOwners returns obj with the UIDs of OwnersOf filled in, in a copy if there are any.
// uidOf returns "" for an owner that does not exist, and the error is then ErrNoOwner.
func WithOwners(obj client.Object, uidOf func(Ref) types.UID) (client.Object, error) {
	if len(OwnersOf(obj)) == 0 {
		return obj, nil
	}
	owners := slices.Clone(obj.GetOwnerReferences())
	for n, owner := range owners {
		if owner.UID != "" {
			continue
		}
		if owners[n].UID = uidOf(ownerRef(obj, owner)); owners[n].UID == "" {
			return nil, fmt.Errorf("%w: %s %s", ErrNoOwner, owner.Kind, owner.Name)
		}
	}
	obj = content.Copy(obj)
	obj.SetOwnerReferences(owners)
	return obj, nil
}

func ownerRef(obj metav1.Object, owner metav1.OwnerReference) Ref {
	return Ref{GVK: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind), Key: client.ObjectKey{Namespace: obj.GetNamespace(), Name: owner.Name}}
}
