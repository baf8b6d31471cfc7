// Package opensearch runs a real OpenSearch for the end-to-end suites.
package opensearch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/skein/skein/internal/assets"
	"github.com/skein/skein/internal/tail"
	"github.com/skein/skein/test/internal/process"
)

const (
	version  = "3.5"
	patience = 3 * time.Minute
	// nobody runs the server for root, which it refuses. That user may not reach the tool cache, hence the copy.
	nobody = 65534
)

// prepare keeps only the module that serves HTTP, for a quicker start.
const prepare = `cp -RP "$PREFIX/." . && cd libexec/opensearch && mkdir -p plugins logs &&
find modules -mindepth 1 -maxdepth 1 ! -name transport-netty4 -exec rm -r {} + &&
if [ "$(id -u)" = 0 ]; then chown -R "$OWNER" ../..; fi`

// serve ends the server when its lifeline closes, which the system sees to however the test ends.
const serve = `(read -r _ <&3; kill $$) >/dev/null 2>&1 & exec libexec/opensearch/bin/opensearch "$@"`

// Server keeps its address and its data through Stop and Ensure.
type Server struct {
	// URL has no TLS and no authentication, since this build lacks the security plugin.
	URL string

	dir, address, java string
	lifeline           io.Closer
	ended              chan error
}

// New installs OpenSearch if need be, and starts it with the JVM's options.
func New(ctx context.Context, java string) (*Server, error) {
	prefix, err := assets.Conda(ctx, os.Stderr, "opensearch", version)
	if err != nil {
		return nil, err
	}
	s := &Server{java: java}
	if s.address, err = process.FreeAddress(ctx); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "skein-opensearch-"); err != nil {
		return nil, err
	}
	s.URL = "http://" + s.address
	cmd := exec.CommandContext(ctx, "sh", "-c", prepare)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "PREFIX="+prefix, fmt.Sprint("OWNER=", nobody))
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("copying OpenSearch: %w\n%s", err, output), s.Close())
	}
	if err := s.Ensure(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Ensure starts the server unless it runs, and returns when all indexes can be searched.
func (s *Server) Ensure(ctx context.Context) error {
	if s.lifeline != nil {
		return nil
	}
	held, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	output := &tail.Buffer{Size: 4 << 10}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", serve, "opensearch", "-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1",
		"-Ehttp.port="+s.address[len("127.0.0.1:"):], "-Etransport.port=0", "-Ecluster.routing.allocation.disk.threshold_enabled=false")
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = s.dir, output, output, []*os.File{held}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "OPENSEARCH_JAVA_HOME=" + s.dir + "/lib/jvm", "OPENSEARCH_TMPDIR=" + s.dir, "OPENSEARCH_JAVA_OPTS=" + s.java}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	if err := errors.Join(cmd.Start(), held.Close()); err != nil {
		return errors.Join(err, lifeline.Close())
	}
	ended := make(chan error, 1)
	s.lifeline, s.ended = lifeline, ended
	go func() { ended <- cmd.Wait() }()

	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		if len(ended) > 0 {
			return false, errors.New("it has ended")
		}
		return s.healthy(ctx)
	})
	if err != nil {
		return fmt.Errorf("starting OpenSearch: %w\n%s", err, output.String())
	}
	return nil
}

func (s *Server) healthy(ctx context.Context) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/_cluster/health?wait_for_status=yellow&timeout=1s", http.NoBody)
	if err != nil {
		return false, err
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK, nil
}

// Stop returns when the process has ended. It does nothing if the server is not running.
func (s *Server) Stop() error {
	if s.lifeline == nil {
		return nil
	}
	err := s.lifeline.Close()
	<-s.ended // A JVM that is told to end reports the signal as a failure.
	s.lifeline = nil
	return err
}

// Close stops the server and removes its data.
func (s *Server) Close() error { return errors.Join(s.Stop(), os.RemoveAll(s.dir)) }
