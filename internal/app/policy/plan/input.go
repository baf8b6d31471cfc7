package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// input gathers what is to be planned.
type input struct {
	opts  Options
	state *engine.State
	// mapper is nil offline.
	mapper meta.RESTMapper
	scopes map[schema.GroupKind]scope

	// given has what came from files, as opposed to the hub.
	given     map[engine.ID]yaml.Document
	clusters  map[string]*cluster
	policies  map[engine.ID]*loadedPolicy
	templates map[engine.ID]*unstructured.Unstructured
	// restored are the templates that have a Placement on the hub.
	restored []engine.ID

	warnings warnings
}

func (in *input) addDocuments(documents []yaml.Document) error {
	in.scopes = scopesIn(documents)
	var problems []error
	for _, doc := range documents {
		switch doc.Object.GroupVersionKind().Group {
		case policy.SchemeGroupVersion.Group:
			problems = append(problems, in.addPolicy(doc))
		case karmadaClusterKind().Group, multicluster.SchemeGroupVersion.Group:
			problems = append(problems, in.addCluster(doc))
		default:
			problems = append(problems, in.addTemplate(doc))
		}
	}
	return errors.Join(problems...)
}

// register reports whether the object is new. One that is given again must be the same.
func (in *input) register(id engine.ID, doc yaml.Document) (isNew bool, err error) {
	first, repeated := in.given[id]
	switch {
	case !repeated:
		in.given[id] = doc
		return true, nil
	case reflect.DeepEqual(first.Object.Object, doc.Object.Object):
		return false, nil
	default:
		return false, fmt.Errorf("%s: %s is also given, differently, in %s", doc.Source, id, first.Source)
	}
}

// inNamespace copies as much as it must, since the documents are the caller's.
func inNamespace(doc yaml.Document, namespace string) yaml.Document {
	fields := maps.Clone(doc.Object.Object)
	fields["metadata"] = maps.Clone(content.Map(fields, "metadata"))
	doc.Object = &unstructured.Unstructured{Object: fields}
	doc.Object.SetNamespace(namespace)
	return doc
}

func unknownKind(doc yaml.Document, known string) error {
	return fmt.Errorf("%s: %s %s is not a kind that skein knows; it reads %s", doc.Source, doc.Object.GetAPIVersion(), doc.Object.GetKind(), known)
}
