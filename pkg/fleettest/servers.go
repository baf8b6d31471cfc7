package fleettest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
)

// servers are a fleet's API servers. They share one etcd, each under its own prefix, until one is restored.
type servers struct {
	binaries string
	opts     Options
	scratch  *scratch
	etcd     *etcd
	stop     func() error

	mu      sync.Mutex
	running []*server
}

func startServers(ctx context.Context, binaries string, opts Options) (*servers, error) {
	folder, err := newScratch(ctx)
	if err != nil {
		return nil, err
	}
	s := &servers{binaries: binaries, opts: opts, scratch: folder}
	s.stop = sync.OnceValue(s.stopAll)
	if s.etcd, err = startEtcd(ctx, binaries, filepath.Join(folder.dir, "etcd")); err != nil {
		return nil, errors.Join(err, folder.remove())
	}
	return s, nil
}

func (s *servers) add(ctx context.Context, name string) (*server, error) {
	dir, err := s.scratch.subfolder(uniqueName("cluster"))
	if err != nil {
		return nil, err
	}
	credentials, err := writeCertificates(dir)
	if err != nil {
		return nil, fmt.Errorf("making certificates: %w", err)
	}
	address, err := reserveAddress(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding a port for kube-apiserver: %w", err)
	}
	added := &server{
		servers: s, dir: dir, address: address, http1: s.opts.HTTP1 && name != HubName,
		config: &rest.Config{Host: "https://" + address + "/", TLSClientConfig: credentials, QPS: -1},
	}
	if err := added.start(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.running = append(s.running, added)
	s.mu.Unlock()
	return added, s.opts.CRDs.install(ctx, added)
}

// args returns the command line of a cluster's API server, for one etcd and one port.
func (s *server) args(etcdURL, port string) []string {
	flags := map[string]string{
		"etcd-servers":                     etcdURL,
		"etcd-prefix":                      "/" + filepath.Base(s.dir),
		"bind-address":                     "127.0.0.1",
		"secure-port":                      port,
		"cert-dir":                         s.dir,
		"client-ca-file":                   filepath.Join(s.dir, caFile),
		"authorization-mode":               "RBAC",
		"allow-privileged":                 "true",
		"service-cluster-ip-range":         "10.96.0.0/16",
		"service-account-issuer":           s.config.Host,
		"service-account-key-file":         filepath.Join(s.dir, tokenKeyFile),
		"service-account-signing-key-file": filepath.Join(s.dir, tokenKeyFile),
		// No controller makes the default ServiceAccount, which this plugin requires for a Pod.
		"disable-admission-plugins": "ServiceAccount",
		// These let the server start on a machine with no network, and stop while watches are open.
		"advertise-address":         "127.0.0.1",
		"endpoint-reconciler-type":  "none",
		"shutdown-send-retry-after": "true",
	}
	maps.Copy(flags, s.servers.opts.APIServerFlags)
	if s.http1 {
		flags["disable-http2-serving"] = "true"
	}
	if s.servers.opts.PlainLists {
		flags["feature-gates"] = strings.TrimPrefix(flags["feature-gates"]+",WatchList=false", ",")
	}
	var args []string
	for name, value := range flags {
		args = append(args, "--"+name+"="+value)
	}
	return args
}

func (s *servers) all() []*server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.running)
}

func (s *servers) stopAll() error {
	var stopping multierror.Group
	for _, each := range s.all() {
		stopping.Go(each.stop)
	}
	return multierror.Append(stopping.Wait(), s.etcd.kill(), s.scratch.remove()).ErrorOrNil()
}

func uniqueName(prefix string) string { return prefix + "-" + rand.String(10) }
