package workload

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	benchv1 "github.com/skein/skein/test/bench/internal/api/v1"
)

// A type that dropped fields would look smaller than it is.
func TestTheCustomTypesHoldAllThatIsWritten(t *testing.T) {
	for kind, typed := range map[string]runtime.Object{benchv1.AppKind: &benchv1.App{}, benchv1.ProtoAppKind: &benchv1.ProtoApp{}} {
		obj, err := NewApp("shop", 7).as(benchv1.SchemeGroupVersion.WithKind(kind))
		require.NoError(t, err)
		written, err := json.Marshal(obj)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(written, typed))
		held, err := json.Marshal(typed.DeepCopyObject())
		require.NoError(t, err)
		require.JSONEq(t, string(written), string(held), kind)
	}
}
