package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/skein/skein/internal/testenv"
)

const (
	startTimeout = 3 * time.Minute
	// nobody is the user that runs the servers when the tests run as root, which the servers refuse. It may be unable to read the tool cache, so they run from a copy.
	nobody = 65534
)

const install = `cp -RP "$0/." . && if [ "$(id -u)" = 0 ]; then chown -R "$1" .; fi`

// serve signals the server when the pipe on descriptor 3 closes. The system closes it however the test process ends.
const serve = `(read -r _ <&3; kill -"$0" $$) >/dev/null 2>&1 & exec "$@"`

// Server is a package from conda-forge that runs in a folder of its own, never as root, and does not outlive this process.
type Server struct {
	// Dir holds a copy of the package, and is where its programs run.
	Dir string
	// Env is all that its programs get besides PATH.
	Env []string

	name     string
	stopPipe io.Closer
	ended    chan error
}

// NewServer installs a package if need be, and copies it.
func NewServer(ctx context.Context, name, version string) (*Server, error) {
	prefix, err := Install(ctx, name, version)
	if err != nil {
		return nil, err
	}
	s := &Server{name: name}
	if s.Dir, err = os.MkdirTemp("", "skein-"+name+"-"); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", install, prefix, fmt.Sprint(nobody))
	cmd.Dir = s.Dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("copying %s: %w\n%s", name, err, output), s.Close())
	}
	return s, nil
}

// Prepare runs a shell script as the server's user.
func (s *Server) Prepare(ctx context.Context, script string) error {
	if output, err := s.shell(ctx, script).CombinedOutput(); err != nil {
		return fmt.Errorf("preparing %s: %w\n%s", s.name, err, output)
	}
	return nil
}

// Ensure runs a command unless the server is running, and returns when it is ready. Stop will send it the signal.
func (s *Server) Ensure(ctx context.Context, stop syscall.Signal, ready func(context.Context) bool, command ...string) error {
	if s.stopPipe != nil {
		return nil
	}
	readEnd, stopPipe, err := os.Pipe()
	if err != nil {
		return err
	}
	output := &testenv.Tail{Size: 4 << 10}
	cmd := s.shell(context.WithoutCancel(ctx), serve, append([]string{fmt.Sprint(int(stop))}, command...)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{readEnd}
	// In a group of its own, the shell that reads the pipe survives a Ctrl-C that the server may ignore.
	cmd.SysProcAttr.Setpgid = true
	if err := errors.Join(cmd.Start(), readEnd.Close()); err != nil {
		return errors.Join(err, stopPipe.Close())
	}
	ended := make(chan error, 1)
	s.stopPipe, s.ended = stopPipe, ended
	go func() { ended <- cmd.Wait() }()

	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if len(ended) > 0 {
			return false, errors.New("it has ended")
		}
		return ready(ctx), nil
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w\n%s", s.name, err, output.String())
	}
	return nil
}

func (s *Server) shell(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.Dir, append([]string{"PATH=" + os.Getenv("PATH")}, s.Env...), &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Stop returns when the process has ended. It does nothing if the server is not running.
func (s *Server) Stop() error {
	if s.stopPipe == nil {
		return nil
	}
	err := s.stopPipe.Close()
	<-s.ended // A server may report the signal as a failure.
	s.stopPipe = nil
	return err
}

// Close stops the server and removes its folder.
func (s *Server) Close() error { return errors.Join(s.Stop(), os.RemoveAll(s.Dir)) }
