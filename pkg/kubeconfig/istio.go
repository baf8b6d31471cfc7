package kubeconfig

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// istioctl create-remote-secret --type=config uses these fixed names, and has the cluster's only in the annotation.
const (
	istioConfigSecret   = "istio-kubeconfig"
	istioConfigKey      = "config"
	istioNameAnnotation = "networking.istio.io/cluster"
)

func istioEntries(secret *corev1.Secret) (entries []entry) {
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		name, annotated := key, secret.Annotations[istioNameAnnotation]
		if key == istioConfigKey && (secret.Name == istioConfigSecret || annotated != "" && len(secret.Data) == 1) {
			name = annotated
		}
		entries = append(entries, entry{name: DeriveName(name), key: key})
	}
	return entries
}
