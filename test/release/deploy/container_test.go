package deploy_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/test/internal/process"
)

var imageArchive = flag.String("image", "", "run the Pods from this archive of make image, in bubblewrap; set CGO_ENABLED=0, so that the tests build a static plugin")

func inImage() bool { return *imageArchive != "" }

// imageConfig is what a container runtime reads from an image.
type imageConfig struct {
	Entrypoint, Env []string
	User            string
}

// unpackImage does not use the library that wrote the archive.
func unpackImage(t *testing.T, root string) imageConfig {
	t.Helper()
	var manifests []struct {
		Config string
		Layers []string
	}
	readFromImage(t, "manifest.json", func(r io.Reader) { require.NoError(t, json.NewDecoder(r).Decode(&manifests)) })
	require.Len(t, manifests, 1)
	for _, layer := range manifests[0].Layers {
		readFromImage(t, layer, func(r io.Reader) { unpackLayer(t, r, root) })
	}
	var file struct{ Config imageConfig }
	readFromImage(t, manifests[0].Config, func(r io.Reader) { require.NoError(t, json.NewDecoder(r).Decode(&file)) })
	return file.Config
}

func readFromImage(t *testing.T, name string, read func(io.Reader)) {
	archive, err := os.Open(*imageArchive)
	require.NoError(t, err)
	defer func() { require.NoError(t, archive.Close()) }()
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		require.NoError(t, err, "looking for %s", name)
		if header.Name == name {
			read(entries)
			return
		}
	}
}

func unpackLayer(t *testing.T, layer io.Reader, root string) {
	uncompressed, err := gzip.NewReader(layer)
	require.NoError(t, err)
	for entries := tar.NewReader(uncompressed); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		require.True(t, filepath.IsLocal(header.Name), header.Name)
		require.Zero(t, header.Uid+header.Gid, "root must own %s", header.Name)
		// In the user namespace, the container's user owns what is unpacked. So the owner gets only what the image gives to others.
		path, mode := filepath.Join(root, header.Name), os.FileMode(header.Mode&0o7)<<6
		if header.Typeflag == tar.TypeDir {
			require.NoError(t, errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, mode|0o200)))
			continue
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, mode)
		require.NoError(t, err)
		_, err = io.Copy(file, entries)
		require.NoError(t, errors.Join(err, file.Close()))
	}
}

// prepareContainer fills the pod's root with the image and with what a kubelet adds, and returns the arguments of bubblewrap.
// The container shares this machine's network, where the API servers are.
func (p *pod) prepareContainer() []string {
	image := unpackImage(p.t, p.root)
	require.Regexp(p.t, `^[1-9]\d*:[1-9]\d*$`, image.User, "runAsNonRoot needs a number other than 0")
	user, group, _ := strings.Cut(image.User, ":")
	require.True(p.t, *p.container.SecurityContext.ReadOnlyRootFilesystem)

	p.writeFiles("/proc", nil)
	p.writeFiles("/dev", nil)
	p.writeFiles("/etc", map[string][]byte{"hosts": []byte(podIP + " localhost\n")})
	p.writeFiles("/var/run/secrets/kubernetes.io/serviceaccount", map[string][]byte{
		"token": []byte(p.account.BearerToken), "ca.crt": p.account.CAData, "namespace": []byte(p.template.Namespace),
	})
	args := []string{
		"--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL", "--unshare-pid", "--as-pid-1", "--die-with-parent",
		"--ro-bind", p.root, "/", "--proc", "/proc", "--dev", "/dev", "--chdir", "/", "--clearenv",
	}
	for _, mount := range p.container.VolumeMounts {
		if !mount.ReadOnly {
			args = append(args, "--bind", filepath.Join(p.root, mount.MountPath), mount.MountPath)
		}
	}
	for _, dir := range p.hostPaths {
		p.writeFiles(dir, nil)
		args = append(args, "--bind", dir, dir)
	}

	server, err := url.Parse(p.account.Host)
	require.NoError(p.t, err)
	host, port, err := net.SplitHostPort(server.Host)
	require.NoError(p.t, err)
	for _, variable := range slices.Concat(image.Env, []string{"HOME=/", "KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}, p.env) {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	return slices.Concat(args, []string{"--"}, image.Entrypoint)
}

// startContainer returns a function that sends SIGTERM to the container's process. bubblewrap does not pass signals on.
func (p *pod) startContainer(args []string) (terminate func()) {
	prefix, err := process.Install(p.t.Context(), "bubblewrap", "0.11")
	require.NoError(p.t, err)
	infoFile := filepath.Join(p.t.TempDir(), "info.json")
	command := []string{"-c", `exec "$@" 3>"$0"`, infoFile, filepath.Join(prefix, "bin", "bwrap"), "--info-fd", "3"}
	p.Process = process.Start(p.t, nil, "sh", append(command, args...)...)
	return func() {
		var info struct {
			PID int `json:"child-pid"`
		}
		require.NoError(p.t, json.Unmarshal(readFile(p.t, infoFile), &info))
		require.Positive(p.t, info.PID)
		require.NoError(p.t, syscall.Kill(info.PID, syscall.SIGTERM))
		require.Zero(p.t, p.Wait())
	}
}
