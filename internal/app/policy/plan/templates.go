package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

type scope int

const (
	unknownScope scope = iota
	namespaced
	clusterScoped
)

func (in *input) addTemplate(doc yaml.Document) error {
	namespace, err := in.namespaceOf(doc.Object)
	if err != nil {
		return fmt.Errorf("%s: %w", doc.Source, err)
	}
	doc = inNamespace(doc, namespace)
	id := engine.IDOf(doc.Object)
	if isNew, err := in.register(id, doc); !isNew {
		return err
	}
	in.templates[id] = doc.Object
	if slices.Contains(engine.PolicyKinds(), id.Kind) {
		in.warnings.add(doc.Source, "taken for a template, since its apiVersion is not policy.karmada.io/v1alpha1")
	}
	for _, badField := range badFields(doc.Object) {
		in.warnings.add(doc.Source, badField)
	}
	if in.mapper != nil {
		if in.templates[id], err = asStored(doc.Object); err != nil {
			return fmt.Errorf("%s: %w", doc.Source, err)
		}
	}
	return nil
}

// engineTemplates gives a file's template its defaults where they matter: overrides see them, and policies see the labels that a Job
// takes from its Pods. Any other copy gets the same defaults on its member.
func (in *input) engineTemplates() []*engine.Template {
	templates := make([]*engine.Template, 0, len(in.templates))
	moving := false
	for _, c := range in.clusters {
		moving = moving || in.mapper != nil && c.Annotations[multicluster.FromKarmadaAnnotation] == "true"
	}
	for id, obj := range in.templates {
		fromFile := !in.unedited.Has(id)
		if fromFile && (id.Kind == "Job" || in.state.OverridesNeedDefaults(match.SubjectOf(obj))) {
			if filled := kinds.WithDefaults(obj); !reflect.DeepEqual(filled, obj) { // It then costs a second rendering.
				in.templates[id] = filled
			}
		}
		template := &engine.Template{Unstructured: in.templates[id], FromFile: fromFile}
		if s := in.stored[id]; s != nil {
			template.Karmada = engine.StoredAdoption(s.PlacementStatus)
		} else if moving {
			template.Karmada = &engine.Adoption{}
		}
		templates = append(templates, template)
	}
	return templates
}

// scopesIn reads the CustomResourceDefinitions among the documents.
func scopesIn(documents []yaml.Document) map[schema.GroupKind]scope {
	scopes := map[schema.GroupKind]scope{}
	for _, doc := range documents {
		if doc.Object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
			continue
		}
		spec := content.Map(doc.Object.Object, "spec")
		group, _ := spec["group"].(string)
		kind, _ := content.Map(spec, "names")["kind"].(string)
		switch spec["scope"] {
		case "Cluster":
			scopes[schema.GroupKind{Group: group, Kind: kind}] = clusterScoped
		case "Namespaced":
			scopes[schema.GroupKind{Group: group, Kind: kind}] = namespaced
		}
	}
	return scopes
}

func (in *input) namespaceOf(obj *unstructured.Unstructured) (string, error) {
	kind, namespace := obj.GroupVersionKind().GroupKind(), obj.GetNamespace()
	found, err := in.scopeOf(kind)
	if found == unknownScope && namespace == "" {
		guess := fmt.Sprintf("put in the namespace %q", in.opts.Namespace)
		if strings.HasPrefix(kind.Kind, "Cluster") {
			found, guess = clusterScoped, "taken for cluster-scoped"
		}
		in.warnings.add(kind.Kind+" "+obj.GetName(), fmt.Sprintf("%s, since the scope of %s is not known; give its CustomResourceDefinition too", guess, kind))
	}
	if found == clusterScoped {
		return "", err
	}
	return cmp.Or(namespace, in.opts.Namespace), err
}

func (in *input) scopeOf(kind schema.GroupKind) (scope, error) {
	if found, known := in.scopes[kind]; known {
		return found, nil
	}
	isClusterScoped, known := kinds.ClusterScoped(kind)
	if !known && in.mapper != nil {
		switch mapping, err := in.mapper.RESTMapping(kind); {
		case err == nil:
			isClusterScoped, known = mapping.Scope.Name() == meta.RESTScopeNameRoot, true
		case !meta.IsNoMatchError(err):
			return unknownScope, fmt.Errorf("asking the hub for the scope of %s: %w", kind, err)
		}
	}
	switch {
	case isClusterScoped:
		in.scopes[kind] = clusterScoped
	case known:
		in.scopes[kind] = namespaced
	default:
		in.scopes[kind] = unknownScope
	}
	return in.scopes[kind], nil
}

// badFields names the fields that a built-in kind does not have. They are no error, since a member may be newer than skein.
func badFields(obj *unstructured.Unstructured) (found []string) {
	unknown, err := kinds.CheckTypes(obj.GroupVersionKind(), nil, obj.Object)
	// The decoder's own message may quote a Secret's value.
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return []string{fmt.Sprintf("the field %q has the wrong type for a %s", mismatch.Field, obj.GetKind())}
	}
	if err != nil {
		return []string{fmt.Sprintf("a quantity, a time or a base64 value of this %s is malformed", obj.GetKind())}
	}
	for _, field := range unknown {
		found = append(found, fmt.Sprintf("%v in a %s", field, obj.GetKind()))
	}
	return found
}
