package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/suggest"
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
	// onHub has the hub's own templates, and stored those that have a Placement there.
	onHub  map[engine.ID]*unstructured.Unstructured
	stored map[engine.ID]*stored
	// unedited are the hub's templates that no file edits.
	unedited sets.Set[engine.ID]

	warnings warnings
	// unchanged counts, for each overrider, the templates in which it has changed nothing.
	unchanged map[string]int
	// hints counts the searches for nearest names.
	hints int
}

func (in *input) addDocuments(documents []yaml.Document) error {
	in.scopes = scopesIn(documents)
	var problems []error
	for _, doc := range documents {
		switch kind := doc.Object.GroupVersionKind().GroupKind(); {
		case isOtherKarmadaKind(kind):
			in.warnings.add(kind.Kind+" "+doc.Object.GetName(), "left out, since skein's policies do not read this kind of Karmada's")
		case kind.Group == policy.SchemeGroupVersion.Group:
			problems = append(problems, in.addPolicy(doc))
		case kind.Group == karmadaClusterKind().Group, kind.Group == multicluster.SchemeGroupVersion.Group:
			problems = append(problems, in.addCluster(doc))
		default:
			problems = append(problems, in.addTemplate(doc))
		}
	}
	return errors.Join(problems...)
}

// isOtherKarmadaKind is false for a kind that skein reads, and for a misspelling of one.
func isOtherKarmadaKind(kind schema.GroupKind) bool {
	switch kind.Group {
	case policy.SchemeGroupVersion.Group:
		return kind.Kind == "ClusterTaintPolicy" || len(suggest.Nearest(kind.Kind, engine.PolicyKinds())) == 0
	case karmadaClusterKind().Group:
		return len(suggest.Nearest(kind.Kind, []string{karmadaClusterKind().Kind})) == 0
	default:
		// A policy in another group has a wrong apiVersion.
		return strings.HasSuffix(kind.Group, ".karmada.io") && !slices.Contains(engine.PolicyKinds(), kind.Kind)
	}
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

// unknownKind takes what skein reads as a phrase, and the names of those kinds.
func unknownKind(doc yaml.Document, known string, names ...string) error {
	kind, hint := doc.Object.GetKind(), ""
	if !slices.Contains(names, kind) {
		hint = suggest.Hint(kind, names)
	}
	return fmt.Errorf("%s: %s %s is not a kind that skein knows; it reads %s%s", doc.Source, doc.Object.GetAPIVersion(), kind, known, hint)
}
