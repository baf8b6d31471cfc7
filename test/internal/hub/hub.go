// Package hub runs skein hub for a whole suite. The test binary also acts as the command, so the command needs no build of its own.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/app/cli"
	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

const commandVariable = "SKEIN_TEST_BE_THE_COMMAND"

// BeTheCommand goes first in TestMain. It does not return in a process that was started with Env.
func BeTheCommand() {
	if os.Getenv(commandVariable) != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
}

// Env makes the test binary the command.
func Env() []string { return []string{commandVariable + "=1", "GORACE=atexit_sleep_ms=0"} }

// WriteKubeconfig writes config into a folder, and returns the file's path.
func WriteKubeconfig(dir string, config *rest.Config) (string, error) {
	path := filepath.Join(dir, "kubeconfig")
	return path, kubefile.Write(path, "hub", config)
}

// Process is skein hub.
type Process struct {
	Controllers string
	Kubeconfig  string
	Log         process.Output

	metrics string
	cmd     *exec.Cmd
}

// Serve runs the tests with the process running. It fails if they do, or if the process has raced or panicked.
func (p *Process) Serve(m *testing.M, config *rest.Config) (err error) {
	dir, err := os.MkdirTemp("", "skein-hub-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if p.Kubeconfig, err = WriteKubeconfig(dir, config); err == nil {
		err = p.Start()
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.Log.String())
	}
	code := m.Run()
	err = p.Stop(os.Interrupt)
	if output := p.Log.String(); code != 0 || strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
		err = errors.Join(err, fmt.Errorf("the tests ended with code %d, and the hub logged:\n%s", code, output))
	}
	return err
}

// Command returns a skein command with the process's kubeconfig.
func (p *Process) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), os.Args[0], slices.Concat(args, []string{"--kubeconfig", p.Kubeconfig})...)
	cmd.Env = append(os.Environ(), Env()...)
	return cmd
}

// Start returns when the metrics are served.
func (p *Process) Start(flags ...string) (err error) {
	if p.metrics, err = process.FreeAddress(context.Background()); err != nil {
		return err
	}
	p.cmd = p.Command(append([]string{"hub", "--controllers", p.Controllers, "--metrics-bind-address", p.metrics}, flags...)...)
	p.cmd.Stdout, p.cmd.Stderr = &p.Log, &p.Log
	if err := p.cmd.Start(); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(context.Background(), 25*time.Millisecond, await.Timeout(), true, func(ctx context.Context) (bool, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", p.metrics)
		return err == nil && connection.Close() == nil, nil
	})
}

// Stop fails if the process exits with an error after an interrupt.
func (p *Process) Stop(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return err
	}
	if err := p.cmd.Wait(); signal != os.Kill {
		return err
	}
	return nil
}

// Total sums the series that match a pattern, since the start of the process.
func (p *Process) Total(t require.TestingT, pattern string) (sum int) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+p.metrics+"/metrics", http.NoBody)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	page, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	for _, sample := range regexp.MustCompile(`(?m)^`+pattern+`\S* (\S+)$`).FindAllSubmatch(page, -1) {
		value, err := strconv.ParseFloat(string(sample[len(sample)-1]), 64)
		require.NoError(t, err)
		sum += int(value)
	}
	return sum
}
