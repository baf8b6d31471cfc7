package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDerived(t *testing.T) {
	owned := func(kind, owner string) string {
		return kind + ` metadata: {ownerReferences: [{controller: true, apiVersion: ` + apiVersionOf(owner) + `, kind: ` + owner + `}]}`
	}
	for object, want := range map[string]bool{
		`ConfigMap metadata: {name: kube-root-ca.crt}`:                                                 true,
		`Secret metadata: {name: kube-root-ca.crt}`:                                                    false,
		`Service metadata: {namespace: default, name: kubernetes}`:                                     true,
		`EndpointSlice metadata: {namespace: default, name: kubernetes}`:                               true,
		`Service metadata: {namespace: shop, name: kubernetes}`:                                        false,
		`Endpoints metadata: {name: web}`:                                                              false,
		`Endpoints metadata: {labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}`:      true,
		`Pod metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job}]}`:                         false,
		`Pod metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Job, controller: true}]}`: false,

		owned("ReplicaSet", "Deployment"):     true,
		owned("Pod", "ReplicaSet"):            true,
		owned("Pod", "ReplicationController"): true,
		owned("Pod", "StatefulSet"):           true,
		owned("Pod", "DaemonSet"):             true,
		owned("Pod", "Job"):                   true,
		owned("Pod", "Node"):                  true,
		owned("Job", "CronJob"):               true,
		owned("EndpointSlice", "Service"):     true,
		owned("EndpointSlice", "Endpoints"):   true,
		owned("PersistentVolumeClaim", "Pod"): true,
		owned("Deployment", "Widget"):         false,
	} {
		assert.Equal(t, want, Derived(parse(t, object)), object)
	}
}
