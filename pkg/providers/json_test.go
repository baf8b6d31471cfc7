package providers

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// jsonEscapes has what JSON allows and YAML does not. Python writes the surrogate pair, and PHP the slash.
const (
	jsonEscapes   = `\ud83d\ude00 \/ \\ud83d \" ` + "\x7f"
	jsonUnescaped = "\U0001F600 / \\ud83d \" \x7f"
)

func TestAProviderFileMayHaveAnyJSONEscape(t *testing.T) {
	file, err := readProviderFile(write(t, filepath.Join(t.TempDir(), "providers.json"),
		"\t"+`{"providers": [{"name": "a", "execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "a", "installHint": "`+jsonEscapes+`"}}]}`))
	require.NoError(t, err)
	require.Equal(t, jsonUnescaped, file.Providers[0].Exec.InstallHint)
}

func TestAKubeconfigFileMayHaveAnyJSONEscape(t *testing.T) {
	for _, start := range []string{"", "\n  ", "\ufeff"} {
		f := &file{path: filepath.Join(t.TempDir(), "config")}
		require.NoError(t, f.parse(start+`{"clusters": [{"name": "a", "cluster": {"server": "https:\/\/a.invalid"}}],
			"contexts": [{"name": "a \ud83d\ude00", "context": {"cluster": "a"}}]}`), "after %q", start)
		require.Contains(t, f.config.Contexts, "a \U0001F600")
	}
}
