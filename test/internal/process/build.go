package process

import (
	"context"
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
)

// BuildFlags compile as the test itself was compiled, to share its build cache, and link with no debugging information.
func BuildFlags() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-ldflags=-w", "-race"}
	}
	return []string{"-ldflags=-w"}
}

// Build compiles packages from a folder, into a file or another folder.
func Build(ctx context.Context, dir, pkg, binary string) error {
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", binary}, BuildFlags(), []string{pkg})...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}
