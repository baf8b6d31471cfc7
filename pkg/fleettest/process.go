package fleettest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/skein/skein/internal/testenv"
)

// serverTimeout is long because a suite may start a dozen servers at once on a small machine.
const serverTimeout = 3 * time.Minute

// process is a running etcd or kube-apiserver.
//
// envtest is not used to run them: its init function panics without a writable folder, in every program that links it.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // why it exited; set before exited is closed
}

// startProcess returns once ready returns no error.
func startProcess(ctx context.Context, program string, args []string, ready func(context.Context) error) (*process, error) {
	output := &testenv.Tail{Size: 2 << 10}
	p := &process{cmd: exec.CommandContext(context.WithoutCancel(ctx), program, args...), exited: make(chan struct{})}
	p.cmd.Stderr, p.cmd.SysProcAttr = output, ownGroup()
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", filepath.Base(program), err)
	}
	go func() {
		defer close(p.exited)
		p.err = p.cmd.Wait()
	}()
	var notReady error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, serverTimeout, false, func(ctx context.Context) (bool, error) {
		select {
		case <-p.exited:
			return false, errors.Join(errors.New("it exited"), p.err)
		default:
			notReady = ready(ctx)
			return notReady == nil, nil
		}
	})
	if err != nil {
		err = errors.Join(err, notReady, p.kill())
		return nil, fmt.Errorf("starting %s: %w\n%s", filepath.Base(program), err, output)
	}
	return p, nil
}

// shutDown lets the process finish its requests.
func (p *process) shutDown() error { return p.stopWith(syscall.SIGTERM) }

func (p *process) kill() error { return p.stopWith(os.Kill) }

func (p *process) stopWith(signal os.Signal) error {
	name := filepath.Base(p.cmd.Path)
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping %s: %w", name, err)
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(serverTimeout):
		return fmt.Errorf("%s has not stopped after %s", name, serverTimeout)
	}
}

// reserveAddress returns a free port on the loopback interface. It leaves a closed connection there in TIME_WAIT,
// so that for a minute the system gives the port only to a server that asks for it by number.
func reserveAddress(ctx context.Context) (address string, err error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, listener.Close()) }()
	client, err := (&net.Dialer{}).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return "", err
	}
	accepted, err := listener.Accept()
	if err == nil {
		err = accepted.Close() // The side that closes first is the one that waits.
	}
	return listener.Addr().String(), errors.Join(err, client.Close())
}
