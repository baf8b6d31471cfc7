// Package crds carries skein's CustomResourceDefinitions inside the command.
package crds

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/yaml"
)

//go:embed *.yaml
var files embed.FS

// Documents returns each CRD's YAML, which starts with a document separator.
func Documents() ([][]byte, error) { return documentsOf("*") }

func documentsOf(group string) ([][]byte, error) {
	names, err := fs.Glob(files, group+"_*.yaml")
	if err != nil {
		return nil, err
	}
	documents := make([][]byte, len(names))
	for n, name := range names {
		if documents[n], err = files.ReadFile(name); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

// All returns the CRDs.
func All() ([]*apiextensionsv1.CustomResourceDefinition, error) { return Of("*") }

// Of returns the CRDs of some groups.
func Of(groups ...string) (all []*apiextensionsv1.CustomResourceDefinition, err error) {
	for _, group := range groups {
		documents, err := documentsOf(group)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			parsed, err := yaml.ParseManifests("a built-in CRD of "+group, bytes.NewReader(document))
			if err != nil {
				return nil, err
			}
			crd, err := yaml.Decode[apiextensionsv1.CustomResourceDefinition](parsed[0])
			if err != nil {
				return nil, err
			}
			all = append(all, crd)
		}
	}
	return all, nil
}

// InstallMissing creates the CRDs of the groups' kinds that the hub does not serve, and returns their names.
// It changes no CRD that exists, and needs no permission when none is missing.
func InstallMissing(ctx context.Context, hub client.Client, groups ...string) (installed []string, err error) {
	all, err := Of(groups...)
	if err != nil {
		return nil, err
	}
	for _, crd := range all {
		ok, err := served(hub, crd)
		if err == nil && !ok {
			err = install(ctx, hub, crd)
			installed = append(installed, crd.Name)
		}
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w; an administrator can run: skein crds | kubectl apply -f -", err)
		}
		if err != nil {
			return nil, fmt.Errorf("installing the CRD %s on the hub: %w", crd.Name, err)
		}
	}
	return installed, nil
}

func served(hub client.Client, crd *apiextensionsv1.CustomResourceDefinition) (bool, error) {
	version, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return false, err
	}
	_, err = hub.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, version)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

func install(ctx context.Context, hub client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	if err := client.IgnoreAlreadyExists(hub.Create(ctx, crd)); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return served(hub, crd) })
}
