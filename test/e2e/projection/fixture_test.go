package projection_test

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/databases"
)

//go:embed testdata/orders.sql
var ordersTable string

const (
	ordersPath = "/apis/$group/v1/namespaces/$ns/orders"
	optIn      = v1alpha1.AllowProjectionLabel + `: "true"`
)

// fixture is a namespace, an API group, and a database with the order "first" of the customer "ada". In a test's text, $ns is the namespace
// and the name of the database's Secret, and $group is the group.
type fixture struct {
	testing.TB
	namespace, group string
	expand           func(string) string
	db               *databases.Database
	admin            *rest.Config
}

func newParallelFixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t)
}

func newFixture(t testing.TB) *fixture {
	r := &fixture{TB: t, namespace: "test-" + rand.String(8), db: postgres.New(t, databases.Postgres), admin: fleet.Hub.Config()}
	r.group = r.namespace + ".example.com"
	r.expand = strings.NewReplacer("$ns", r.namespace, "$group", r.group).Replace
	r.sql(ordersTable + "INSERT INTO orders (tenant, id, customer) VALUES ('$ns', 'first', 'ada')")
	r.apply(ownNamespace, secret(home, optIn, r.db.DSN))
	t.Cleanup(func() {
		for line := range strings.Lines(shared.log.String()) {
			if t.Failed() && strings.Contains(line, r.namespace) {
				t.Log(strings.TrimSpace(line))
			}
		}
	})
	return r
}

const ownNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $ns}}"

func secret(namespace, labels, dsn string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: $ns, labels: {%s}}, stringData: {dsn: %q}}", namespace, labels, dsn)
}

func order(name, spec string) string {
	return fmt.Sprintf("{apiVersion: $group/v1, kind: Order, metadata: {namespace: $ns, name: %s}, spec: {%s}}", name, spec)
}

func (r *fixture) read(document string) *unstructured.Unstructured {
	r.Helper()
	read, err := yaml.ReadManifests([]string{"-"}, false, strings.NewReader(r.expand(document)))
	require.NoError(r, err)
	return read[0].Object
}

// apply returns the last object as it was stored.
func (r *fixture) apply(documents ...string) (obj *unstructured.Unstructured) {
	r.Helper()
	for _, document := range documents {
		obj = r.read(document)
		require.NoError(r, fleet.Hub.Client().Apply(r.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"), client.ForceOwnership))
	}
	return obj
}

// applyWithCleanup is like apply, and deletes the object when the test ends, so that it cannot disturb other tests.
func (r *fixture) applyWithCleanup(document string) *unstructured.Unstructured {
	r.Helper()
	obj := r.apply(document)
	r.Cleanup(func() { r.delete(obj) })
	return obj
}

func (r *fixture) delete(obj client.Object) {
	r.Helper()
	require.NoError(r, client.IgnoreNotFound(fleet.Hub.Client().Delete(context.WithoutCancel(r.Context()), obj)))
}

// refresh reads an object again.
func (r *fixture) refresh(obj client.Object) error {
	return fleet.Hub.Client().Get(context.WithoutCancel(r.Context()), client.ObjectKeyFromObject(obj), obj)
}

func (r *fixture) awaitGone(obj client.Object) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		err := r.refresh(obj)
		assert.True(c, apierrors.IsNotFound(err), "%v: %v", err, obj)
	})
}

// user returns the access of a ServiceAccount that may use the verbs on everything of the group, in the namespace.
func (r *fixture) user(name, verbs string) *rest.Config {
	r.Helper()
	fill := strings.NewReplacer("$metadata", "metadata: {namespace: $ns, name: "+name+"}", "$name", name, "$verbs", verbs).Replace
	r.apply(fill(`{apiVersion: v1, kind: ServiceAccount, $metadata}`),
		fill(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, $metadata, rules: [{apiGroups: [$group, crd.$group], resources: ["*"], verbs: [$verbs]}]}`),
		fill(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, $metadata,
			roleRef: {kind: Role, name: $name}, subjects: [{kind: ServiceAccount, namespace: $ns, name: $name}]}`))
	config, err := configOf(r.Context(), r.namespace, name)
	require.NoError(r, err)
	return config
}

// orders returns a client for the orders of the namespace.
func (r *fixture) orders(as *rest.Config) dynamic.ResourceInterface {
	return r.ordersOf(r.group, as)
}

func (r *fixture) ordersOf(group string, as *rest.Config) dynamic.ResourceInterface {
	api, err := dynamic.NewForConfig(as)
	require.NoError(r, err)
	return api.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: "orders"}).Namespace(r.namespace)
}

// watch returns the events from now on, such as "MODIFIED first ada".
func (r *fixture) watch(orders dynamic.ResourceInterface) <-chan string {
	r.Helper()
	list, err := orders.List(r.Context(), metav1.ListOptions{Limit: 1})
	require.NoError(r, err)
	stream, err := orders.Watch(r.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	require.NoError(r, err)
	events := make(chan string, 100)
	go func() {
		defer close(events)
		for event := range stream.ResultChan() {
			if obj, ok := event.Object.(*unstructured.Unstructured); ok {
				events <- fmt.Sprint(event.Type, " ", describe(obj))
			} else {
				events <- fmt.Sprint(event)
			}
		}
	}()
	return events
}

// describe returns an order's name and customer.
func describe(order *unstructured.Unstructured) string {
	spec, _ := order.Object["spec"].(map[string]any)
	return fmt.Sprint(order.GetName(), " ", spec["customer"])
}

// get returns the status code and the body, as in "200 {...}". Unlike client-go, it never tries again.
func get(t require.TestingT, as *rest.Config, path string) string {
	web, err := rest.HTTPClientFor(as)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, strings.TrimSuffix(as.Host, "/")+path, http.NoBody)
	require.NoError(t, err)
	response, err := web.Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// answers requires the administrator's request for a path to match a pattern at once.
func (r *fixture) answers(path, pattern string) {
	r.Helper()
	require.Regexp(r, "(?s)^"+pattern, get(r, r.admin, r.expand(path)))
}

func (r *fixture) awaitAnswer(as *rest.Config, path, pattern string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) { assert.Regexp(c, "(?s)^"+pattern, get(c, as, r.expand(path))) })
}

func (r *fixture) sql(statements string) {
	r.Helper()
	r.db.Run(r, r.expand(statements))
}

// awaitRows waits until the one column of a query has these values, in any order.
func (r *fixture) awaitRows(query string, want ...string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var values string
		require.NoError(c, r.db.QueryRowContext(r.Context(), "SELECT coalesce(string_agg(v::text, ' '), '') FROM ("+r.expand(query)+") AS result(v)").Scan(&values))
		assert.ElementsMatch(c, strings.Fields(r.expand(strings.Join(want, " "))), strings.Fields(values), query)
	})
}
