package cli_test

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/cli"
)

func TestVersionNeedsNoCluster(t *testing.T) {
	t.Parallel()
	output := func(args ...string) string {
		p := startSkein(t, nil, args...)
		require.Zero(t, p.Wait())
		return p.Stdout.String()
	}
	assert.Equal(t, "skein "+cli.Version()+"\n", output("version"))
	assert.Equal(t, "skein "+cli.Version()+"\n", output("--version"))

	var fields map[string]string
	require.NoError(t, json.Unmarshal([]byte(output("version", "-o", "json")), &fields))
	assert.Equal(t, map[string]string{"version": cli.Version(), "goVersion": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}, fields)
}
