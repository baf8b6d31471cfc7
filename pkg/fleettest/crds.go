package fleettest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/yaml"
)

// CRDs are CustomResourceDefinitions to install.
type CRDs struct {
	// Paths are YAML or JSON files, or folders of them. One that is missing, or holds no CRD, is an error.
	Paths   []string
	Objects []*apiextensionsv1.CustomResourceDefinition
}

func (c CRDs) install(ctx context.Context, s *server) error {
	crds := slices.Clone(c.Objects)
	for _, path := range c.Paths {
		found, err := readCRDs(path)
		if err != nil {
			return fmt.Errorf("reading the CRDs in %s: %w", path, err)
		}
		if len(found) == 0 {
			return fmt.Errorf("%s holds no CRD", path)
		}
		crds = append(crds, found...)
	}
	for _, crd := range crds {
		if err := writeCRD(ctx, s.client, crd.DeepCopy()); err != nil {
			return fmt.Errorf("installing CRD %s: %w", crd.Name, err)
		}
	}
	api, closeConnections, err := s.discoveryAt(s.address)
	if err != nil {
		return err
	}
	defer closeConnections()
	for _, crd := range crds {
		if err := awaitServed(ctx, api, crd); err != nil {
			return fmt.Errorf("waiting until CRD %s is served: %w", crd.Name, err)
		}
	}
	return nil
}

func readCRDs(path string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files, err := filesWithCRDs(path)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	documents, err := yaml.ReadManifests(files, false, nil, "CustomResourceDefinition")
	if err != nil {
		return nil, err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, document := range documents {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(document.Object.Object, crd); err != nil {
			return nil, fmt.Errorf("%s: %w", document.Source, err)
		}
		if crd.Spec.Group != "" && crd.Spec.Names.Kind != "" { // A kustomize patch has neither.
			crds = append(crds, crd)
		}
	}
	return crds, nil
}

// filesWithCRDs leaves out the files that do not name a CRD's apiVersion. They need not be manifests, as a kustomization.yaml is not.
func filesWithCRDs(path string) (files []string, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			continue
		}
		file := filepath.Join(path, entry.Name())
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if bytes.Contains(text, []byte(apiextensionsv1.SchemeGroupVersion.String())) {
			files = append(files, file)
		}
	}
	return files, nil
}

func writeCRD(ctx context.Context, c client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var existing apiextensionsv1.CustomResourceDefinition
		err := c.Get(ctx, client.ObjectKeyFromObject(crd), &existing)
		crd.ResourceVersion = existing.ResourceVersion
		switch {
		case apierrors.IsNotFound(err):
			return c.Create(ctx, crd)
		case err != nil:
			return err
		default:
			return c.Update(ctx, crd)
		}
	})
}

func awaitServed(ctx context.Context, api discovery.DiscoveryInterface, crd *apiextensionsv1.CustomResourceDefinition) error {
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, serverTimeout, true, func(context.Context) (bool, error) {
			list, err := api.ServerResourcesForGroupVersion(crd.Spec.Group + "/" + version.Name)
			return err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == crd.Spec.Names.Plural }), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
