package projection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/projection"
)

const projectionKind, crdKind = "CustomResourceProjection", "CustomResourceDefinition"

// Verdict is what Validate found of one projection.
type Verdict struct {
	// Source says which file and document it is in.
	Source, Name string
	Warnings     []string
	Err          error
}

// Validate checks the projections in the files, each by itself and against the others. They may use the schemas of CRDs in the same files.
func Validate(ctx context.Context, paths []string, recursive bool, stdin io.Reader) (verdicts []Verdict, err error) {
	documents, err := yaml.ReadManifests(paths, recursive, stdin, projectionKind, v1alpha1.SchemeGroupVersion.Group, crdKind)
	if err != nil {
		return nil, err
	}
	v := validator{holders: map[string]string{}}
	for _, document := range documents {
		if document.Object.GetKind() == crdKind {
			crd, err := yaml.Decode[apiextensionsv1.CustomResourceDefinition](document)
			if err != nil {
				return nil, err
			}
			v.crds = append(v.crds, crd)
		}
	}
	for _, document := range documents {
		if document.Object.GetKind() != crdKind {
			warnings, err := v.check(ctx, document)
			verdicts = append(verdicts, Verdict{document.Source, document.Object.GetName(), warnings, err})
		}
	}
	if len(verdicts) == 0 {
		return nil, errors.New("the files hold no " + projectionKind)
	}
	return verdicts, nil
}

// validator remembers the source of each name, plural and kind that it has seen.
type validator struct {
	crds    []*apiextensionsv1.CustomResourceDefinition
	holders map[string]string
}

func (v validator) check(ctx context.Context, document yaml.Document) (warnings []string, err error) {
	written, err := yaml.DecodeInput[v1alpha1.CustomResourceProjection](document, v1alpha1.SchemeGroupVersion.WithKind(projectionKind))
	if err != nil {
		return nil, err
	}
	r := written.Spec.Resource
	plural, kind := path.Join(r.Group, r.Version, r.Plural), path.Join(r.Group, r.Version, r.Kind)
	rival := cmp.Or(v.holders[plural], v.holders[kind])
	warnings, err = projection.Validate(ctx, written, v.crds...)
	switch {
	case err != nil:
	case v.holders[written.Name] != "":
		err = fmt.Errorf("metadata.name: it is taken by %s", v.holders[written.Name])
	case rival != "":
		err = fmt.Errorf("spec.resource: its plural or its kind is taken by %s", rival)
	default:
		v.holders[written.Name], v.holders[plural], v.holders[kind] = document.Source, document.Source, document.Source
		return warnings, nil
	}
	return nil, fmt.Errorf("%s: %s: %w", document.Source, written.Name, err)
}
