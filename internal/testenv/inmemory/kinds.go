package inmemory

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/gobuffalo/flect"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// kind is one version of a kind that a server serves.
type kind struct {
	schema.GroupVersionKind
	plural string
	// builtIn means that client-go has its Go type and its schema.
	builtIn                              bool
	namespaced, hasStatus, hasGeneration bool
}

func (k kind) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.plural}
}

// Kinds are what a server serves. Servers may share them.
type Kinds struct {
	byVersion map[schema.GroupVersion][]kind
}

// NewKinds returns Kubernetes' stable kinds, and each other kind that scheme has with its list.
// Those are namespaced unless they are in clusterScoped, and have the status subresource if their Go type has a field Status or is unstructured.
func NewKinds(scheme *runtime.Scheme, clusterScoped []client.Object) (Kinds, error) {
	notNamespaced := sets.New[schema.GroupKind]()
	for _, obj := range clusterScoped {
		gvk, err := apiutil.GVKForObject(obj, scheme)
		if err != nil {
			return Kinds{}, fmt.Errorf("finding the cluster-scoped kind %T: %w", obj, err)
		}
		notNamespaced.Insert(gvk.GroupKind())
	}
	all := append(slices.Clone(builtInKinds()), crdKind)
	for gvk, goType := range scheme.AllKnownTypes() {
		pointer := reflect.PointerTo(goType)
		if builtin.Scheme.Recognizes(gvk) || gvk.Group == crdKind.Group || gvk.Version == runtime.APIVersionInternal ||
			!pointer.Implements(reflect.TypeFor[metav1.Object]()) || !scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) {
			continue
		}
		_, hasStatus := goType.FieldByName("Status")
		all = append(all, kind{
			GroupVersionKind: gvk, plural: flect.Pluralize(strings.ToLower(gvk.Kind)), // As controller-gen names it.
			namespaced: !notNamespaced.Has(gvk.GroupKind()), hasGeneration: true,
			hasStatus: hasStatus || pointer.Implements(reflect.TypeFor[runtime.Unstructured]()),
		})
	}
	slices.SortFunc(all, func(a, b kind) int { return cmp.Compare(a.plural, b.plural) })
	kinds := Kinds{map[schema.GroupVersion][]kind{}}
	for _, k := range all {
		kinds.byVersion[k.GroupVersion()] = append(kinds.byVersion[k.GroupVersion()], k)
	}
	return kinds, nil
}

func (ks Kinds) find(version schema.GroupVersion, plural string) (kind, bool) {
	for _, k := range ks.byVersion[version] {
		if k.plural == plural {
			return k, true
		}
	}
	return kind{}, false
}

// crdKind is always served, because the cache lists CRDs to learn why a kind is missing. Its objects define nothing.
var crdKind = kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	plural:           "customresourcedefinitions", hasStatus: true, hasGeneration: true,
}

// builtInKinds reads the plurals, scopes and subresources, which a scheme lacks, from the methods of client-go's clientset,
// as in AppsV1().Deployments(namespace).UpdateStatus.
var builtInKinds = sync.OnceValue(func() (kinds []kind) {
	stable := map[reflect.Type]schema.GroupVersionKind{}
	for gvk, goType := range builtin.Scheme.AllKnownTypes() {
		if !strings.Contains(gvk.Version, "alpha") && !strings.Contains(gvk.Version, "beta") {
			stable[reflect.PointerTo(goType)] = gvk
		}
	}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for getter := range group.Type.Out(0).Methods() {
			if getter.Type.NumOut() != 1 {
				continue
			}
			verbs := getter.Type.Out(0)
			get, hasGet := verbs.MethodByName("Get")
			if !hasGet {
				continue
			}
			if gvk, ok := stable[get.Type.Out(0)]; ok {
				_, hasStatus := verbs.MethodByName("UpdateStatus")
				kinds = append(kinds, kind{
					GroupVersionKind: gvk, plural: strings.ToLower(getter.Name), builtIn: true,
					namespaced: getter.Type.NumIn() == 1, hasStatus: hasStatus, hasGeneration: hasGeneration(gvk),
				})
			}
		}
	}
	return kinds
})

// hasGeneration follows kube-apiserver for the usual kinds. It decides that in each kind's own code, which no library has.
func hasGeneration(gvk schema.GroupVersionKind) bool {
	switch gvk.Group {
	case "":
		return gvk.Kind == "Pod" || gvk.Kind == "PodTemplate" || gvk.Kind == "ReplicationController"
	case "apps", "batch", "policy", "networking.k8s.io", "discovery.k8s.io", "admissionregistration.k8s.io":
		return true
	default:
		return false
	}
}
