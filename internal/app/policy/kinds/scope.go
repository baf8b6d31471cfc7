package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ClusterScoped gives the scope of Kubernetes' own kinds, for when there is no server to ask.
func ClusterScoped(gk schema.GroupKind) (clusterScoped, known bool) {
	group := builtIn[gk.Group]
	clusterScoped = slices.Contains(group.cluster, gk.Kind)
	return clusterScoped, clusterScoped || slices.Contains(group.namespaced, gk.Kind)
}

// BuiltIn returns Kubernetes' own kinds in an API group.
func BuiltIn(group string) []string {
	return slices.Concat(builtIn[group].cluster, builtIn[group].namespaced)
}

var builtIn = map[string]struct{ cluster, namespaced []string }{
	"": {
		cluster: []string{"ComponentStatus", "Namespace", "Node", "PersistentVolume"},
		namespaced: []string{
			"Binding", "ConfigMap", "Endpoints", "Event", "LimitRange", "PersistentVolumeClaim", "Pod", "PodTemplate",
			"ReplicationController", "ResourceQuota", "Secret", "Service", "ServiceAccount",
		},
	},
	"admissionregistration.k8s.io": {cluster: []string{
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	}},
	"apiextensions.k8s.io":   {cluster: []string{"CustomResourceDefinition"}},
	"apiregistration.k8s.io": {cluster: []string{"APIService"}},
	"apps":                   {namespaced: []string{"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"}},
	"authentication.k8s.io":  {cluster: []string{"SelfSubjectReview", "TokenReview"}},
	"authorization.k8s.io": {
		cluster:    []string{"SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"},
		namespaced: []string{"LocalSubjectAccessReview"},
	},
	"autoscaling": {namespaced: []string{"HorizontalPodAutoscaler"}},
	"batch":       {namespaced: []string{"CronJob", "Job"}},
	"certificates.k8s.io": {
		cluster:    []string{"CertificateSigningRequest", "ClusterTrustBundle"},
		namespaced: []string{"PodCertificateRequest"},
	},
	"coordination.k8s.io":          {namespaced: []string{"Lease", "LeaseCandidate"}},
	"discovery.k8s.io":             {namespaced: []string{"EndpointSlice"}},
	"events.k8s.io":                {namespaced: []string{"Event"}},
	"flowcontrol.apiserver.k8s.io": {cluster: []string{"FlowSchema", "PriorityLevelConfiguration"}},
	"internal.apiserver.k8s.io":    {cluster: []string{"StorageVersion"}},
	"networking.k8s.io": {
		cluster:    []string{"IPAddress", "IngressClass", "ServiceCIDR"},
		namespaced: []string{"Ingress", "NetworkPolicy"},
	},
	"node.k8s.io": {cluster: []string{"RuntimeClass"}},
	"policy":      {namespaced: []string{"PodDisruptionBudget"}},
	"rbac.authorization.k8s.io": {
		cluster:    []string{"ClusterRole", "ClusterRoleBinding"},
		namespaced: []string{"Role", "RoleBinding"},
	},
	"resource.k8s.io": {
		cluster:    []string{"DeviceClass", "DeviceTaintRule", "ResourceSlice"},
		namespaced: []string{"ResourceClaim", "ResourceClaimTemplate"},
	},
	"scheduling.k8s.io": {cluster: []string{"PriorityClass"}},
	"storage.k8s.io": {
		cluster:    []string{"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
		namespaced: []string{"CSIStorageCapacity"},
	},
	"storagemigration.k8s.io": {cluster: []string{"StorageVersionMigration"}},
}
