package status

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/skein/skein/internal/kube/content"
)

func TestWriteKeepsWhatBaseLacksAndLosesNoUpdate(t *testing.T) {
	for name, writer := range map[string]func(client.Client) Writer{
		"update": func(c client.Client) Writer { return ByUpdate(c) },
		"patch":  func(c client.Client) Writer { return ByPatch(c) },
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Status: corev1.PodStatus{Message: "unseen"}}
			byName := func(obj client.Object) []string { return []string{obj.GetName()} }
			c := fake.NewClientBuilder().WithObjects(pod).WithIndex(pod, "metadata.name", byName).Build()
			require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
			base := pod.DeepCopy()
			base.Status.Message = ""
			write := func(phase corev1.PodPhase) (*unstructured.Unstructured, error) {
				wanted := base.DeepCopy()
				wanted.Status.Phase = phase
				return writer(c).Write(t.Context(), base, wanted)
			}

			written, err := write("")
			require.NoError(t, err)
			assert.Nil(t, written)
			written, err = write(corev1.PodRunning)
			require.NoError(t, err)
			assert.Equal(t, content.Fields{"phase": "Running", "message": "unseen"}, written.Object["status"])
			_, err = write(corev1.PodFailed)
			assert.True(t, apierrors.IsConflict(err), err)
		})
	}
}

func TestSetKeepsWhatTheTypeLacks(t *testing.T) {
	obj := &unstructured.Unstructured{Object: content.Fields{"status": content.Fields{"phase": "Pending", "reason": "old", "newer": true}}}
	next, err := Set(obj, &corev1.PodStatus{Phase: corev1.PodRunning})
	require.NoError(t, err)
	assert.Equal(t, content.Fields{"phase": "Running", "newer": true}, next.Object["status"])
}
