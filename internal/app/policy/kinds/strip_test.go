package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// strips pairs templates with their copies. An empty copy is the template itself.
func strips() [][2]string {
	const (
		uids      = `controller-uid: u, batch.kubernetes.io/controller-uid: u`
		generated = uids + `, job-name: j, batch.kubernetes.io/job-name: j`
		manual    = `manualSelector: true, selector: {matchLabels: {` + uids + `}}, template: {metadata: {labels: {` + generated + `}}}`
		token     = `type: kubernetes.io/service-account-token, `
		bound     = `pv.kubernetes.io/bound-by-controller: "yes"`
	)
	return [][2]string{
		{`Widget status: {a: 1}, spec: {a: 1}, metadata: {name: a, namespace: b, uid: u, resourceVersion: "1", generation: 1, creationTimestamp: t, generateName: a,
			deletionTimestamp: t, deletionGracePeriodSeconds: 1, managedFields: [{}], selfLink: s, ownerReferences: [{}], finalizers: [f]}`,
			`Widget spec: {a: 1}, metadata: {name: a, namespace: b}`},
		{`Widget metadata: {labels: {a: b, c: null, propagationpolicy.karmada.io/permanent-id: i, clusterpropagationpolicy.karmada.io/permanent-id: i},
			annotations: {kubectl.kubernetes.io/last-applied-configuration: c, placement.skein.dev/a: b}}`,
			`Widget metadata: {labels: {a: b}}`},
		{`Deployment metadata: {annotations: {a: b, deployment.kubernetes.io/revision: "1", deployment.kubernetes.io/revision-history: "1"}},
			spec: {template: {metadata: {creationTimestamp: null, labels: {a: b}}}}`,
			`Deployment metadata: {annotations: {a: b}}, spec: {template: {metadata: {labels: {a: b}}}}`},
		{`DaemonSet metadata: {annotations: {deprecated.daemonset.template.generation: "1"}}`, `DaemonSet metadata: {}`},
		{`Service spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], healthCheckNodePort: 30001, ports: [{nodePort: 30002}]}`, `Service spec: {ports: [{nodePort: 30002}]}`},
		{`Service spec: {clusterIP: None, clusterIPs: [None]}`},
		{`Service spec: {clusterIPs: [None]}`},
		{`Job metadata: {labels: {` + generated + `}}, spec: {ttlSecondsAfterFinished: 1, selector: {matchLabels: {` + uids + `}}, template: {metadata: {labels: {` + generated + `}}}}`,
			`Job metadata: {}, spec: {template: {metadata: {}}}`},
		{`Job spec: {selector: {matchLabels: {a: b, ` + uids + `}}, template: {metadata: {labels: {a: b, ` + generated + `}}}}`,
			`Job spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}`},
		{`Job spec: {ttlSecondsAfterFinished: 1, ` + manual + `}`, `Job spec: {` + manual + `}`},
		{`ServiceAccount metadata: {name: a}, secrets: [{name: a-token-x}, {name: b-token-x}], imagePullSecrets: [{name: a-token-x}]`,
			`ServiceAccount metadata: {name: a}, secrets: [{name: b-token-x}], imagePullSecrets: [{name: a-token-x}]`},
		{`ServiceAccount metadata: {name: a}, secrets: [{name: a-token-x}]`, `ServiceAccount metadata: {name: a}`},
		{`Secret ` + token + `data: {token: dA==}, metadata: {labels: {kubernetes.io/legacy-token-last-used: d},
			annotations: {kubernetes.io/service-account.uid: u, kubernetes.io/service-account.name: a}}`,
			`Secret ` + token + `metadata: {annotations: {kubernetes.io/service-account.name: a}}`},
		{`Secret type: Opaque, data: {token: dA==}`},
		{`PersistentVolumeClaim metadata: {annotations: {volume.kubernetes.io/selected-node: a}}, spec: {volumeName: v}`, `PersistentVolumeClaim metadata: {}, spec: {volumeName: v}`},
		{`PersistentVolumeClaim metadata: {annotations: {` + bound + `, pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: v}`, `PersistentVolumeClaim metadata: {}, spec: {}`},
		{`PersistentVolume spec: {claimRef: {name: c, uid: u, resourceVersion: "1"}}`, `PersistentVolume spec: {claimRef: {name: c}}`},
		{`PersistentVolume metadata: {annotations: {` + bound + `}}, spec: {claimRef: {name: c}}`, `PersistentVolume metadata: {}, spec: {}`},
		{`Pod spec: {nodeName: a, priority: 0, preemptionPolicy: Never, overhead: {}, ephemeralContainers: [{}], volumes: [{name: a}, {name: kube-api-access-x}],
			containers: [{volumeMounts: [{name: a}, {name: kube-api-access-x}]}], initContainers: [{volumeMounts: [{name: kube-api-access-x}]}]}`,
			`Pod spec: {volumes: [{name: a}], containers: [{volumeMounts: [{name: a}]}], initContainers: [{}]}`},
		{`Namespace metadata: {labels: {kubernetes.io/metadata.name: a}}, spec: {finalizers: [kubernetes]}`, `Namespace metadata: {}`},
		{`ClusterRole aggregationRule: {}, rules: [{}]`, `ClusterRole aggregationRule: {}`},
		{`ClusterRole rules: [{}]`},
	}
}

func TestStrip(t *testing.T) {
	for _, c := range strips() {
		template, want := c[0], c[1]
		if want == "" {
			want = template
		}
		assert.Equal(t, parse(t, want), Strip(parse(t, template)), template)
	}
}
