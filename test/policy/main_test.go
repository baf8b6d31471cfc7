// Package policy_test runs skein hub --controllers policy against real API servers.
//
// One process serves all tests, each of which joins the servers under names of its own. The tests that restart it are not parallel.
package policy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/cli"
	"github.com/skein/skein/internal/app/crds"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

// beSkein makes the test binary the command, which so runs with the race detector and needs no second build.
const beSkein = "SKEIN_TEST_BE_THE_COMMAND"

var (
	servers    *fleettest.Fleet
	controller hubProcess
)

func TestMain(m *testing.M) {
	if os.Getenv(beSkein) != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	ctrl.SetLogger(logr.Discard())
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	scheme := runtime.NewScheme()
	all, err := crds.All()
	if err := errors.Join(err, inventory.AddToScheme(scheme), policy.AddToScheme(scheme), placement.AddToScheme(scheme)); err != nil {
		return err
	}
	if servers, err = fleettest.Start(context.Background(), fleettest.Options{Members: []string{"east", "west", "north"}, Unjoined: true, Scheme: scheme}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	folder, err := os.MkdirTemp("", "skein-policy-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	controller.kubeconfig = filepath.Join(folder, "hub")
	file, err := kubeconfig.FromRESTConfig("hub", servers.Hub.ProxyConfig())
	if err != nil {
		return err
	}
	if err := errors.Join(clientcmd.WriteToFile(*file, controller.kubeconfig), servers.Hub.InstallCRDs(fleettest.CRDs{Objects: all}), controller.start()); err != nil {
		return err
	}

	code := m.Run()
	err = controller.stop(os.Interrupt)
	if output := controller.log.String(); code != 0 || strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
		err = errors.Join(err, fmt.Errorf("the tests ended with code %d, and the hub said:\n%s", code, output))
	}
	return err
}

type hubProcess struct {
	kubeconfig, metrics string
	cmd                 *exec.Cmd
	log                 process.Output
}

func (h *hubProcess) skein(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), os.Args[0], append(args, "--kubeconfig", h.kubeconfig)...)
	cmd.Env = append(os.Environ(), beSkein+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (h *hubProcess) start(flags ...string) error {
	free, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	h.metrics = free.Addr().String()
	h.cmd = h.skein(append([]string{"hub", "--controllers", "policy", "--metrics-bind-address", h.metrics}, flags...)...)
	h.cmd.Stdout, h.cmd.Stderr = &h.log, &h.log
	if err := errors.Join(free.Close(), h.cmd.Start()); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(context.Background(), 25*time.Millisecond, await.Patience, true, func(ctx context.Context) (bool, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", h.metrics)
		return err == nil && connection.Close() == nil, nil
	})
}

// stop fails if the process does not end well after an interrupt.
func (h *hubProcess) stop(signal os.Signal) error {
	if err := h.cmd.Process.Signal(signal); err != nil {
		return err
	}
	if err := h.cmd.Wait(); signal != os.Kill {
		return err
	}
	return nil
}

// total sums the series that match a pattern, since the start of the process.
func (h *hubProcess) total(t require.TestingT, pattern string) (sum int) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+h.metrics+"/metrics", http.NoBody)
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
