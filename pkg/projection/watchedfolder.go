package projection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// debounce is how long a folder must be unchanged before it is read, so that a file is not read while it is written.
const debounce = 100 * time.Millisecond

// watchedFolder must be closed.
type watchedFolder struct {
	root    string
	watcher *fsnotify.Watcher
}

// openFolder does not read the folder yet.
func openFolder(root string) (*watchedFolder, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", root, err)
	}
	return &watchedFolder{root, watcher}, nil
}

// Close stops watching.
func (f *watchedFolder) Close() error { return f.watcher.Close() }

// Files returns the files in order, and watches each folder before it reads it. It follows links, and skips names that begin with a dot, under
// which a mounted ConfigMap keeps a second copy of its files.
func (f *watchedFolder) Files() ([]string, error) { return f.walk(f.root, nil) }

func (f *watchedFolder) walk(dir string, above []fs.FileInfo) (files []string, err error) {
	self, err := os.Stat(dir)
	if err != nil || slices.ContainsFunc(above, func(parent fs.FileInfo) bool { return os.SameFile(parent, self) }) {
		return nil, err
	}
	if err := f.watcher.Add(dir); err != nil {
		return nil, fmt.Errorf("watching %s: %w", dir, err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."), errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case info.IsDir():
			below, err := f.walk(path, append(above, self))
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case info.Mode().IsRegular() && slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)):
			files = append(files, path)
		}
	}
	return files, nil
}

// Await returns shortly after a change in the folder, after timeout, or when ctx ends.
func (f *watchedFolder) Await(ctx context.Context, timeout time.Duration) {
	const longestBurst = 2 * time.Second
	deadline := time.After(timeout)
	var idle <-chan time.Time
	for {
		select {
		case <-f.watcher.Events:
		case <-f.watcher.Errors: // Events were lost, and reading the folder makes up for them.
		case <-idle:
			return
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
		if idle == nil {
			deadline = time.After(longestBurst)
		}
		idle = time.After(debounce)
	}
}
