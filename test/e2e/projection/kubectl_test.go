package projection_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// kubectl is the real program. It keeps no cache between commands, so each reads discovery and the schemas anew.
type kubectl struct {
	testing.TB
	kubeconfig, namespace string
	expand                func(string) string
}

func (r *fixture) kubectl() kubectl {
	kubeconfig, err := hub.WriteKubeconfig(r.TempDir(), r.admin)
	require.NoError(r, err)
	return kubectl{r.TB, kubeconfig, r.namespace, r.expand}
}

func (k kubectl) args(command string) []string {
	return slices.Concat([]string{"--kubeconfig", k.kubeconfig, "--cache-dir", k.TempDir(), "--namespace", k.namespace}, strings.Fields(k.expand(command)))
}

func (k kubectl) try(command string, input ...string) (string, error) {
	cmd := exec.CommandContext(k.Context(), filepath.Join(programs, "kubectl"), k.args(command)...)
	cmd.Stdin = strings.NewReader(k.expand(strings.Join(input, "\n")))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// says requires a command to succeed with no warning, and its output to match a pattern.
func (k kubectl) says(pattern, command string, input ...string) {
	k.Helper()
	output, err := k.try(command, input...)
	require.NoError(k, err, output)
	assert.Regexp(k, "(?s)"+k.expand(pattern), output, command)
	assert.NotRegexp(k, "(?i)warning:", output, command)
}

func (k kubectl) refuses(pattern, command string, input ...string) {
	k.Helper()
	output, err := k.try(command, input...)
	require.Error(k, err, output)
	assert.Regexp(k, pattern, output, command)
}

// await repeats a command until it succeeds, as it does when kube-apiserver has fetched what the server publishes.
func (k kubectl) await(pattern, command string) {
	k.Helper()
	await.That(k, func(c *assert.CollectT) {
		output, err := k.try(command)
		require.NoError(c, err, output)
		assert.Regexp(c, "(?s)"+k.expand(pattern), output)
	})
}

// watch leaves a command running until the test ends.
func (k kubectl) watch(command string) *process.Output {
	return &process.Start(k.TB, nil, filepath.Join(programs, "kubectl"), k.args(command)...).Stdout
}

func TestKubectlReadsRows(t *testing.T) {
	r := newParallelFixture(t)
	r.sql(`INSERT INTO orders (tenant, id, customer, labels) VALUES ('$ns', 'second', 'bob', '{"rush": "yes"}'), ('other', 'second', 'eve', NULL)`)
	r.serveOrders("resource: {categories: [$ns]}")
	k := r.kubectl()

	k.await(`FIELD: customer <string>.*Who pays for the order\.`, "explain orders.spec.customer --api-version $group/v1")
	k.await(`NAME +CUSTOMER\nfirst +ada\nsecond +bob\n$`, "get orders.$group")
	k.says(`$ns +first +ada\n.*other +second +eve`, "get orders.$group --all-namespaces --chunk-size 1")
	k.says(`^order.$group/second\n$`, "get $ns --selector rush=yes --output name")
	k.says(`Name: +second\n.*Labels: +rush=yes\n.*Kind: +Order\n.*Customer: +bob\n`, "describe orders.$group second")
	k.says(`$ns-orders +orders +$group +postgres +True`, "get crp $ns-orders")
	k.refuses(`NotFound.*"third" not found`, "get orders.$group third")
}

func TestKubectlWritesRowsAndWatchesThem(t *testing.T) {
	const stored = "SELECT concat_ws('/', id, customer, replicas, phase) FROM orders WHERE id <> 'first'"
	r := newParallelFixture(t)
	r.serveOrders()
	k := r.kubectl()
	k.await("Order", "explain orders --api-version $group/v1")
	watched := k.watch("get orders.$group --watch --output-watch-events")
	watched.Await(t, "ADDED +first +ada")

	k.says("web created", "apply -f -", order("web", "customer: bob, replicas: 1"))
	watched.Await(t, "ADDED +web +bob")
	k.says("web unchanged", "apply -f -", order("web", "customer: bob, replicas: 1"))
	k.says("web configured", "apply -f -", order("web", "customer: cy"))
	watched.Await(t, "MODIFIED +web +cy")
	k.says("phone serverside-applied", "apply --server-side -f -", order("phone", "customer: di, replicas: 1"))
	k.says("phone serverside-applied", "apply --server-side -f -", order("phone", "customer: di, replicas: 2"))
	r.awaitRows(stored, "web/cy", "phone/di/2")

	k.refuses(`unknown field "spec.colour"`, "apply -f -", order("wrong", "colour: red"))
	k.refuses(`spec.replicas: Invalid value: -1`, "apply -f -", order("wrong", "replicas: -1"))
	k.says("web patched", `patch orders.$group web --type merge --patch {"spec":{"customer":"ed"}}`)
	k.says("web patched", `patch orders.$group web --subresource status --type json --patch [{"op":"add","path":"/status","value":{"phase":"Paid"}}]`)
	k.says("web scaled", "scale orders.$group web --replicas 5")
	k.says("phone scaled", "scale orders.$group phone --current-replicas 2 --replicas 3")
	r.awaitRows(stored, "web/ed/5/Paid", "phone/di/3")

	r.sql("UPDATE orders SET customer = 'flo' WHERE id = 'first'")
	watched.Await(t, "MODIFIED +first +flo")
	k.says(`"web" deleted.*"phone" deleted`, "delete orders.$group web phone")
	watched.Await(t, "(?s)DELETED +web +ed.*DELETED +phone +di")
	r.awaitRows(stored)
}

// Without a change to the APIService, kube-apiserver fetches discovery and the schemas only once a minute.
func TestKubectlFindsASecondResourceOfAGroup(t *testing.T) {
	r := newParallelFixture(t)
	r.serveOrders()
	k := r.kubectl()
	k.await("Order", "explain orders --api-version $group/v1")

	invoices := r.project("invoices", as("invoices")).await("Ready", "True")
	k.await("first +ada", "get invoices.$group")
	k.await("KIND: +Invoice.*Who pays", "explain invoices.spec --api-version $group/v1")

	invoices.edit(as("invoices"), "resource: {schema: {description: A bill.}}").await("Ready", "True")
	k.await(`A bill\.`, "explain invoices --api-version $group/v1")
	invoices.delete()
	k.await(`^orders.$group\n$`, "api-resources --api-group $group --output name")
}
