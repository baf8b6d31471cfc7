package conformance_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

var (
	groupVersion = schema.GroupVersion{Group: "conformance.skein.dev", Version: "v1"}

	// Members have Widgets, which the ways read. The hub has Templates, which a policy copies. A snapshot's outputs are ConfigMaps, and a translation's are Copies.
	widgetKind   = groupVersion.WithKind("Widget")
	templateKind = groupVersion.WithKind("Template")
	copyKind     = groupVersion.WithKind("Copy")
	outputKind   = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
)

// undecodable is a timeout that the servers accept and a metav1.Duration does not.
const undecodable = "1d"

// Widget has a ConfigMap's layout, so that one function reads every kind of the suite.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Data struct {
		Timeout metav1.Duration `json:"timeout"`
	} `json:"data"`
}

func (w *Widget) value() string { return w.Data.Timeout.Duration.String() }

func (w *Widget) DeepCopyObject() runtime.Object {
	copied := *w
	w.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Widget `json:"items"`
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	copied := *l
	l.DeepCopyInto(&copied.ListMeta)
	copied.Items = slices.Clone(l.Items)
	for n := range l.Items {
		l.Items[n].DeepCopyInto(&copied.Items[n].ObjectMeta)
	}
	return &copied
}

func crdOf(kind schema.GroupVersionKind) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind.Kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

// namespace is the end of a namespace's name.
type namespace string

const (
	// The cluster Secrets allow first and second.
	first  namespace = "first"
	second namespace = "second"
	// exchange is the broker's namespace on the hub, and has the imports on a member.
	exchange namespace = "exchange"
)

// What an object is for, which ends its name.
const (
	kept    = "kept"
	updated = "updated"
	created = "created"
	removed = "removed"
)

// nameOf is unique in the fleet, so that copies need no other name.
func nameOf(cluster string, in namespace, role string) string {
	return fmt.Sprintf("%s-%s-%s", cluster, in, role)
}

func neverDeleted(name string) bool {
	return strings.Contains(name, kept) || strings.Contains(name, updated)
}

// values are objects' timeouts, by name.
type values map[string]string

// from returns those that come from one namespace of one cluster.
func (v values) from(cluster string, in namespace) values {
	v = maps.Clone(v)
	maps.DeleteFunc(v, func(name, _ string) bool { return !strings.HasPrefix(name, nameOf(cluster, in, "")) })
	return v
}

func valueOf(obj *unstructured.Unstructured) string {
	data, _ := obj.Object["data"].(map[string]any)
	return fmt.Sprint(data["timeout"])
}

// collection is the objects of one kind in one namespace, as an administrator sees them.
type collection struct {
	ctx       context.Context
	cluster   *fleettest.Cluster
	kind      schema.GroupVersionKind
	namespace string
}

func (c collection) named(name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(c.kind)
	obj.SetNamespace(c.namespace)
	obj.SetName(name)
	return obj
}

func (c collection) create(name, value, padding string) error {
	obj := c.named(name)
	obj.Object["data"] = map[string]any{"timeout": value, "padding": padding}
	return c.cluster.Client().Create(c.ctx, obj)
}

func (c collection) update(name, value string) error {
	return c.cluster.Client().Patch(c.ctx, c.named(name), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"timeout":%q}}`, value)))
}

func (c collection) delete(name string) error { return c.cluster.Client().Delete(c.ctx, c.named(name)) }

func (c collection) list() ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(c.kind)
	err := c.cluster.Client().List(c.ctx, list, client.InNamespace(c.namespace))
	return list.Items, err
}

func (c collection) values() (values, error) {
	objects, err := c.list()
	found := values{}
	for _, obj := range objects {
		found[obj.GetName()] = valueOf(&obj)
	}
	return found, err
}

// leniency adjusts what a comparison is given.
type leniency func(got, want values)

// typed is for a way with a Go type, which cannot have the present state of an undecodable object.
func typed(got, want values) {
	for name, value := range want {
		if value == undecodable {
			delete(got, name)
			delete(want, name)
		}
	}
}

// matches compares got with the collection.
func (c collection) matches(got values, allowed ...leniency) error {
	want, err := c.values()
	if err != nil {
		return err
	}
	for _, allow := range allowed {
		allow(got, want)
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		return fmt.Errorf("for the %ss in %s on %s\nit has %v\nand not %v", c.kind.Kind, c.namespace, c.cluster.Name, got, want)
	}
	return nil
}
