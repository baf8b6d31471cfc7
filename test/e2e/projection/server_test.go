package projection_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// server is skein projection serve on the loopback interface, behind a Service. It keeps its port when it starts again.
type server struct {
	address string
	// files is its --projection-dir.
	files string
	log   process.Output

	args []string
	cmd  *exec.Cmd
}

func newServer(ctx context.Context, dir, service string, flags ...string) (*server, error) {
	config, err := configOf(ctx, home, account)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := hub.WriteKubeconfig(dir, config)
	if err != nil {
		return nil, err
	}
	s := &server{files: filepath.Join(dir, "projections")}
	if s.address, err = process.FreeAddress(ctx); err != nil {
		return nil, err
	}
	s.args = slices.Concat([]string{
		"projection", "serve", "--kubeconfig", kubeconfig, "--projection-dir", s.files, "--bind-address", "127.0.0.1",
		"--secure-port", process.PortOf(s.address), "--apiservice-service-port", process.PortOf(s.address), "--apiservice-service-name", service,
	}, flags)
	return s, errors.Join(os.Mkdir(s.files, 0o750), fleet.Hub.Client().Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: service},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}))
}

// start returns when the server listens.
func (s *server) start() error {
	s.cmd = exec.CommandContext(context.Background(), os.Args[0], s.args...)
	s.cmd.Env = slices.Concat(os.Environ(), hub.Env(), []string{"POD_NAMESPACE=" + home})
	s.cmd.Stdout, s.cmd.Stderr = &s.log, &s.log
	if err := s.cmd.Start(); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(context.Background(), 25*time.Millisecond, await.Timeout(), true, func(ctx context.Context) (bool, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
		return err == nil && connection.Close() == nil, nil
	})
	if err != nil {
		return errors.Join(err, s.stop())
	}
	return nil
}

// badLogLines matches what no log may hold: a race, a panic, or a request that the account's roles do not allow.
var badLogLines = regexp.MustCompile(`DATA RACE|panic|` + account + `\\*" cannot`)

// stop fails unless SIGTERM ends the server cleanly, with none of badLogLines in its log.
func (s *server) stop() error {
	overdue := time.AfterFunc(await.Timeout(), func() { _ = s.cmd.Process.Signal(syscall.SIGQUIT) }) // Wait reports the outcome.
	defer overdue.Stop()
	err := errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
	if found := badLogLines.FindString(s.log.String()); found != "" {
		err = errors.Join(err, fmt.Errorf("its log has %q", found))
	}
	if err != nil {
		return fmt.Errorf("the projection server: %w\n%s", err, s.log.String())
	}
	return nil
}

// direct returns a caller's configuration for the server itself, bypassing kube-apiserver.
func (s *server) direct(caller *rest.Config) *rest.Config {
	config := rest.CopyConfig(caller)
	config.Host, config.CAData, config.Insecure = "https://"+s.address, nil, true
	return config
}
