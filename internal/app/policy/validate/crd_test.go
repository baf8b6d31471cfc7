package validate_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

func policyCRDs(t *testing.T) []*apiextensionsv1.CustomResourceDefinition {
	all, err := crds.Of(policy.SchemeGroupVersion.Group)
	require.NoError(t, err)
	return all
}

func TestServer(t *testing.T) {
	suite.SkipIfShort(t)
	hub := fleettest.New(t, fleettest.Options{CRDs: fleettest.CRDs{Objects: policyCRDs(t)}}).Hub.Client()
	try := func(t *testing.T, object *unstructured.Unstructured) error {
		return hub.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
	}

	for _, e := range allExamples() {
		t.Run(e.kind+"/"+e.name, func(t *testing.T) {
			stored := e.object(t)
			err := try(t, stored)
			if e.crdRefuses {
				require.True(t, apierrors.IsInvalid(err), "got %v", err)
				assert.NotContains(t, err.Error(), "evaluating rule", "a rule broke, where it should refuse")
				return
			}
			require.NoError(t, err)
			fromFile, fileErrs := check(t, e.object(t))
			fromServer, serverErrs := check(t, stored)
			assert.Equal(t, fileErrs, serverErrs)
			assert.Equal(t, toUnstructured(t, fromFile).Object["spec"], toUnstructured(t, fromServer).Object["spec"], "the server's defaults are the validator's")
			assert.NoError(t, try(t, toUnstructured(t, fromFile)), "as a Go client sends it")
		})
	}

	t.Run("defaults", func(t *testing.T) {
		stored := propagating("", "propagateDeps: true, failover: {cluster: {}, application: {decisionConditions: {}}},"+
			"placement: {spreadConstraints: [{}], replicaScheduling: {}}").object(t)
		require.NoError(t, try(t, stored))
		want := propagating("", "propagateDeps: true, preemption: Never, conflictResolution: Abort, schedulerName: default-scheduler,"+
			"failover: {cluster: {purgeMode: Gracefully}, application: {purgeMode: Gracefully, decisionConditions: {tolerationSeconds: 300}}},"+
			"placement: {spreadConstraints: [{minGroups: 1}], replicaScheduling: {replicaSchedulingType: Divided}}").object(t)
		assert.Equal(t, want.Object["spec"], stored.Object["spec"])
	})

	t.Run("a misspelt field", func(t *testing.T) {
		err := try(t, placing("", "clusterAffinity: {clusterName: [east]}").object(t))
		assert.ErrorContains(t, err, `unknown field "spec.placement.clusterAffinity.clusterName"`)
	})

	t.Run("schedulerName is immutable", func(t *testing.T) {
		stored := propagating("", "").object(t)
		require.NoError(t, hub.Create(t.Context(), stored))
		update := func(spec string) error {
			edited := propagating("", spec).object(t)
			edited.SetResourceVersion(stored.GetResourceVersion())
			return hub.Update(t.Context(), edited, client.DryRunAll)
		}
		assert.NoError(t, update("priority: 1"))
		assert.NoError(t, update(`schedulerName: ""`))
		assert.ErrorContains(t, update("schedulerName: other"), "is immutable")
	})
}

func TestCRDsFitInTheAnnotationOfKubectlApply(t *testing.T) {
	for _, crd := range policyCRDs(t) {
		encoded, err := json.Marshal(crd)
		require.NoError(t, err)
		assert.NoError(t, apivalidation.ValidateAnnotationsSize(map[string]string{corev1.LastAppliedConfigAnnotation: string(encoded)}), crd.Name)
	}
}

func TestCRDsHaveEveryFieldOfKarmada(t *testing.T) {
	schemas := map[string]apiextensionsv1.JSONSchemaProps{}
	for _, crd := range policyCRDs(t) {
		schemas[crd.Spec.Names.Kind] = *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	}
	table, err := os.ReadFile("../testdata/fields.tsv")
	require.NoError(t, err)
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	require.NotEmpty(t, rows)
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		kind, path := cells[0], cells[1]
		if strings.HasPrefix(path, "metadata.") {
			// The server knows its fields.
			path = "metadata"
		}
		schema, found := schemas[kind]
		for name := range strings.SplitSeq(path, ".") {
			if schema.Items != nil {
				schema = *schema.Items.Schema
			}
			schema, found = schema.Properties[name]
		}
		assert.True(t, found, row)
	}
}
