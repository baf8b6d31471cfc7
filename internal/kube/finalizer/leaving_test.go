package finalizer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"pgregory.net/rapid"
)

func TestLeavingFinalizersKeepTheirNames(t *testing.T) {
	require.Equal(t, "leaving.skein.dev/skein.services", Leaving("skein", "services"))
	require.Equal(t, "leaving.skein.dev/skein.mesh-routes-fa981391", Leaving("skein", "mesh/routes"))
}

func TestEveryLoopGetsAValidFinalizerOfItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		watcher, loop := rapid.String().Draw(t, "watcher"), strings.Repeat(rapid.String().Draw(t, "loop"), rapid.IntRange(1, 20).Draw(t, "times"))
		require.Empty(t, content.IsLabelKey(Leaving(watcher, loop)))
		require.NotEqual(t, Leaving(watcher, loop), Leaving(watcher, loop+"!"))
	})
}
