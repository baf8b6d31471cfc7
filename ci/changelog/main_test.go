package main

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestValidate(t *testing.T) {
	const good = "changelog:\n- {type: FIX, description: Mend it., issueLink: https://example.invalid/1}\n"
	for name, c := range map[string]struct {
		path, content string
		entries       int
	}{
		"good":           {"changelog/v0.1.0/a.yaml", good, 1},
		"no version":     {"changelog/next/a.yaml", good, 0},
		"unknown type":   {"changelog/v0.1.0/a.yaml", "changelog:\n- {type: MEND, description: Mend it., issueLink: x}\n", 0},
		"no issue link":  {"changelog/v0.1.0/a.yaml", "changelog:\n- {type: FIX, description: Mend it.}\n", 0},
		"only a summary": {"changelog/v0.1.0/summary.md", "Nothing.", 0},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			if err := os.CopyFS(root, fstest.MapFS{c.path: {Data: []byte(c.content)}}); err != nil {
				t.Fatal(err)
			}
			entries, err := validate(t.Context(), root)
			if entries != c.entries || (err == nil) != (c.entries > 0) {
				t.Errorf("got %d entries and error %v, want %d", entries, err, c.entries)
			}
		})
	}
}
