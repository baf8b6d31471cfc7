package enroll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

// The marks that the policy controller puts on a copy.
const (
	hubLabel           = "skein.dev/hub"
	templateAnnotation = "skein.dev/template-uid"
)

// propagated is an object that the hub's policies have put on a member.
type propagated struct {
	kind            schema.GroupKind
	namespace, name string
}

// holdsData reports whether deleting the object may destroy data, or other objects.
func (p propagated) holdsData() bool {
	return p.kind.Group == "snapshot.storage.k8s.io" || slices.Contains([]string{
		"Namespace", "PersistentVolume", "PersistentVolumeClaim", "StatefulSet.apps", "CustomResourceDefinition.apiextensions.k8s.io",
	}, p.kind.String())
}

// placedOn returns the copies that the hub's Placements list on a cluster, with their templates' UIDs.
func (h Hub) placedOn(ctx context.Context, cluster string) map[propagated]types.UID {
	placed := map[propagated]types.UID{}
	err := content.EachListed(ctx, h.Client, &placement.PlacementList{}, func(p *placement.Placement) error {
		if !slices.ContainsFunc(p.Status.Clusters, func(c placement.Copy) bool {
			return c.Name == cluster && c.Role != placement.RoleAvoided && c.State != placement.StateConflict
		}) {
			return nil
		}
		found := propagated{schema.FromAPIVersionAndKind(p.Spec.APIVersion, p.Spec.Kind).GroupKind(), p.Namespace, p.Spec.Name}
		if found.namespace == h.Namespace {
			found.namespace = "" // Nothing there is a template, so these Placements are of cluster-scoped ones.
		}
		placed[found] = p.Status.Basis.UID
		return nil
	})
	if err != nil && !meta.IsNoMatchError(err) {
		h.Say("Warning: listing the hub's Placements: %v. Copies that stay on the member have the label %s.", err, hubLabel)
	}
	return placed
}

// copies returns what the member holds of the placed templates, and what else has the default mark of this hub.
func (m member) copies(ctx context.Context, placed map[propagated]types.UID, hubID string) (found []propagated, err error) {
	resources, _, err := m.listable(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range resources {
		err := content.EachListed(ctx, m, metadataList(r.GroupVersionKind), func(obj *metav1.PartialObjectMetadata) error {
			held, template := propagated{r.GroupKind(), obj.Namespace, obj.Name}, types.UID(obj.Annotations[templateAnnotation])
			// What a copy's controller makes may inherit its marks.
			if template != "" && metav1.GetControllerOf(obj) == nil && (placed[held] == template || obj.Labels[hubLabel] == hubID) {
				found = append(found, held)
			}
			return nil
		}, client.HasLabels{hubLabel})
		if err != nil {
			return nil, fmt.Errorf("listing the member's %s: %w", r.name, err)
		}
	}
	return found, nil
}

// reportCopies asks the member if there is access to it, and otherwise goes by the Placements.
func (h Hub) reportCopies(ctx context.Context, placed map[propagated]types.UID, m member, admin *Admin, hubID string) {
	copies, kubectl := slices.Collect(maps.Keys(placed)), []string{"kubectl", "--kubeconfig", "FILE"}
	if admin != nil {
		if admin.File != "" {
			kubectl = []string{"kubectl", "--kubeconfig", admin.File, "--context", admin.Context}
		}
		if live, err := m.copies(ctx, placed, hubID); err == nil {
			copies = live
		} else {
			h.Say("Warning: %v. Only the copies that the hub knows of are shown.", err)
		}
	}
	data := slices.DeleteFunc(slices.Clone(copies), func(p propagated) bool { return !p.holdsData() })
	if others := slices.DeleteFunc(copies, propagated.holdsData); len(others) > 0 {
		h.Say("The hub's copies stay on the member and go on running, even where its policies now place them elsewhere. To remove them:%s", deletions(kubectl, others))
	}
	if len(data) > 0 {
		h.Say("These copies stay, and deleting them may delete the data or the objects that they hold:%s", deletions(kubectl, data))
	}
}

// deletions returns an indented line for each namespace, with the command that deletes its copies.
func deletions(kubectl []string, copies []propagated) string {
	byNamespace := map[string][]string{}
	for _, p := range copies {
		byNamespace[p.namespace] = append(byNamespace[p.namespace], strings.ToLower(p.kind.String())+"/"+p.name)
	}
	var lines strings.Builder
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		words := slices.Concat(kubectl, []string{"delete"})
		if namespace != "" {
			words = append(words, "--namespace", namespace)
		}
		slices.Sort(byNamespace[namespace])
		lines.WriteString("\n  " + shellescape.QuoteCommand(append(words, byNamespace[namespace]...)))
	}
	return lines.String()
}
