package object

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
)

// addPods seeds a target with encoded Pods. The readers see only what a codec has encoded, so a target decodes its input first.
func addPods(f *testing.F, texts ...string) {
	full := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"zone": "a"}, Containers: []corev1.Container{{Image: "NginX:1"}}}}
	full.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")}
	full.Namespace, full.Name, full.Generation, full.Annotations = "store", "web", 3, map[string]string{"app": "other"}
	full.Labels = map[string]string{"app": "Shop", "empty": "", "": "no key", "city": "\u0130zmir", "unit": "3\u212a", "long": strings.Repeat("é", 100)}
	for _, pod := range []*corev1.Pod{{}, full} {
		encoded, err := pod.Marshal()
		require.NoError(f, err)
		for _, text := range texts {
			f.Add(encoded, text)
		}
	}
}

func storePod(t *testing.T, encoded []byte) (*Stored, *corev1.Pod) {
	pod := &corev1.Pod{}
	if pod.Unmarshal(encoded) != nil {
		t.Skip("not a Pod")
	}
	stored := NewCodec(pod, corev1.SchemeGroupVersion.WithKind("Pod")).Store(pod.DeepCopy())
	require.Nil(t, stored.whole)
	return stored, pod
}

func FuzzLabelsInPlace(f *testing.F) {
	addPods(f, "app", "empty", "zone", "")
	f.Fuzz(func(t *testing.T, encoded []byte, key string) {
		stored, pod := storePod(t, encoded)
		require.True(t, maps.Equal(pod.Labels, maps.Collect(stored.AllLabels())))
		for _, key := range slices.AppendSeq([]string{key}, maps.Keys(pod.Labels)) {
			require.Equal(t, labels.Set(pod.Labels).Has(key), stored.Labels().Has(key))
			require.Equal(t, pod.Labels[key], stored.Labels().Get(key))
		}
	})
}

func FuzzMayContain(f *testing.F) {
	addPods(f, "nginx", "SHOP", "É", "izmir", "3k", "absent", "")
	f.Fuzz(func(t *testing.T, encoded []byte, text string) {
		stored, pod := storePod(t, encoded)
		all := []string{pod.Name, pod.Namespace}
		for key, value := range pod.Labels {
			all = append(all, key, value)
		}
		for _, container := range pod.Spec.Containers {
			all = append(all, container.Image)
			for _, limit := range container.Resources.Limits {
				all = append(all, limit.String())
			}
		}
		for _, each := range all {
			require.True(t, stored.MayContain(each), each)
			if strings.Contains(strings.ToLower(each), strings.ToLower(text)) {
				require.True(t, stored.MayContain(text), each)
			}
		}
	})
}
