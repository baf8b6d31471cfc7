package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// fewNamespaces are listed one by one, which needs fewer permissions. More take a single list.
const fewNamespaces = 20

// hubReader puts the hub's objects under those of the files.
type hubReader struct {
	*input
	hub client.Reader
	// wanted has the namespaces in which to look for each kind of template.
	wanted map[schema.GroupVersionKind]sets.Set[string]
}

func (in *input) addHub(ctx context.Context, hub client.Reader) error {
	h := &hubReader{input: in, hub: hub, wanted: map[schema.GroupVersionKind]sets.Set[string]{}}
	if err := h.each(ctx, ownClusterKind(), metav1.NamespaceAll, h.readCluster); err != nil {
		return err
	}
	for _, kind := range policyKinds() {
		if err := h.each(ctx, policy.SchemeGroupVersion.WithKind(kind), metav1.NamespaceAll, h.readPolicy); err != nil {
			return err
		}
	}
	if err := h.each(ctx, placement.SchemeGroupVersion.WithKind("Placement"), metav1.NamespaceAll, h.readPlacement); err != nil {
		return err
	}
	if err := in.fillState(); err != nil { // That decides which form of each policy is in force.
		return err
	}
	h.wantSelected()
	if err := h.readTemplates(ctx); err != nil {
		return err
	}
	if err := h.readSettings(ctx); err != nil {
		return err
	}
	return h.markUnedited()
}

// each finds nothing of a kind that the hub does not serve.
func (h *hubReader) each(ctx context.Context, kind schema.GroupVersionKind, namespace string, visit func(*unstructured.Unstructured) error) error {
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := content.EachListed(ctx, h.hub, empty, func(obj *unstructured.Unstructured) error {
		if err := visit(obj); err != nil {
			return fmt.Errorf("%s: %w", engine.IDOf(obj), err)
		}
		return nil
	}, client.InNamespace(namespace))
	if err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("listing %s on the hub: %w", kind.GroupKind(), err)
	}
	return nil
}

func (h *hubReader) readCluster(obj *unstructured.Unstructured) error {
	live, err := content.As(&multicluster.KubernetesCluster{}, obj.Object)
	if err != nil {
		return err
	}
	switch given := h.clusters[live.Name]; {
	case given == nil:
		h.clusters[live.Name] = &cluster{KubernetesCluster: live}
	case reflect.ValueOf(given.Status).IsZero() && live.Status.State != multicluster.StateUnregistered: // Applying it would keep the status.
		given.Status, given.offline = live.Status, false
	default:
		given.Status.SecretLabels = live.Status.SecretLabels
	}
	return nil
}

func (h *hubReader) readPolicy(obj *unstructured.Unstructured) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	p, err := decodePolicy(yaml.Document{Source: "decoding", Object: obj})
	if err != nil {
		return err
	}
	if given := h.policies[p.ID]; given != nil {
		given.onHub = p.Policy
	} else {
		h.policies[p.ID] = p
	}
	return nil
}

func (h *hubReader) readPlacement(obj *unstructured.Unstructured) error {
	record, err := content.As(&placement.Placement{}, obj.Object)
	if err != nil {
		return err
	}
	if id, ok := h.opts.TemplateOf(record); ok {
		h.state.SetDecision(id, engine.StatusOf(record))
		h.restored = append(h.restored, id)
		h.want(schema.FromAPIVersionAndKind(record.Spec.APIVersion, record.Spec.Kind), id.Namespace)
		for _, dependency := range record.Status.Dependencies {
			h.want(corev1.SchemeGroupVersion.WithKind(dependency.Kind), id.Namespace)
		}
	}
	return nil
}

func (h *hubReader) want(kind schema.GroupVersionKind, namespace string) {
	if kind.Empty() || engine.ExcludesKind(kind.GroupKind()) {
		return
	}
	if h.wanted[kind] == nil {
		h.wanted[kind] = sets.New[string]()
	}
	h.wanted[kind].Insert(namespace)
}

func (h *hubReader) wantSelected() {
	if h.opts.AllNamespaces {
		h.want(corev1.SchemeGroupVersion.WithKind("Namespace"), metav1.NamespaceAll)
	}
	for _, p := range h.policies {
		for _, selector := range p.Selectors {
			h.want(selector.GVK, selector.Namespace)
			if p.propagation().PropagateDeps {
				for _, kind := range kinds.DependencyKinds() {
					h.want(corev1.SchemeGroupVersion.WithKind(kind), selector.Namespace)
				}
			}
		}
	}
}

// readTemplates takes an object that is wanted in two versions in the newer.
func (h *hubReader) readTemplates(ctx context.Context) error {
	newestFirst := func(a, b schema.GroupVersionKind) int {
		return cmp.Or(cmp.Compare(a.GroupKind().String(), b.GroupKind().String()), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	}
	for _, kind := range slices.SortedFunc(maps.Keys(h.wanted), newestFirst) {
		namespaces := sets.List(h.wanted[kind])
		if namespaces[0] == metav1.NamespaceAll || len(namespaces) > fewNamespaces {
			namespaces = []string{metav1.NamespaceAll}
		}
		for _, namespace := range namespaces {
			if err := h.each(ctx, kind, namespace, h.readTemplate); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *hubReader) readTemplate(obj *unstructured.Unstructured) error {
	id := engine.IDOf(obj)
	given := h.templates[id]
	if given == nil {
		h.templates[id] = obj
		return nil
	}
	given.SetUID(obj.GetUID()) // It breaks ties.
	last := h.state.Decided(id)
	if last == nil || !content.CoversMetadata(obj, given) || !content.Covers(content.Body(obj.Object), content.Body(given.Object)) {
		return nil
	}
	// A file that only lacks the server's defaults is no edit.
	ofHub, errHub := engine.EditOf(obj)
	ofFile, errFile := engine.EditOf(given)
	if unedited := *last; last.Basis.Edit == ofHub {
		unedited.Basis.Edit = ofFile
		h.state.SetDecision(id, &unedited)
	}
	return errors.Join(errHub, errFile)
}

// markUnedited marks the hub's templates that are older than a lazy policy as not edited since. The engine's plan takes any other for new.
func (h *hubReader) markUnedited() error {
	var lazy match.Index[*loadedPolicy]
	for _, p := range h.policies {
		if p.propagation().ActivationPreference == policy.LazyActivation {
			lazy.Add(p, p.Selectors)
		}
	}
	for id, obj := range h.templates {
		if _, given := h.given[id]; given || h.state.Decided(id) != nil {
			continue
		}
		subject := match.SubjectOf(obj)
		if slices.ContainsFunc(lazy.Candidates(subject), func(p *loadedPolicy) bool {
			_, given := h.given[p.ID]
			return match.Best(p.Selectors, subject) != match.None && (given || p.object.GetCreationTimestamp().After(obj.GetCreationTimestamp().Time))
		}) {
			edit, err := engine.EditOf(obj)
			if err != nil {
				return fmt.Errorf("%s on the hub: %w", id, err)
			}
			h.state.SetDecision(id, &placement.PlacementStatus{Basis: placement.Basis{Edit: edit}})
		}
	}
	return nil
}
