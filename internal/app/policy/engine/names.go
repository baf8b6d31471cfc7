package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	placement "github.com/skein/skein/api/placement/v1alpha1"
)

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// PlacementKey names a template's Placement, such as shop/till.deployment.apps.
// A name that would be invalid or ambiguous there is simplified, and gets a digest.
func (o Options) PlacementKey(id ID) types.NamespacedName {
	name := id.Name + "." + strings.ToLower(id.GroupKind.String())
	if strings.Contains(id.Name, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = nameWithDigest(id, id.Name)
	}
	return types.NamespacedName{Namespace: cmp.Or(id.Namespace, o.ClusterNamespace), Name: name}
}

// TombstoneKey names the Placement of a deleted template that has copies only on clusters which have left. It is in the cluster Secrets'
// namespace, so that it outlives the template's namespace and does not block its deletion.
func (o Options) TombstoneKey(id ID) types.NamespacedName {
	return types.NamespacedName{Namespace: o.ClusterNamespace, Name: nameWithDigest(id, "deleted/"+id.Namespace+"/"+id.Name)}
}

func nameWithDigest(id ID, name string) string {
	simple := func(text string) string {
		return strings.Trim(fmt.Sprintf("%.100s", notInLabel.ReplaceAllString(strings.ToLower(text), "-")), "-")
	}
	digest := sha256.Sum256([]byte(id.GroupKind.String() + "/" + name))
	return strings.TrimPrefix(fmt.Sprintf("%s.%x.%s", simple(name), digest[:6], simple(id.Kind)), ".")
}

// TemplateOf names a Placement's template. ok is false for a Placement that has neither of that template's keys.
func (o Options) TemplateOf(p *placement.Placement) (id ID, ok bool) {
	id = ID{schema.FromAPIVersionAndKind(p.Spec.APIVersion, p.Spec.Kind).GroupKind(), p.Namespace, p.Spec.Name}
	if p.Namespace == o.ClusterNamespace {
		id.Namespace = p.Spec.Namespace
	}
	key := types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
	return id, key == o.PlacementKey(id) || key == o.TombstoneKey(id)
}
