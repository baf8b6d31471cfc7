package fleettest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/skein/skein/internal/testenv/tail"
)

// patience is long because a suite may start a dozen servers at once on a small machine.
const patience = 3 * time.Minute

// outputKept is how much of a server's output explains a failure to start.
const outputKept = 2 << 10

// servers are API servers that share one etcd, each under its own prefix.
type servers struct {
	binaries string
	opts     Options
	scratch  *scratch
	etcd     *envtest.Etcd
	stop     func() error

	mu      sync.Mutex
	running []*server
}

// server is one kube-apiserver, with an administrator's access to it.
type server struct {
	config *rest.Config
	client client.WithWatch
	etcd   *url.URL
	dialer *connrotation.Dialer // of client
	output tail.Buffer

	mu      sync.Mutex // held while the process stops or restarts
	process *envtest.APIServer
	stopped bool
}

func startServers(ctx context.Context, binaries string, opts Options) (*servers, error) {
	folder, err := newScratch(ctx)
	if err != nil {
		return nil, err
	}
	output := tail.Buffer{Size: outputKept}
	s := &servers{binaries: binaries, opts: opts, scratch: folder}
	s.etcd = &envtest.Etcd{Path: filepath.Join(binaries, "etcd"), StartTimeout: patience, StopTimeout: patience, Err: &output}
	s.stop = sync.OnceValue(s.stopAll)
	if s.etcd.DataDir, err = folder.subfolder("etcd"); err == nil {
		err = s.etcd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting etcd: %w\n%s", err, output.String()), s.stop())
	}
	return s, nil
}

func (s *servers) add() (*server, error) {
	id := uniqueName("cluster")
	dir, err := s.scratch.subfolder(id)
	if err != nil {
		return nil, err
	}
	added := &server{etcd: s.etcd.URL, output: tail.Buffer{Size: outputKept}, dialer: connrotation.NewDialer((&net.Dialer{}).DialContext)}
	added.process = &envtest.APIServer{
		Path: filepath.Join(s.binaries, "kube-apiserver"), EtcdURL: s.etcd.URL, CertDir: dir,
		StartTimeout: patience, StopTimeout: patience, Err: &added.output,
	}
	flags := added.process.Configure().
		Set("etcd-prefix", "/"+id).
		Set("service-cluster-ip-range", "10.96.0.0/16").
		// These let the server start on a machine with no network, and stop while watches are open.
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-send-retry-after", "true")
	for name, value := range s.opts.APIServerFlags {
		flags.Set(name, value)
	}

	s.mu.Lock()
	s.running = append(s.running, added)
	s.mu.Unlock()

	if err := added.start(); err != nil {
		return nil, err
	}
	plane := envtest.ControlPlane{APIServer: added.process}
	admin, err := plane.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, &rest.Config{QPS: -1})
	if err != nil {
		return nil, fmt.Errorf("making an administrator: %w", err)
	}
	added.config = admin.Config()
	own := rest.CopyConfig(added.config)
	own.Dial = added.dialer.DialContext
	if added.client, err = client.NewWithWatch(own, client.Options{Scheme: s.opts.Scheme}); err != nil {
		return nil, err
	}
	return added, s.opts.CRDs.install(added.config)
}

func (s *server) start() error {
	if err := s.process.Start(); err != nil {
		return fmt.Errorf("starting kube-apiserver: %w\n%s", err, s.output.String())
	}
	return nil
}

func (s *server) stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil
	}
	s.stopped = true
	s.dialer.CloseAll()
	return s.process.Stop()
}

// restart relies on envtest, which keeps the port, and the certificates and keys that it finds in the folder.
func (s *server) restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errors.New("its API server was stopped for good")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.dialer.CloseAll()
	if err := s.process.Stop(); err != nil {
		return fmt.Errorf("stopping kube-apiserver: %w", err)
	}
	return s.start()
}

func (s *servers) stopAll() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping multierror.Group
	for _, each := range s.running {
		stopping.Go(each.stop)
	}
	// An API server that loses its etcd takes a long time to stop.
	return multierror.Append(stopping.Wait(), s.etcd.Stop(), s.scratch.remove()).ErrorOrNil()
}

func uniqueName(prefix string) string { return prefix + "-" + rand.String(10) }
