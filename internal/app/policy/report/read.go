package report

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/suggest"
)

const askAboutHub = "is skein hub --controllers policy running?"

// storedPolicy has the parts of a policy or a quota that a report needs, so one whose spec does not decode is still read.
type storedPolicy struct {
	id         engine.ID
	generation int64
	status     struct {
		Conditions []metav1.Condition `json:"conditions"`
		Matched    *int32             `json:"matched"`
		Claimed    int32              `json:"claimed"`
		Applied    *int32             `json:"applied"`
	}
}

// Read makes a report. It keeps only the Placements that it is to show, and lists the policies meanwhile.
func Read(ctx context.Context, hub client.Reader, q Query) (*Report, error) {
	b := newBuilder(q)
	if err := b.readClusters(ctx, hub); err != nil {
		return nil, err
	}
	var policies []storedPolicy
	var forbidden []string
	reading, within := errgroup.WithContext(ctx)
	reading.Go(func() error { return b.readPlacements(within, hub) })
	reading.Go(func() (err error) {
		policies, forbidden, err = readPolicies(within, hub, q)
		return err
	})
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	b.MissingKinds = forbidden
	b.finish(policies)
	var err error
	switch {
	case q.Name == "":
	case len(b.Policies)+len(b.Templates) == 0:
		err = b.findUnplaced(ctx, hub)
	case !b.asksForPolicy():
		err = b.checkEdits(ctx, hub)
	}
	if err != nil {
		return nil, err
	}
	return &b.Report, b.checkController(ctx, hub)
}

func (b *builder) readClusters(ctx context.Context, hub client.Reader) error {
	fleet := map[string]*multicluster.KubernetesCluster{}
	err := content.EachListed(ctx, hub, &multicluster.KubernetesClusterList{}, func(record *multicluster.KubernetesCluster) error {
		fleet[record.Name] = record
		return nil
	})
	switch {
	case meta.IsNoMatchError(err):
		return errors.New("this cluster is no hub, since it has no KubernetesClusters; name the hub with --kubeconfig or --context")
	case apierrors.IsForbidden(err) && b.query.Namespace+b.query.Name != "": // The Placements tell which copies cannot be read.
		b.Warnings = append(b.Warnings, "you may not list KubernetesClusters, so the cause of an outage is not shown, and --clusters is not checked")
		return nil
	case err != nil:
		return b.listingError("KubernetesClusters", err)
	}
	for _, name := range b.query.Clusters {
		if fleet[name] == nil {
			return fmt.Errorf("the fleet has no cluster %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(fleet))))
		}
	}
	b.setFleet(fleet)
	return nil
}

func (b *builder) readPlacements(ctx context.Context, hub client.Reader) error {
	err := content.EachListed(ctx, hub, &placement.PlacementList{}, func(p *placement.Placement) error {
		b.add(p)
		return nil
	}, client.InNamespace(b.query.Namespace))
	if meta.IsNoMatchError(err) {
		b.Warnings = append(b.Warnings, "the hub has no Placements; "+askAboutHub)
		return nil
	}
	return b.listingError("Placements", err)
}

func (b *builder) listingError(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && b.query.Namespace == "":
		return fmt.Errorf("listing %s on the hub: %w; to ask about one namespace, pass -n", what, err)
	default:
		return fmt.Errorf("listing %s on the hub: %w", what, err)
	}
}

// readPolicies also returns the kinds that it needed and may not list.
func readPolicies(ctx context.Context, hub client.Reader, q Query) (policies []storedPolicy, forbidden []string, err error) {
	for _, kind := range engine.PolicyKinds() {
		list, namespace := &unstructured.UnstructuredList{}, engine.PolicyID(kind, q.Namespace, "").Namespace
		list.SetGroupVersionKind(policy.SchemeGroupVersion.WithKind(kind + "List"))
		err := content.EachListed(ctx, hub, list, func(obj *unstructured.Unstructured) error {
			p := storedPolicy{id: engine.PolicyID(kind, obj.GetNamespace(), obj.GetName()), generation: obj.GetGeneration()}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content.Map(obj.Object, "status"), &p.status); err != nil {
				return fmt.Errorf("the status of %s: %w", p.id, err)
			}
			policies = append(policies, p)
			return nil
		}, client.InNamespace(namespace))
		switch {
		case err == nil, meta.IsNoMatchError(err):
		case !apierrors.IsForbidden(err) || kind == q.Kind.Kind:
			return nil, nil, fmt.Errorf("listing %s on the hub: %w", kind, err)
		case namespace == q.Namespace: // Who asks about one namespace need not see the cluster's policies.
			forbidden = append(forbidden, kind)
		}
	}
	return policies, forbidden, nil
}

// findUnplaced tells a template that has no Placement from a name that is mistyped.
func (b *builder) findUnplaced(ctx context.Context, hub client.Reader) error {
	q := b.query
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(q.Kind.GroupVersion().WithKind(q.Kind.Kind + "List"))
	why := "it has no Placement, so no policy selects it; if one should, " + askAboutHub
	if engine.ExcludesKind(q.Kind.GroupKind()) {
		why = "objects of its kind are never templates"
	}
	var known []string
	err := content.EachListed(ctx, hub, list, func(obj *metav1.PartialObjectMetadata) error {
		if known = append(known, obj.Name); obj.Name == q.Name {
			b.Problems = append(b.Problems, Problem{Object: Object{q.Kind.Group, q.Kind.Kind, obj.Namespace, obj.Name}, Reason: "NotPlaced", Message: why})
		}
		return nil
	}, client.InNamespace(q.Namespace))
	if err != nil || slices.Contains(known, q.Name) {
		return b.listingError(q.Kind.Kind, err)
	}
	where := ""
	if q.Namespace != "" {
		where = " in namespace " + q.Namespace
	}
	return fmt.Errorf("the hub has no %s %q%s%s", q.Kind.Kind, q.Name, where, suggest.Hint(q.Name, known))
}

// checkEdits finds a Placement that is behind its template, whose good news would be about an earlier spec.
func (b *builder) checkEdits(ctx context.Context, hub client.Reader) error {
	for _, shown := range b.shown {
		scheduled := meta.FindStatusCondition(shown.Status.Conditions, placement.ConditionScheduled)
		if shown.Status.Basis.Edit == "" || scheduled == nil || scheduled.Status != metav1.ConditionTrue && scheduled.Reason != engine.ReasonLazy {
			continue
		}
		template, edit := &unstructured.Unstructured{}, ""
		template.SetGroupVersionKind(schema.FromAPIVersionAndKind(shown.Spec.APIVersion, shown.Spec.Kind))
		err := hub.Get(ctx, client.ObjectKey{Namespace: shown.id.Namespace, Name: shown.id.Name}, template)
		if err == nil {
			edit, err = engine.EditOf(template)
		}
		switch {
		case apierrors.IsForbidden(err):
			b.Warnings = append(b.Warnings, fmt.Sprintf("you may not read %s, so this may be about an earlier edit", shown.id))
		case client.IgnoreNotFound(err) != nil:
			return fmt.Errorf("reading %s on the hub: %w", shown.id, err)
		case edit != shown.Status.Basis.Edit:
			b.Problems = append(b.Problems, notObserved(shown.id))
		}
	}
	return nil
}
