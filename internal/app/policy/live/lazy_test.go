package live

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyAPolicyThatDecodesIsWaitedFor(t *testing.T) {
	for priority, want := range map[int64]bool{1: true, 1 << 40: false} {
		stored := flow[unstructured.Unstructured](t, `apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, spec: {priority: %d}`, priority)
		assert.Equal(t, want, decodes(stored), priority)
	}
}
