package project_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkHelp(b *testing.B) {
	skein := build(b, root, "./cmd/skein")
	for b.Loop() {
		require.NoError(b, exec.CommandContext(b.Context(), skein, "--help").Run())
	}
}
