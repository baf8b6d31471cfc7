// Package subject runs a controller in a process of its own, and answers the driver's requests.
package subject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/skein/skein/test/bench/internal/requests"
	"github.com/skein/skein/test/bench/internal/usage"
)

// Setup has each cluster's kubeconfig, by name.
type Setup map[string][]byte

// Request asks for a [Reply].
type Request struct {
	// Collect runs the garbage collector first, and sets [Reply.LiveHeap] and [Reply.CollectionCPU].
	Collect bool
}

// Reply has totals since the process started. Sizes are in bytes.
type Reply struct {
	CPU                            time.Duration
	Writes, Allocated, Collections uint64

	LiveHeap uint64
	// CollectionCPU is what one garbage collection takes.
	CollectionCPU time.Duration
}

// Controller keeps the clusters' outputs up to date until ctx ends.
type Controller func(ctx context.Context, clusters map[string]*rest.Config) error

// Main runs a controller as the driver asks on standard input, until that is closed.
func Main(controller Controller) {
	ctrllog.SetLogger(zap.New(zap.Level(zapcore.WarnLevel)))
	if err := serve(signals.SetupSignalHandler(), controller); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, controller Controller) error {
	in := json.NewDecoder(os.Stdin)
	var setup Setup
	if err := in.Decode(&setup); err != nil {
		return fmt.Errorf("reading the setup: %w", err)
	}
	var writes atomic.Uint64
	clusters := map[string]*rest.Config{}
	for name, file := range setup {
		config, err := clientcmd.RESTConfigFromKubeConfig(file)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", name, err)
		}
		config.QPS = -1
		clusters[name] = requests.Tap(config, func(request *http.Request) error {
			if requests.IsWrite(request) {
				writes.Add(1)
			}
			return nil
		})
	}
	// The process ends with the first of the two.
	done := make(chan error, 2)
	go func() { done <- errors.Join(errors.New("the controller stopped"), controller(ctx, clusters)) }()
	go func() { done <- answer(in, json.NewEncoder(os.Stdout), &writes) }()
	return <-done
}

func answer(in *json.Decoder, out *json.Encoder, writes *atomic.Uint64) error {
	for request := (Request{}); ; {
		reply, err := measure(request)
		if err != nil {
			return err
		}
		reply.Writes = writes.Load()
		if err := out.Encode(reply); err != nil {
			return err
		}
		switch err := in.Decode(&request); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

func measure(request Request) (reply Reply, err error) {
	var before time.Duration
	if request.Collect {
		reply.LiveHeap = usage.LiveHeap()
		if before, err = usage.CPUTime(); err != nil {
			return reply, err
		}
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	reply.Allocated, reply.Collections = stats.TotalAlloc, uint64(stats.NumGC)
	if reply.CPU, err = usage.CPUTime(); request.Collect {
		reply.CollectionCPU = reply.CPU - before
	}
	return reply, err
}
