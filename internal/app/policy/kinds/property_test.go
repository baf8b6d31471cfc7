package kinds

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/skein/skein/internal/kube/content"
)

// damaged returns a copy of value in which some parts are of another shape. Wholly random objects would miss the fields that are read.
func damaged(t *rapid.T, value any) any {
	if rapid.IntRange(0, 9).Draw(t, "damage") == 7 {
		return rapid.SampledFrom([]any{nil, "", "None", true, int64(-1), 1.5, []any{}, []any{nil, "a"}, content.Fields{}, content.Fields{"name": []any{}}}).Draw(t, "junk")
	}
	switch value := value.(type) {
	case content.Fields:
		return damagedFields(t, value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = damaged(t, item)
		}
		return items
	}
	return value
}

func damagedFields(t *rapid.T, whole content.Fields) content.Fields {
	result := content.Fields{}
	for _, key := range slices.Sorted(maps.Keys(whole)) {
		result[key] = damaged(t, whole[key])
	}
	return result
}

// forDamagedPairs checks a property on two objects of one kind, for each sample in the other tests' tables.
func forDamagedPairs(t *testing.T, property func(t *rapid.T, a, b *unstructured.Unstructured)) {
	var samples []*unstructured.Unstructured
	for _, c := range strips() {
		samples = append(samples, parse(t, c[0]))
	}
	all := aggregations()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		sample := parse(t, all[name].template)
		sample.Object["status"] = fields(t, all[name].want)
		sample.Object["spec"] = validSpec(t, sample.GetKind())
		samples = append(samples, sample)
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, sample := range samples {
			draw := func() *unstructured.Unstructured {
				obj := &unstructured.Unstructured{Object: damagedFields(t, sample.Object)}
				obj.SetGroupVersionKind(sample.GroupVersionKind())
				return obj.DeepCopy()
			}
			property(t, draw(), draw())
		}
	})
}

func TestStripIsPureAndIdempotent(t *testing.T) {
	forDamagedPairs(t, func(t *rapid.T, template, _ *unstructured.Unstructured) {
		before := template.DeepCopy()
		stripped := Strip(template)
		require.Equal(t, before, template)
		require.Equal(t, stripped, Strip(stripped))
	})
}

func TestAnyShapeIsReadWithoutPanicOrChange(t *testing.T) {
	forDamagedPairs(t, func(t *rapid.T, template, live *unstructured.Unstructured) {
		templateBefore, liveBefore := template.DeepCopy(), live.DeepCopy()
		if workload, err := WorkloadOf(template, ""); err == nil && workload != nil {
			require.GreaterOrEqual(t, workload.Replicas, int32(0))
		}
		if found, err := Dependencies(template); err != nil {
			require.Empty(t, found)
		}
		if status, err := Aggregate(template, []*unstructured.Unstructured{live, live}, true); err == nil {
			require.NotNil(t, status)
		}
		Completions(template)
		Derived(template)
		Healthy(live)

		desired := template.DeepCopy()
		SetReplicas(desired, "", 1)
		SetCompletions(desired, 1)
		Retain(desired, nil)
		Retain(desired, live)
		require.Equal(t, templateBefore, template)
		require.Equal(t, liveBefore, live)
	})
}
