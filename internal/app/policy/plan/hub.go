package plan

import (
	"cmp"
	"context"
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
	wanted   map[schema.GroupVersionKind]sets.Set[string]
	unserved sets.Set[schema.GroupKind]
	// before has the hub's clusters and policies without the files.
	before *engine.State
}

func (in *input) addHub(ctx context.Context, hub client.Reader) error {
	h := &hubReader{
		input: in, hub: hub, wanted: map[schema.GroupVersionKind]sets.Set[string]{}, unserved: sets.New[schema.GroupKind](), before: engine.NewState(in.opts.Options),
	}
	if err := h.each(ctx, ownClusterKind(), metav1.NamespaceAll, h.readCluster); err != nil {
		return err
	}
	for _, kind := range engine.PolicyKinds() {
		if err := h.each(ctx, policy.SchemeGroupVersion.WithKind(kind), metav1.NamespaceAll, h.readPolicy); err != nil {
			return err
		}
	}
	if err := h.each(ctx, placement.SchemeGroupVersion.WithKind("Placement"), metav1.NamespaceAll, h.readPlacement); err != nil {
		return err
	}
	// The Placements may have shown an option of the hub.
	in.state = engine.NewState(in.opts.Options)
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
	h.resume()
	return nil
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
	if meta.IsNoMatchError(err) {
		h.unserved.Insert(kind.GroupKind())
	} else if err != nil {
		return fmt.Errorf("listing %s on the hub: %w", kind.GroupKind(), err)
	}
	return nil
}

func (h *hubReader) readCluster(obj *unstructured.Unstructured) error {
	live, err := content.As(&multicluster.KubernetesCluster{}, obj.Object)
	if err != nil {
		return err
	}
	h.before.SetCluster(engine.NewCluster(live, false), h.opts.Now)
	given := h.clusters[live.Name]
	if given == nil {
		h.clusters[live.Name] = &cluster{KubernetesCluster: live}
		return nil
	}
	doc, err := applyTo(obj, h.given[clusterID(live.Name)])
	if err != nil {
		return err
	}
	if given.KubernetesCluster, err = decodeCluster(doc); err != nil {
		return err
	}
	if reflect.ValueOf(given.Status).IsZero() && live.Status.State != multicluster.StateUnregistered { // Applying it would keep the status.
		given.UID, given.Status, given.offline = live.UID, live.Status, false
	} else {
		given.UID, given.Status.SecretLabels = live.UID, live.Status.SecretLabels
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
	h.before.SetPolicy(p.Policy)
	if h.policies[p.ID] == nil {
		h.policies[p.ID] = p
		return nil
	}
	doc, err := applyTo(obj, h.given[p.ID])
	if err != nil {
		return err
	}
	given, err := h.decodeGivenPolicy(doc)
	if err != nil {
		return err
	}
	h.policies[p.ID], given.onHub = given, p.Policy
	return nil
}

func (h *hubReader) readPlacement(obj *unstructured.Unstructured) error {
	record, err := content.As(&placement.Placement{}, obj.Object)
	if err != nil {
		return err
	}
	if id, ok := h.opts.TemplateOf(record); ok {
		h.stored[id] = &stored{PlacementStatus: engine.StatusOf(record)}
		// Only --propagate-namespaces gives a template a spec with no policy.
		h.opts.AllNamespaces = h.opts.AllNamespaces || id.Kind == "Namespace" && record.Status.Policy == nil && record.Status.Basis.Spec != nil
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
	if h.onHub[id] != nil { // It has been read in a newer version.
		return nil
	}
	h.onHub[id] = obj
	if h.templates[id] == nil {
		h.templates[id] = obj
		h.unedited.Insert(id)
		return nil
	}
	var err error
	doc := h.given[id]
	if len(badFields(doc.Object)) == 0 { // A merge goes by the Go type.
		if doc, err = applyTo(obj, doc); err != nil {
			return err
		}
	}
	given, err := asStored(doc.Object)
	if err != nil {
		return err
	}
	// Karmada's labels and annotations reach the copies, but put no lazy change in force. Any write to a Secret does.
	h.templates[id] = engine.WithKarmadaKeys(obj, given)
	if changesLastApplied(obj, h.given[id].Object) || isEdit(h.templates[id], given) || id.Kind == "Secret" && isEdit(obj, given) {
		h.templates[id] = edited(obj, given)
	} else {
		h.unedited.Insert(id)
	}
	return nil
}

// resume hands the Placements to the engine, and works out what they have had sent to the members.
func (h *hubReader) resume() {
	for _, id := range slices.SortedFunc(maps.Keys(h.stored), engine.ID.Compare) {
		s := h.stored[id]
		var template *engine.Template
		if obj := h.onHub[id]; obj != nil {
			template = &engine.Template{Unstructured: obj}
		} else if h.unserved.Has(id.GroupKind) && h.templates[id] == nil && s.Basis.UID != "" {
			h.warnings.add(id.String(), "the hub does not serve its kind, so its copies stay as they are")
			continue
		}
		s.sent = h.before.RenderStored(id, template, s.PlacementStatus).Copies
		h.state.SetDecision(id, s.PlacementStatus)
	}
}
