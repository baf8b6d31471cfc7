package testenv

import (
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// etcdVersion names the build in the tool cache. It must change whenever etcdModule does.
const etcdVersion = "3.7.0"

// etcdModule is a Go module of its own, which keeps etcd's server out of skein's go.mod. Its files end in .txt
// because a folder with a go.mod cannot be embedded. It uses skein's versions of the dependencies that they share,
// so that those are downloaded and compiled once.
//
//go:embed etcd/*.txt
var etcdModule embed.FS

// withEtcd fills a bin folder with a new build of etcd and with links to the Kubernetes programs in another folder of the cache.
func withEtcd(kubernetes string) func(ctx context.Context, home string) error {
	return func(ctx context.Context, home string) error {
		bin := filepath.Join(home, "bin")
		if err := buildEtcd(ctx, filepath.Join(home, "src"), filepath.Join(bin, "etcd")); err != nil {
			return err
		}
		err := os.Symlink("etcd", filepath.Join(bin, "etcdutl"))
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kubectl"} {
			// The links are relative, so that the cache can be moved.
			err = errors.Join(err, os.Symlink(filepath.Join("..", "..", kubernetes, "bin", program), filepath.Join(bin, program)))
		}
		return err
	}
}

func buildEtcd(ctx context.Context, source, program string) error {
	if err := os.MkdirAll(source, 0o750); err != nil {
		return err
	}
	for _, name := range []string{"go.mod", "go.sum", "main.go"} {
		text, err := etcdModule.ReadFile("etcd/" + name + ".txt")
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(source, name), text, 0o600); err != nil {
			return err
		}
	}
	// The caller's flags, workspace and target are for another module. An empty GOFLAGS would bring back those of "go env -w".
	env := []string{"GOFLAGS=-buildvcs=false", "GOWORK=off", "GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH}
	// Only etcd's own packages go without debug data: the others may be in the build cache already.
	_, err := run(ctx, env, "go", "build", "-C", source, "-gcflags=go.etcd.io/...=-dwarf=false", "-ldflags=-s -w", "-o", program)
	return err
}
