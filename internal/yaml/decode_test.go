package yaml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func decodeText[T any](t *testing.T, fields string) (*T, error) {
	documents, err := readText(asYAML("a") + fields)
	require.NoError(t, err)
	return Decode[T](documents[0])
}

func TestDecode(t *testing.T) {
	pod, err := decodeText[corev1.Pod](t, "spec: {priority: 3, overhead: {cpu: 500m}}")
	require.NoError(t, err)
	assert.Equal(t, "a", pod.Name)
	assert.Equal(t, new(int32(3)), pod.Spec.Priority)
	assert.Equal(t, int64(500), pod.Spec.Overhead.Cpu().MilliValue())
}

func TestDecodeNamesTheField(t *testing.T) {
	for fields, want := range map[string]string{
		"spec: {containers: [{}, {imag: a}], nodename: a}": `unknown field "spec.containers[1].imag"; unknown field "spec.nodename"`,
		"spec: {containers: [{}, {args: [a, 1]}]}":         "spec.containers[1].args[1]: must be a string, but is a number",
		"spec: {containers: {name: a}}":                    "spec.containers: must be a list, but is an object",
		"spec: [a]":                                        "spec: must be an object, but is a list",
		"spec: {hostPID: 'true'}":                          "spec.hostPID: must be true or false, but is a string",
		"spec: {priority: 3000000000}":                     "spec.priority: must be a whole number of 32 bits, but is a number",
		"spec: {overhead: {cpu: 1, memory: 1GB}}":          "spec.overhead.memory: must be a quantity, such as 500m or 2Gi",
		"status: {startTime: today}":                       "status.startTime: must be a time, such as 2006-01-02T15:04:05Z",
	} {
		_, err := decodeText[corev1.Pod](t, fields)
		assert.EqualError(t, err, "stdin: document 1 (line 1): "+want)
	}
}

func TestDecodeQuotesNoValue(t *testing.T) {
	_, err := decodeText[corev1.Secret](t, "data: {password: hunter2}")
	assert.EqualError(t, err, "stdin: document 1 (line 1): data.password: must be base64")
}
