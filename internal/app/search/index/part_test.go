package index

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestAPartHasEveryStringValueAndNoKey(t *testing.T) {
	args := []string{`plain`, `"quoted": x`, `ends in \`, `\"`, ":", "", "<é>\n\u2028"}
	typed := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Args: args}}, NodeSelector: map[string]string{`a"key\`: "value"}}}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	require.NoError(t, err)

	one, err := newPart(typed, "spec", "Spec")
	require.NoError(t, err)
	other, err := newPart(&unstructured.Unstructured{Object: fields}, "spec", "Spec")
	require.NoError(t, err)
	assert.JSONEq(t, one.encoded, other.encoded)
	assert.ElementsMatch(t, append(args, "main", "value"), one.strings)
	assert.ElementsMatch(t, one.strings, other.strings)

	absent, err := newPart(&corev1.ConfigMap{}, "spec", "Spec")
	require.NoError(t, err)
	assert.Equal(t, part{encoded: "null"}, absent)
}
