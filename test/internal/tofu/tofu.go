// Package tofu sets OpenTofu up with a provider that is built from this checkout.
package tofu

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/skein/skein/test/internal/process"
)

// Provider is the name that a provider's program must have.
const Provider = "terraform-provider-skein"

// Program returns OpenTofu's path, and installs it the first time.
func Program(ctx context.Context) (string, error) {
	home, err := process.Install(ctx, "opentofu", "1.11")
	return filepath.Join(home, "bin", "tofu"), err
}

// Env makes OpenTofu load the provider from a folder, so it needs neither init nor a network.
func Env(dir string) ([]string, error) {
	settings := filepath.Join(dir, "tofurc")
	text := fmt.Sprintf("provider_installation {\n  dev_overrides { \"skein/skein\" = %q }\n}\n", dir)
	return []string{"TF_CLI_CONFIG_FILE=" + settings, "GORACE=atexit_sleep_ms=0 halt_on_error=1"}, os.WriteFile(settings, []byte(text), 0o600)
}
