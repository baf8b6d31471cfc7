// Package kubefile reads and writes kubeconfig files.
package kubefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/kubeconfig"
)

// Read parses a file with kubeconfig.Parse.
func Read(path string) (*clientcmdapi.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, yaml.MaxKubeconfigBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(data) > yaml.MaxKubeconfigBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", yaml.MaxKubeconfigBytes>>20)
	}
	return kubeconfig.Parse(data)
}

// CheckAll applies the limits on YAML to files that client-go is about to merge. As there, a file may be missing.
func CheckAll(paths []string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = errors.Join(yaml.Check(file), file.Close())
		}
		if err != nil {
			return fmt.Errorf("kubeconfig %s: %w", path, err)
		}
	}
	return nil
}

// Write renames the file into place, so that a script that waits for it never reads half.
func Write(path, contextName string, config *rest.Config) error {
	file, err := kubeconfig.FromRESTConfig(contextName, config)
	if err != nil {
		return err
	}
	draft := path + ".partial"
	if err := clientcmd.WriteToFile(*file, draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Pipe returns a path from which a kubeconfig can be read once. It needs no writable folder, and puts no credential on disk.
func Pipe(contextName string, config *rest.Config) (path string, closePipe func() error, err error) {
	file, err := kubeconfig.FromRESTConfig(contextName, config)
	if err != nil {
		return "", nil, err
	}
	data, err := clientcmd.Write(*file)
	if err != nil {
		return "", nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", nil, err
	}
	// The data may be more than a pipe holds.
	var writing errgroup.Group
	writing.Go(func() error {
		_, err := writer.Write(data)
		return errors.Join(err, writer.Close())
	})
	return fmt.Sprintf("/dev/fd/%d", reader.Fd()), func() error { return errors.Join(reader.Close(), writing.Wait()) }, nil
}
