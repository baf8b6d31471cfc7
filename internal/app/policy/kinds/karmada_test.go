package kinds_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/yaml"
)

func TestFirstChange(t *testing.T) {
	widget := func(metadata, rest string) *unstructured.Unstructured {
		documents, err := yaml.ParseManifests("test", strings.NewReader("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, "+metadata+"}\n"+rest))
		require.NoError(t, err)
		return documents[0].Object
	}
	const spec = "spec: {parts: [{size: 1}]}"
	before := widget("labels: {own: a, work.karmada.io/permanent-id: i}, annotations: {skein.dev/shape: s}", spec)
	for want, after := range map[string]*unstructured.Unstructured{
		"":                     widget("labels: {own: a, added: b}, resourceVersion: '2'", spec+"\nstatus: {ready: true}"),
		"metadata.labels[own]": widget("", spec),
		"spec.parts[0].size":   widget("labels: {own: a}", "spec: {parts: [{size: 2}]}"),
		"spec.parts[0].added":  widget("labels: {own: a}", "spec: {parts: [{size: 1, added: 1}]}"),
		"spec.parts":           widget("labels: {own: a}", "spec: {parts: []}"),
		"spec":                 widget("labels: {own: a}", ""),
	} {
		assert.Equal(t, want, kinds.FirstChange(before, after))
	}
}
