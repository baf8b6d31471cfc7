package crds

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Extend gives skein's CRDs of the groups the fields and printer columns that have come since the release which installed them, and returns
// the names of those that it changed. It removes and changes no field, and passes over a CRD that it may not update.
func Extend(ctx context.Context, hub client.Client, groups ...string) (extended []string, err error) {
	all, err := Of(groups...)
	if err != nil {
		return nil, err
	}
	for _, crd := range all {
		added := false
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			installed := &apiextensionsv1.CustomResourceDefinition{}
			if err := hub.Get(ctx, client.ObjectKeyFromObject(crd), installed); err != nil {
				return err
			}
			if added = addFields(installed, crd); !added {
				return nil
			}
			return hub.Update(ctx, installed)
		})
		switch {
		case apierrors.IsForbidden(err):
		case err != nil:
			return nil, fmt.Errorf("adding fields to the CRD %s on the hub: %w", crd.Name, err)
		case added:
			extended = append(extended, crd.Name)
		}
	}
	return extended, nil
}

// addFields leaves a CRD of the same name alone if it is another project's, such as Karmada's.
func addFields(installed, current *apiextensionsv1.CustomResourceDefinition) (added bool) {
	if !slices.Contains(installed.Spec.Names.Categories, category) {
		return false
	}
	for n, old := range installed.Spec.Versions {
		for _, version := range current.Spec.Versions {
			if old.Name == version.Name && old.Schema != nil {
				added = addProperties(old.Schema.OpenAPIV3Schema, version.Schema.OpenAPIV3Schema) || added
				added = addColumns(&installed.Spec.Versions[n], version.AdditionalPrinterColumns) || added
			}
		}
	}
	return added
}

func addColumns(to *apiextensionsv1.CustomResourceDefinitionVersion, columns []apiextensionsv1.CustomResourceColumnDefinition) (added bool) {
	for n, column := range columns {
		if !slices.ContainsFunc(to.AdditionalPrinterColumns, func(old apiextensionsv1.CustomResourceColumnDefinition) bool { return old.Name == column.Name }) {
			to.AdditionalPrinterColumns, added = slices.Insert(to.AdditionalPrinterColumns, n, column), true
		}
	}
	return added
}

func addProperties(to, from *apiextensionsv1.JSONSchemaProps) (added bool) {
	if to == nil || from == nil {
		return false
	}
	if to.Items != nil && from.Items != nil {
		return addProperties(to.Items.Schema, from.Items.Schema)
	}
	for name, property := range from.Properties {
		switch old, has := to.Properties[name]; {
		case has:
			added = addProperties(&old, &property) || added
		case to.Properties != nil:
			to.Properties[name], added = property, true
		}
	}
	return added
}
