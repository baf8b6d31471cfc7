// Package testenv has what tests need to run real servers: it installs them, and has a proxy that breaks the network to them.
package testenv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	defaultKubernetes = "1.34"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// ServersDir returns a folder that holds etcd and kube-apiserver: KUBEBUILDER_ASSETS if that is set, or else
// one in the tool cache, which it fills the first time and says so on progress. SKEIN_KUBERNETES_VERSION chooses their minor version.
//
// conda-forge's etcd is too old for streaming lists, so a current one is built, with etcdutl. Without Go, as for
// someone who runs "skein dev up" from a release archive, the etcd that came with kube-apiserver is used.
func ServersDir(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if err := check(dir); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS is set, but %w; correct it, or unset it to have the servers installed", err)
		}
		return dir, nil
	}
	kubernetesVersion := cmp.Or(os.Getenv("SKEIN_KUBERNETES_VERSION"), defaultKubernetes)
	if !regexp.MustCompile(`^1\.\d+$`).MatchString(kubernetesVersion) {
		return "", fmt.Errorf("SKEIN_KUBERNETES_VERSION is %q, but must be a minor version such as %s", kubernetesVersion, defaultKubernetes)
	}
	fetch := func(ctx context.Context, home string) error { return fromSetupEnvtest(ctx, kubernetesVersion, home) }
	if _, err := exec.LookPath("micromamba"); err == nil {
		fetch = fromCondaForge("etcd", "kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion)
	}
	installed := func(home string) error { return check(filepath.Join(home, "bin")) }
	folder := "kubernetes-" + kubernetesVersion
	home, err := tool{"kube-apiserver " + kubernetesVersion, folder, fetch, installed}.ensure(ctx, progress)
	if _, noGo := exec.LookPath("go"); err == nil && noGo == nil {
		home, err = tool{"etcd " + etcdVersion + " from source", folder + "-etcd-" + etcdVersion, withEtcd(folder), installed}.ensure(ctx, progress)
	}
	if err != nil {
		return "", fmt.Errorf("installing etcd and kube-apiserver (or set KUBEBUILDER_ASSETS to a folder that has them): %w", err)
	}
	return filepath.Join(home, "bin"), nil
}

// Conda returns the prefix of one version of a package from conda-forge, which it installs with micromamba the first time.
func Conda(ctx context.Context, progress io.Writer, name, version string) (string, error) {
	installed := func(home string) error {
		_, err := os.Stat(filepath.Join(home, "conda-meta"))
		return err
	}
	home, err := tool{name + " " + version, name + "-" + version, fromCondaForge(name + "=" + version), installed}.ensure(ctx, progress)
	if err != nil {
		return "", fmt.Errorf("installing %s, which needs micromamba on the PATH: %w", name, err)
	}
	return home, nil
}

// tool is a folder in the tool cache.
type tool struct {
	name, folder string
	fetch        func(ctx context.Context, home string) error
	check        func(home string) error
}

func (t tool) ensure(ctx context.Context, progress io.Writer) (home string, err error) {
	cache, err := toolCache()
	if home = filepath.Join(cache, t.folder); err != nil || t.check(home) == nil {
		return home, err
	}
	lock, err := lockFolder(ctx, cache)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if t.check(home) == nil {
		return home, nil // Another process installed it meanwhile.
	}
	if _, err := fmt.Fprintf(progress, "Installing %s in %s\n", t.name, home); err != nil {
		return "", err
	}
	return home, t.install(ctx, home)
}

// lockFolder makes a folder and waits for its lock, since the tests of several packages start at once.
func lockFolder(ctx context.Context, dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) { return tryLock(folder) })
	if err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", dir, err), folder.Close())
	}
	return folder, nil
}

func toolCache() (string, error) {
	if dir := os.Getenv("SKEIN_TOOL_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding the tool cache (or set SKEIN_TOOL_CACHE): %w", err)
	}
	return filepath.Join(dir, "skein"), nil
}

func check(dir string) error {
	for _, program := range []string{"etcd", "kube-apiserver"} {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return fmt.Errorf("%s is missing: %w", program, err)
		}
	}
	return nil
}

// install fills a scratch folder and renames it, so that an interrupted installation is never taken for a whole one.
func (t tool) install(ctx context.Context, home string) (err error) {
	scratch, err := os.MkdirTemp(filepath.Dir(home), "installing-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	staged := filepath.Join(scratch, "home")
	if err := t.fetch(ctx, staged); err != nil {
		return err
	}
	if err := os.Rename(staged, home); err != nil && t.check(home) != nil {
		return fmt.Errorf("%w; delete %s and try again", err, home)
	}
	return t.check(home)
}

func fromCondaForge(packages ...string) func(ctx context.Context, home string) error {
	return func(ctx context.Context, home string) error {
		_, err := run(ctx, nil, "micromamba", append([]string{"create", "--yes", "--quiet", "--prefix", home, "--override-channels", "--channel", "conda-forge"}, packages...)...)
		return err
	}
}

func fromSetupEnvtest(ctx context.Context, kubernetesVersion, home string) error {
	command := []string{"go", "run", setupEnvtest}
	if _, err := exec.LookPath("setup-envtest"); err == nil {
		command = []string{"setup-envtest"}
	}
	command = append(command, "use", kubernetesVersion+".x", "--bin-dir", filepath.Dir(home), "--print", "path")
	dir, err := run(ctx, nil, command[0], command[1:]...)
	if err != nil {
		return err
	}
	// setup-envtest leaves the folder read-only, and such a folder cannot be moved.
	if err := errors.Join(os.Chmod(dir, 0o750), os.Mkdir(home, 0o750)); err != nil { //nolint:gosec // A folder needs its search bit.
		return err
	}
	return os.Rename(dir, filepath.Join(home, "bin"))
}

func run(ctx context.Context, env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(stdout)), nil
}
