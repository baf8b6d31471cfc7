package chaos_test

import (
	"errors"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Gadget has a field for which its CRD accepts values that do not decode, such as "1d".
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Timeout metav1.Duration `json:"timeout"`
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	copied := *g
	g.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

type GadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Gadget `json:"items"`
}

func (l *GadgetList) DeepCopyObject() runtime.Object {
	copied := *l
	l.DeepCopyInto(&copied.ListMeta)
	copied.Items = slices.Clone(l.Items)
	for n := range l.Items {
		l.Items[n].DeepCopyInto(&copied.Items[n].ObjectMeta)
	}
	return &copied
}

func newScheme() (*runtime.Scheme, error) {
	scheme, version := runtime.NewScheme(), gadgets.gvk().GroupVersion()
	scheme.AddKnownTypes(version, &Gadget{}, &GadgetList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme, errors.Join(builtin.AddToScheme(scheme), inventory.AddToScheme(scheme), policy.AddToScheme(scheme), placement.AddToScheme(scheme))
}

func (k kind) crd() *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(string(k)) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: plural, Kind: string(k)},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}
