package kinds

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDependencies(t *testing.T) {
	const (
		podSpec = `spec: {serviceAccountName: a}`
		claims  = `template: {spec: {volumes: [{persistentVolumeClaim: {claimName: a}}, {persistentVolumeClaim: {claimName: b}}, {secret: {secretName: a}}]}}`
	)
	cases := map[string]string{
		`Pod ` + podSpec:                  "ServiceAccount/a",
		`Pod spec: {serviceAccount: old}`: "ServiceAccount/old",
		`Pod spec: {serviceAccountName: default, serviceAccount: old}`:                                             "",
		`Pod spec: {imagePullSecrets: [{name: b}, {name: a}, {name: b}, {}]}`:                                      "Secret/a Secret/b",
		`Pod spec: {volumes: [{secret: {secretName: a}}, {configMap: {name: b, optional: true}}, {emptyDir: {}}]}`: "ConfigMap/b Secret/a",
		`Pod spec: {volumes: [{projected: {sources: [{secret: {name: a}}, {configMap: {name: a}}]}}]}`:             "ConfigMap/a Secret/a",
		`Pod spec: {volumes: [{projected: {sources: [{configMap: {name: kube-root-ca.crt}}]}}]}`:                   "",
		`Pod spec: {volumes: [{azureFile: {secretName: a}}, {csi: {nodePublishSecretRef: {name: b}}}]}`:            "Secret/a Secret/b",

		`Deployment spec: {` + claims + `}`:                                                 "PersistentVolumeClaim/a PersistentVolumeClaim/b Secret/a",
		`StatefulSet spec: {volumeClaimTemplates: [{metadata: {name: a}}], ` + claims + `}`: "PersistentVolumeClaim/b Secret/a",
		`CronJob spec: {jobTemplate: {spec: {template: {` + podSpec + `}}}}`:                "ServiceAccount/a",
		`Ingress spec: {tls: [{secretName: a}, {hosts: [b]}]}`:                              "Secret/a",
		`Widget spec: {template: {` + podSpec + `}}`:                                        "",
	}
	for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"} {
		cases[kind+` spec: {template: {`+podSpec+`}}`] = "ServiceAccount/a"
	}
	for _, driver := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
		cases[`Pod spec: {volumes: [{`+driver+`: {secretRef: {name: a}}}]}`] = "Secret/a"
	}
	for _, list := range []string{"containers", "initContainers", "ephemeralContainers"} {
		cases[`Pod spec: {`+list+`: [{envFrom: [{configMapRef: {name: a}}, {secretRef: {name: b}}],
			env: [{value: x}, {valueFrom: {configMapKeyRef: {name: c}}}, {valueFrom: {secretKeyRef: {name: d}}}]}]}`] = "ConfigMap/a ConfigMap/c Secret/b Secret/d"
	}
	for object, want := range cases {
		found, err := Dependencies(parse(t, object))
		require.NoError(t, err, object)
		var got []string
		for _, d := range found {
			got = append(got, d.Kind+"/"+d.Name)
		}
		assert.Equal(t, want, strings.Join(got, " "), object)
	}
}

func TestUnreadableDependency(t *testing.T) {
	_, err := Dependencies(parse(t, `Pod spec: {volumes: [{configMap: {name: 7}}]}`))
	require.EqualError(t, err, "spec.volumes[0].configMap.name: must be a string")
}
