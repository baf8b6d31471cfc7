package databases

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// relocatePostgres has a copy of PostgreSQL find its files in dir. This build looks for them only where it was
// first unpacked, a path that is written into its programs, with room to spare.
func relocatePostgres(ctx context.Context, dir string) error {
	share, err := exec.CommandContext(ctx, filepath.Join(dir, "bin", "pg_config"), "--sharedir").Output()
	if err != nil {
		return fmt.Errorf("running pg_config: %w", err)
	}
	unpacked := filepath.Dir(strings.TrimSpace(string(share)))
	for _, program := range []string{"initdb", "postgres"} {
		file := filepath.Join(dir, "bin", program)
		code, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for _, folder := range []string{"/lib", "/share", "/share/zoneinfo"} {
			width := max(len(unpacked), len(dir)) + len(folder) + 1
			code = bytes.ReplaceAll(code, padded(unpacked+folder, width), padded(dir+folder, width))
		}
		if err := os.WriteFile(file, code, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func padded(text string, width int) []byte {
	return append([]byte(text), make([]byte, width-len(text))...)
}
