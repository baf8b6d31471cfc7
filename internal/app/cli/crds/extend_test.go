package crds_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

func TestAnEarlierCRDIsRefusedUntilItIsExtendedAndLosesNoField(t *testing.T) {
	suite.SkipIfShort(t)
	all, err := crds.Of(placement.SchemeGroupVersion.Group)
	require.NoError(t, err)
	basisOf := func(crd *apiextensionsv1.CustomResourceDefinition) map[string]apiextensionsv1.JSONSchemaProps {
		return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties["basis"].Properties
	}
	crd := all[0]
	delete(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties["clusters"].Items.Schema.Properties, "healthReason")
	basisOf(crd)["newer"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	columns := slices.Clone(crd.Spec.Versions[0].AdditionalPrinterColumns)
	crd.Spec.Versions[0].AdditionalPrinterColumns = slices.Delete(slices.Clone(columns), 2, 3)
	scheme := runtime.NewScheme()
	require.NoError(t, placement.AddToScheme(scheme))
	require.NoError(t, apiextensionsv1.AddToScheme(scheme))
	hub := fleettest.New(t, fleettest.Options{Scheme: scheme, CRDs: fleettest.CRDs{Objects: all}}).Hub.Client()
	require.ErrorContains(t, live.CheckCRD(t.Context(), hub, "default"), "skein crds | kubectl apply")

	for _, want := range [][]string{{crd.Name}, nil} {
		extended, err := crds.Extend(t.Context(), hub, placement.SchemeGroupVersion.Group)
		require.NoError(t, err)
		assert.Equal(t, want, extended)
	}
	require.NoError(t, live.CheckCRD(t.Context(), hub, "default"))
	require.NoError(t, hub.Get(t.Context(), client.ObjectKeyFromObject(crd), crd))
	assert.Contains(t, basisOf(crd), "newer")
	assert.Equal(t, columns, crd.Spec.Versions[0].AdditionalPrinterColumns)
}
