package catalog

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// minSecret is the length from which a Secret's value found in an annotation counts as a leak rather than a coincidence.
const minSecret = 8

// Redact removes a Secret's values, and the annotations that may repeat them. It leaves other objects alone.
func Redact(obj client.Object) {
	secret, ok := obj.(*corev1.Secret)
	if !ok {
		return
	}
	var values []string
	for _, value := range secret.Data {
		if text := strings.TrimSpace(string(value)); len(text) >= minSecret {
			values = append(values, text, base64.StdEncoding.EncodeToString(value))
		}
	}
	maps.DeleteFunc(secret.Annotations, func(key, text string) bool {
		return copiesObject(key, text) || slices.ContainsFunc(values, func(value string) bool {
			return strings.Contains(text, value) || len(text) >= minSecret && strings.Contains(value, text)
		})
	})
	secret.Data, secret.StringData = nil, nil
}

// copiesObject recognises annotations in which tools keep their last write. Those may hold earlier values, or be compressed.
func copiesObject(key, text string) bool {
	return strings.Contains(key, "applied") || strings.Contains(text, `"data"`) || strings.Contains(text, `"stringData"`)
}
