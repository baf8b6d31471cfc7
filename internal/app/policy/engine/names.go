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
		simple := func(text string) string {
			return strings.Trim(fmt.Sprintf("%.100s", notInLabel.ReplaceAllString(strings.ToLower(text), "-")), "-")
		}
		digest := sha256.Sum256([]byte(id.GroupKind.String() + "/" + id.Name))
		name = strings.TrimPrefix(fmt.Sprintf("%s.%x.%s", simple(id.Name), digest[:6], simple(id.Kind)), ".")
	}
	return types.NamespacedName{Namespace: cmp.Or(id.Namespace, o.ClusterNamespace), Name: name}
}

// TemplateOf names a Placement's template. ok is false for a Placement that does not have that template's key.
func (o Options) TemplateOf(p *placement.Placement) (id ID, ok bool) {
	id = ID{schema.FromAPIVersionAndKind(p.Spec.APIVersion, p.Spec.Kind).GroupKind(), p.Namespace, p.Spec.Name}
	if p.Namespace == o.ClusterNamespace {
		id.Namespace = ""
	}
	return id, o.PlacementKey(id).Name == p.Name
}
