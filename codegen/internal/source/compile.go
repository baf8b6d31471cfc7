package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Compile builds packages as if the files of overlay were on disk, and those whose content is nil were not.
func (t Toolchain) Compile(ctx context.Context, importPaths []string, overlay map[string][]byte) (err error) {
	scratch, err := os.MkdirTemp("", "skein-gen-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	replace, restore := map[string]string{}, []string{}
	for path, content := range overlay {
		if replace[path] = ""; content != nil {
			replace[path] = filepath.Join(scratch, strconv.Itoa(len(replace))+".go")
			restore = append(restore, replace[path], path)
			if err := os.WriteFile(replace[path], content, 0o600); err != nil {
				return err
			}
		}
	}
	listing, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, "overlay.json"), listing, 0o600); err != nil {
		return err
	}

	// Unlike go build, this leaves nothing behind for a main package.
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"list", "-export", "-overlay", filepath.Join(scratch, "overlay.json")}, t.Flags, []string{"--"}, importPaths)...)
	cmd.Dir = t.Dir
	_, err = cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		return compileError(strings.NewReplacer(restore...).Replace(string(failed.Stderr)), importPaths)
	}
	return err
}

// compileError keeps the first problem of the compiler's output.
func compileError(output string, importPaths []string) error {
	culprit := strings.Join(importPaths, " or ")
	var problem []string
	for line := range strings.Lines(output) {
		switch name, isHeading := strings.CutPrefix(line, "# "); {
		case len(problem) > 0 && !strings.HasPrefix(line, "\t"):
			return fmt.Errorf("package %s does not compile: %s", culprit, strings.Join(problem, " "))
		case isHeading:
			culprit = strings.TrimSpace(name)
		case !strings.HasPrefix(line, "go: downloading "):
			problem = append(problem, strings.TrimSpace(line))
		}
	}
	return fmt.Errorf("package %s does not compile: %s", culprit, strings.Join(problem, " "))
}
