// Package opensearch runs a real OpenSearch for the end-to-end suites.
package opensearch

import (
	"context"
	"errors"
	"net/http"
	"syscall"

	"github.com/skein/skein/test/internal/process"
)

const version = "3.5"

// prepare keeps only the module that serves HTTP, for a quicker start.
const prepare = `cd libexec/opensearch && mkdir -p plugins logs &&
find modules -mindepth 1 -maxdepth 1 ! -name transport-netty4 -exec rm -r {} +`

// Server keeps its address and its data through Stop and Ensure.
type Server struct {
	*process.Server
	// URL has no TLS and no authentication, since this build lacks the security plugin.
	URL string
}

// New installs OpenSearch if need be, and starts it with the JVM's options.
func New(ctx context.Context, java string) (*Server, error) {
	address, err := process.FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + address}
	if s.Server, err = process.NewServer(ctx, "opensearch", version); err != nil {
		return nil, err
	}
	s.Env = []string{"OPENSEARCH_JAVA_HOME=" + s.Dir + "/lib/jvm", "OPENSEARCH_TMPDIR=" + s.Dir, "OPENSEARCH_JAVA_OPTS=" + java}
	if err = s.Prepare(ctx, prepare); err == nil {
		err = s.Ensure(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Ensure starts the server unless it runs, and returns when all indexes can be searched.
func (s *Server) Ensure(ctx context.Context) error {
	return s.Server.Ensure(ctx, syscall.SIGTERM, s.healthy, "libexec/opensearch/bin/opensearch", "-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1",
		"-Ehttp.port="+process.PortOf(s.URL), "-Etransport.port=0", "-Ecluster.routing.allocation.disk.threshold_enabled=false")
}

func (s *Server) healthy(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/_cluster/health?wait_for_status=yellow&timeout=1s", http.NoBody)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
