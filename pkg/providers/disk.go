package providers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/internal/yaml"
)

// content is the result of reading a file.
type content struct {
	text string
	// failure is why there is no text.
	failure string
	missing bool
}

// disk reads files once in each scan. It passes a change on when two scans in a row agree, since a writer may be halfway.
//
// Files are polled, and compared by content. Notifications miss a link's target, a network file system and a new mount, and a time stamp can stay the same.
type disk struct {
	scan  int
	files map[string]*diskFile
}

type diskFile struct {
	settled, latest content
	scan            int
}

// read returns the file's settled content. A file that the last scan did not read has the content that it has now.
func (d *disk) read(path string) content {
	f := d.files[path]
	switch {
	case f == nil:
		now := readFile(path)
		f = &diskFile{settled: now, latest: now}
		d.files[path] = f
	case f.scan == d.scan:
	default:
		if now := readFile(path); now == f.latest {
			f.settled = f.latest
		} else {
			f.latest = now
		}
	}
	f.scan = d.scan
	return f.settled
}

// settled is for a file that this scan has read.
func (d *disk) settled(path string) bool { return d.files[path].settled == d.files[path].latest }

// endScan forgets the files that were not read, and reports whether one of the others has a change that has not settled.
func (d *disk) endScan() (changing bool) {
	maps.DeleteFunc(d.files, func(_ string, f *diskFile) bool { return f.scan != d.scan })
	d.scan++
	for path := range d.files {
		changing = changing || !d.settled(path)
	}
	return changing
}

func readFile(path string) content {
	// Opening a pipe would block.
	info, err := os.Stat(path)
	var data []byte
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case info.Size() > yaml.MaxKubeconfigBytes:
		err = fmt.Errorf("it is larger than the limit of %d MiB", yaml.MaxKubeconfigBytes>>20)
	default:
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return content{failure: withoutPath(err).Error(), missing: errors.Is(err, fs.ErrNotExist)}
	}
	return content{text: string(data)}
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// root is a path that the user named: a file or a folder.
type root struct {
	path string
	// files stay as they were while err is set.
	files []string
	err   error
	// wasFolder tells a folder that has gone from a file that has.
	wasFolder bool
	// folder is the one that last had entries, unless the path has failed since.
	folder fs.FileInfo
}

func (r *root) list() {
	info, err := os.Stat(r.path)
	if err == nil {
		r.wasFolder = info.IsDir()
	}
	if !r.wasFolder {
		r.files, r.err, r.folder = []string{r.path}, nil, nil
		return
	}
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(r.path)
	}
	switch {
	case err != nil:
		r.err, r.folder = errorf(ReasonUnreadable, "cannot read the folder %s: %v", r.path, withoutPath(err)), nil
	case len(entries) == 0 && !os.SameFile(info, r.folder):
		// An unmounted volume leaves another folder behind. One whose last file was deleted is still the same.
		r.err = errorf(ReasonUnreadable, "the folder %s is empty, as if its volume were not mounted; if it is meant to have no kubeconfig, put a hidden file into it", r.path)
	default:
		r.files, r.err, r.folder = nil, nil, info
		for _, entry := range entries {
			if path := filepath.Join(r.path, entry.Name()); !skipped(entry.Name()) && !isFolder(path, entry) {
				r.files = append(r.files, path)
			}
		}
	}
}

// isFolder follows a link. One that leads nowhere counts as a file, which then cannot be read.
func isFolder(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// skipped is true of hidden files, such as a mounted Secret's ..data, and of backups, drafts, locks and credentials.
func skipped(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~") || slices.Contains([]string{
		".bak", ".backup", ".old", ".orig", ".save", ".swp", ".tmp", ".partial", ".lock", ".crt", ".key", ".pem", ".token",
	}, strings.ToLower(filepath.Ext(name)))
}
