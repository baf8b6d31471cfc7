package fleettest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/skein/skein/internal/testenv"
)

// Backup is an etcd snapshot of one cluster. It can be restored any number of times, until the fleet stops.
type Backup struct {
	server *server
	file   string
}

// RestoreOptions configure [Cluster.Restore]. The zero value is an outage, after which resource versions have gone back.
type RestoreOptions struct {
	// BumpRevision passes --bump-revision and --mark-compacted to etcdutl, as Kubernetes' manual advises. New resource
	// versions are then higher than any before, and a watch cannot resume. Restored objects keep their old versions.
	BumpRevision bool
	// NoOutage acts as a load balancer that turns to a restored server. A second API server is made ready first. Then the
	// open connections are closed, and new ones reach it. Only a request that is under way at that moment fails.
	NoOutage bool
}

// Backup takes a snapshot of the cluster's etcd, for [Cluster.Restore].
func (c *Cluster) Backup(ctx context.Context) (*Backup, error) {
	backup := &Backup{server: c.server, file: filepath.Join(c.server.dir, uniqueName("backup"))}
	err := c.server.withBackend(ctx, func(b *backend) error {
		snapshot, err := b.etcd.snapshot(ctx)
		if err != nil {
			return fmt.Errorf("taking a snapshot of etcd: %w", err)
		}
		return os.WriteFile(backup.file, snapshot, 0o600)
	})
	if err != nil {
		return nil, c.named(err)
	}
	return backup, nil
}

// Restore takes the cluster back to a backup with "etcdutl snapshot restore", and returns when its API server is ready.
// Other clusters are not affected, but every fork of this one is. A restore that has begun is finished even if ctx ends.
//
// Addresses, certificates and the test's own client go on working. A token works if it was valid at the backup,
// so call [Cluster.Rotate] after a restore that undoes a rotation. With KUBEBUILDER_ASSETS, that folder must have etcdutl.
func (c *Cluster) Restore(ctx context.Context, backup *Backup, opts RestoreOptions) error {
	if backup == nil || backup.server != c.server {
		return c.named(errors.New("the backup is not one of this cluster"))
	}
	return c.named(c.server.withBackend(ctx, func(old *backend) error {
		ctx := context.WithoutCancel(ctx)
		store, err := c.server.restoreEtcd(ctx, backup.file, opts.BumpRevision)
		if err != nil {
			return err
		}
		if opts.NoOutage {
			err = c.server.failOver(ctx, old, store)
		} else if err = c.server.killBackend(old); err == nil {
			err = c.server.startBackend(ctx, old.address, store)
		}
		if c.server.backend.Load() == old {
			err = errors.Join(err, store.kill())
		}
		return err
	}))
}

// restoreEtcd starts an etcd for this cluster alone. The snapshot may have other clusters' keys too, which nothing reads.
func (s *server) restoreEtcd(ctx context.Context, snapshot string, bump bool) (*etcd, error) {
	dataDir := filepath.Join(s.dir, uniqueName("etcd"))
	args := []string{"snapshot", "restore", snapshot, "--data-dir=" + dataDir}
	if bump {
		// Each restore adds more than the last, so that versions also rise when one backup is restored twice.
		s.bump += 1_000_000_000
		args = append(args, fmt.Sprintf("--bump-revision=%d", s.bump), "--mark-compacted")
	}
	if output, err := exec.CommandContext(ctx, filepath.Join(s.servers.binaries, "etcdutl"), args...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("restoring a snapshot with etcdutl: %w\n%s", err, output)
	}
	return startEtcd(ctx, s.servers.binaries, dataDir)
}

// failOver starts a second API server and then kills the old one, which closes the connections to it.
func (s *server) failOver(ctx context.Context, old *backend, store *etcd) error {
	address, err := reserveAddress(ctx)
	if err != nil {
		return fmt.Errorf("finding a port for kube-apiserver: %w", err)
	}
	if err := s.startBackend(ctx, address, store); err != nil {
		return err
	}
	if err := s.killBackend(old); err != nil || s.forwarder != nil {
		return err
	}
	s.forwarder, err = testenv.StartProxyAt(ctx, s.address, s.backendAddress)
	return err
}
