package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

type kind string

const (
	// ConfigMaps have no finalizer, so they vanish during outages, and no watch cache, so compaction breaks their watches.
	configMaps kind = "ConfigMap"
	// Secrets get the replicas' finalizer.
	secrets kind = "Secret"
	// Widgets have a CRD that comes and goes.
	widgets kind = "Widget"
)

var kinds = []kind{configMaps, secrets, widgets}

const (
	group           = "chaos.skein.dev"
	finalizerName   = group + "/finalizer"
	incarnationKey  = group + "/incarnation"
	valueKey        = group + "/value"
	registrationKey = group + "/registration"
	// canaryName is a ConfigMap that every cluster always has.
	canaryName = "canary"
)

func (k kind) gvk() schema.GroupVersionKind {
	if k == widgets {
		return schema.GroupVersionKind{Group: group, Version: "v1", Kind: string(k)}
	}
	return corev1.SchemeGroupVersion.WithKind(string(k))
}

func (k kind) named(namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(k.gvk())
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func widgetCRD() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "widgets", Kind: string(widgets)},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		},
	}
}

type object struct {
	cluster string
	kind    kind
	name    string
}

func (o object) String() string { return fmt.Sprintf("%s/%s/%s", o.cluster, o.kind, o.name) }

// state is what the checks need of one version of an object.
type state struct {
	// Incarnation is higher for each object that takes a name.
	Incarnation uint64
	Version     uint64
	Value       string
	Finalizer   bool `json:",omitempty"`
	Terminating bool `json:",omitempty"`
}

func stateOf(obj client.Object) (state, error) {
	incarnation, badIncarnation := strconv.ParseUint(obj.GetAnnotations()[incarnationKey], 10, 64)
	version, badVersion := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return state{
		Incarnation: incarnation, Version: version, Value: obj.GetAnnotations()[valueKey],
		Finalizer: controllerutil.ContainsFinalizer(obj, finalizerName), Terminating: obj.GetDeletionTimestamp() != nil,
	}, errors.Join(badIncarnation, badVersion)
}

// contents is what the servers hold.
type contents map[object]state

func (c contents) read(ctx context.Context, from *cluster, k kind) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(k.gvk())
	if err := from.Client().List(ctx, &list, client.InNamespace(from.namespace)); err != nil {
		return err
	}
	for _, item := range list.Items {
		found, err := stateOf(&item)
		if err != nil {
			return err
		}
		c[object{from.name, k, item.GetName()}] = found
	}
	return nil
}
