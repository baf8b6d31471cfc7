// Package broker_test checks the broker syncer on real API servers, through its public API alone.
package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

const group = "broker.test.skein.dev"

// servers is forked by every test. Its hub is the broker.
var servers *fleettest.Fleet

func TestMain(m *testing.M) {
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	if err := errors.Join(runTests(m), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	// A Widget has the status subresource, and a Note has not.
	note := define("Note")
	note.Objects[0].Spec.Versions[0].Subresources = nil
	both := fleettest.CRDs{Objects: append(define("Widget").Objects, note.Objects...)}
	if servers, err = fleettest.Start(context.Background(), fleettest.Options{Members: []string{"east", "west", "north"}, Unjoined: true, CRDs: both}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests ended with code %d", code)
	}
	return nil
}

// define returns a namespaced kind that takes any field, and has the status subresource.
func define(kind string) fleettest.CRDs {
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: strings.ToLower(kind) + "s"},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		}},
	}}
	crd.Name = crd.Spec.Names.Plural + "." + group
	return fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{crd}}
}
