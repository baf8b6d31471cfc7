package fleettest

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// CRDs are CustomResourceDefinitions to install.
type CRDs struct {
	// Paths are YAML or JSON files, or folders of them. One that is missing, or holds no CRD, is an error.
	Paths   []string
	Objects []*apiextensionsv1.CustomResourceDefinition
}

func (c CRDs) install(config *rest.Config) error {
	options := envtest.CRDInstallOptions{MaxTime: patience}
	for _, crd := range c.Objects {
		options.CRDs = append(options.CRDs, crd.DeepCopy())
	}
	for _, path := range c.Paths {
		found := envtest.CRDInstallOptions{Paths: []string{path}, ErrorIfPathMissing: true}
		if err := envtest.ReadCRDFiles(&found); err != nil {
			return fmt.Errorf("reading the CRDs in %s: %w", path, err)
		}
		if len(found.CRDs) == 0 {
			return fmt.Errorf("%s holds no CRD", path)
		}
		options.CRDs = append(options.CRDs, found.CRDs...)
	}
	if len(options.CRDs) == 0 {
		return nil
	}
	if _, err := envtest.InstallCRDs(config, options); err != nil {
		return fmt.Errorf("installing CRDs: %w", err)
	}
	return nil
}
