package policy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/test/internal/accounts"
	"github.com/skein/skein/test/internal/hub"
)

// The account may not read Namespaces, ResourceQuotas or CRDs, nor make the probe.
func TestTheRightsThatTheManualOfV010ListsAreEnough(t *testing.T) {
	r := newRig(t)
	r.hub.apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: hub}", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $ns}
rules:
- {apiGroups: [""], resources: [namespaces], resourceNames: [`+servers.Namespace+`], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [multicluster.skein.dev, placement.skein.dev], resources: ["*"], verbs: ["*"]}
- {apiGroups: [policy.karmada.io], resources: ["*"], verbs: [list, watch]}
- {apiGroups: [policy.karmada.io], resources: ["*/status"], verbs: [patch]}
- {apiGroups: [batch, test.skein.dev], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [batch], resources: [jobs/status], verbs: [update]}`, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $ns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $ns}
subjects: [{kind: ServiceAccount, name: hub, namespace: $ns}]`)
	for _, p := range []place{r.hub, r.east} {
		p.apply(customKind("Memo", ""))
	}
	config, err := accounts.Config(t.Context(), r.hub.Client(), servers.Hub.ProxyConfig(), r.namespace, "hub")
	require.NoError(t, err)
	restricted, err := hub.WriteKubeconfig(t.TempDir(), config)
	require.NoError(t, err)
	admin := controller.Kubeconfig
	r.restart(os.Kill, func() { controller.Kubeconfig = restricted })
	defer r.restart(os.Kill, func() { controller.Kubeconfig = admin })

	r.hub.apply(propagation("p", only("$east"), "Job", "Memo"), job("a", ""), "apiVersion: test.skein.dev/v1\nkind: Memo\nmetadata: {name: a}",
		quota("overall: {pods: 9}, staticAssignments: [{clusterName: $east, hard: {pods: 9}}]"))
	r.awaitStates("a.job.batch", "east Placed Applied")
	r.awaitStates("a.memo.test.skein.dev", "east Placed Applied")
	r.awaitStates("q.resourcequota", "east Placed Applied")
	r.hub.await("PropagationPolicy/p", ".status.applied", "2")
	r.hub.delete("FederatedResourceQuota/q")
	r.east.await("ResourceQuota/q", uid, absent)
}
