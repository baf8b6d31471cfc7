package yaml

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const stdinPath = "-"

// findFiles turns folders into their files, and drops the repeats.
func findFiles(paths []string, recursive bool) ([]string, error) {
	files := fileSet{bySize: map[int64][]fs.FileInfo{}}
	for _, path := range paths {
		if err := files.addPath(path, recursive); err != nil {
			return nil, err
		}
	}
	return files.names, nil
}

type fileSet struct {
	names []string
	// bySize spares comparing each file with all others.
	bySize map[int64][]fs.FileInfo
	bytes  int64
}

func (s *fileSet) addPath(path string, recursive bool) error {
	if path == stdinPath {
		if !slices.Contains(s.names, path) {
			s.names = append(s.names, path)
		}
		return nil
	}
	info, err := stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return s.addFile(path, info)
	}
	names, err := filesIn(path, recursive)
	switch {
	case err != nil:
		return err
	case len(names) == 0 && recursive:
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	case len(names) == 0:
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file, and subfolders are read only with --recursive", path)
	}
	for _, name := range names {
		if info, err = stat(name); err != nil {
			return err
		}
		if err := s.addFile(name, info); err != nil {
			return err
		}
	}
	return nil
}

func (s *fileSet) addFile(name string, info fs.FileInfo) error {
	if slices.ContainsFunc(s.bySize[info.Size()], func(known fs.FileInfo) bool { return os.SameFile(known, info) }) {
		return nil
	}
	if s.bytes += info.Size(); s.bytes > maxTotalBytes {
		return fmt.Errorf("%s: %w", name, errTooMuchInput())
	}
	s.bySize[info.Size()] = append(s.bySize[info.Size()], info)
	s.names = append(s.names, name)
	return nil
}

func stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, failure.Err)
	}
	return info, err
}

// filesIn does not follow links to folders, so it cannot loop.
func filesIn(folder string, recursive bool) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		switch {
		case entry.IsDir() && recursive:
			below, err := filesIn(name, recursive)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)):
			names = append(names, name)
		}
	}
	return names, nil
}
