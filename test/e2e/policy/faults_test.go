package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/pkg/fleettest"
)

// It is not parallel, since a restore affects every fork of the server.
func TestARestoredMemberIsWrittenAgain(t *testing.T) {
	for name, restore := range map[string]fleettest.RestoreOptions{"plain": {}, "bumped": {BumpRevision: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("edited", "1"), configMap("removed", "1"))
			r.east.await("ConfigMap/edited", value, "1")
			r.east.await("ConfigMap/removed", value, "1")
			backup, err := r.east.Backup(t.Context())
			require.NoError(t, err)
			r.hub.apply(configMap("edited", "2"), configMap("removed", "2"), configMap("new", "2"))
			for _, name := range []string{"edited", "removed", "new"} {
				r.east.await("ConfigMap/"+name, value, "2")
			}

			r.east.Cut()
			require.NoError(t, r.east.Restore(t.Context(), backup, restore))
			r.east.has("ConfigMap/edited", value, "1")
			r.hub.delete("ConfigMap/removed")
			r.east.Heal()
			r.east.await("ConfigMap/edited", value, "2")
			r.east.await("ConfigMap/new", value, "2")
			r.east.await("ConfigMap/removed", value, absent)
			r.awaitStates("edited.configmap", "east Placed Applied")
		})
	}
}

// replace is apply for a document that server-side apply refuses.
func (p place) replace(document string) {
	p.r.Helper()
	obj := p.r.read(document)[0]
	obj.SetNamespace(p.r.namespace)
	if p.field(p.r, obj.GetKind()+"/"+obj.GetName(), uid) == absent {
		require.NoError(p.r, p.Client().Create(p.r.Context(), obj))
	} else {
		require.NoError(p.r, p.Client().Update(p.r.Context(), obj))
	}
}

func TestRepeatedEnvNamesAndPortsArePlacedAsTheyAre(t *testing.T) {
	r := newParallelRig(t)
	const (
		repeats = `env: [{name: A, value: one}, {name: B, value: $(A)}, {name: A, value: two}], ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]`
		env     = ".spec.template.spec.containers[0].env[*].value"
	)
	r.hub.apply(propagation("p", only("$east"), "Deployment", "Job"))
	r.hub.replace(deployment("a", 1, repeats))
	r.hub.replace(strings.Replace(job("a", ""), "image: first", "image: first, "+repeats, 1))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.east.has("Deployment/a", env, "one $(A) two")
	r.east.has("Deployment/a", ".spec.template.spec.containers[0].ports[*].name", "http metrics")

	r.hub.replace(deployment("a", 1, strings.Replace(repeats, "two", "three", 1)))
	r.east.await("Deployment/a", env, "one $(A) three")
	r.hub.replace(deployment("a", 1, "env: [{name: A, value: alone}]"))
	r.east.await("Deployment/a", env, "alone")
	r.east.has("Deployment/a", ".spec.template.spec.containers[0].ports", "")

	// A Job's template is immutable, so an edit of its labels must leave that exactly as it is.
	r.east.await("Job/a", env, "one $(A) two")
	r.hub.patch("Job/a", `{"metadata":{"labels":{"edited":"yes"}}}`)
	r.east.await("Job/a", ".metadata.labels.edited", "yes")
}

func TestARenumberedPortIsRepaired(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east"), "Service"), "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{name: http, port: 80}]}")
	r.awaitStates("a.service", "east Placed Applied")
	r.east.patch("Service/a", `{"spec":{"ports":[{"name":"http","port":81}]}}`)
	r.east.await("Service/a", ".spec.ports[*].port", "80")
	r.awaitStates("a.service", "east Placed Applied")
}

// It is not parallel, since a restore affects every fork of the server.
func TestAPlacementOfARestoredHubIsWrittenAgain(t *testing.T) {
	r := newRig(t)

	r.east.apply(namespace("$ns"), configMap("a", "east's"))
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "east Placed Conflict")
	backup, err := r.hub.Backup(t.Context())
	require.NoError(t, err)
	r.east.delete("ConfigMap/a")
	r.awaitStates("a.configmap", "east Placed Applied")
	// The policy's status is written after the Placement, so the cache has seen that by now.
	r.hub.await("PropagationPolicy/p", condition("Satisfied", "status"), "True")

	require.NoError(t, r.hub.Restore(t.Context(), backup, fleettest.RestoreOptions{BumpRevision: true}))
	r.awaitStates("a.configmap", "east Placed Applied")
	r.hub.await("PropagationPolicy/p", condition("Satisfied", "status"), "True")
}
