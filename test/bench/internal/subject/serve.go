// Package subject is the part of a measured process that is the same for every framework.
package subject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"go.uber.org/zap/zapcore"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/usage"
)

const pollInterval = 50 * time.Millisecond

// Hook is what every controller calls with its own copy of an object.
type Hook func(ctx context.Context, cluster string, obj metav1.Object)

// Controllers are a framework's controllers for the kinds of a form.
type Controllers struct {
	// Run blocks until its context ends.
	Run func(context.Context) error
	// Synced reports whether every cluster is watched. An empty cluster calls no hook that would show it.
	Synced wait.ConditionWithContextFunc
}

// Framework sets up the controllers.
type Framework func(ctx context.Context, hub *rest.Config, setup protocol.Setup, hook Hook) (Controllers, error)

// Serve runs a framework as the driver asks on standard input, until that is closed.
func Serve(ctx context.Context, framework Framework) error {
	s := &server{in: json.NewDecoder(os.Stdin), out: json.NewEncoder(os.Stdout)}
	if err := s.in.Decode(&s.setup); err != nil {
		return fmt.Errorf("reading the setup: %w", err)
	}
	hub, err := clientcmd.RESTConfigFromKubeConfig(s.setup.HubKubeconfig)
	if err != nil {
		return err
	}
	s.recorder, s.profiler = newRecorder(s.setup.Objects), newProfiler(s.setup)
	// The logger is large, and would be in only some profiles if it were made before the sampling rate is set.
	log.SetLogger(zap.New(zap.Level(zapcore.ErrorLevel)))
	if err := s.profiler.startCPU("start"); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	started := time.Now()
	controllers, err := framework(ctx, hub, s.setup, s.recorder.hook)
	if err != nil {
		return err
	}
	group.Go(func() error { return controllers.Run(ctx) })
	group.Go(func() error {
		defer stop()
		if err := s.announce(ctx, controllers, started); err != nil {
			return err
		}
		return s.answerAll(ctx)
	})
	return group.Wait()
}

type server struct {
	in       *json.Decoder
	out      *json.Encoder
	setup    protocol.Setup
	recorder *recorder
	profiler *profiler
	// cpuBefore is the CPU time at which recording began.
	cpuBefore time.Duration
}

func (s *server) announce(ctx context.Context, controllers Controllers, started time.Time) error {
	if err := s.recorder.awaitObjects(ctx, s.setup.Objects); err != nil {
		return err
	}
	elapsed := time.Since(started)
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, controllers.Synced); err != nil {
		return fmt.Errorf("waiting for every cluster to sync: %w", err)
	}
	cpu, err := usage.CPUTime()
	return errors.Join(err, s.profiler.stopCPU(), s.out.Encode(protocol.Reply{Elapsed: elapsed, CPU: cpu}))
}

func (s *server) answerAll(ctx context.Context) error {
	for {
		var request protocol.Request
		if err := s.in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := s.answer(ctx, request)
		if err != nil {
			return fmt.Errorf("%s: %w", request.Verb, err)
		}
		if err := s.out.Encode(reply); err != nil {
			return err
		}
	}
}

func (s *server) answer(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
	switch request.Verb {
	case protocol.Weigh:
		return s.weigh(ctx)
	case protocol.Record:
		return protocol.Reply{}, s.record(request)
	case protocol.Collect:
		return s.collect(ctx, request.Writes)
	default:
		return protocol.Reply{}, errors.New("unknown verb")
	}
}

func (s *server) weigh(ctx context.Context) (protocol.Reply, error) {
	goroutines, err := usage.SettledGoroutines(ctx)
	if err != nil {
		return protocol.Reply{}, err
	}
	footprint := protocol.Footprint{Goroutines: goroutines, Reconciled: s.recorder.forgetObjects()}
	footprint.LiveHeap = usage.LiveHeap()
	footprint.PeakRSS, err = usage.PeakRSS()
	return protocol.Reply{Footprint: footprint}, errors.Join(err, s.profiler.write("heap"), s.profiler.write("allocs"))
}

func (s *server) record(request protocol.Request) (err error) {
	if err := s.profiler.startCPU("writes"); err != nil {
		return err
	}
	s.recorder.record(request.SlowCluster, request.HookTime)
	s.cpuBefore, err = usage.CPUTime()
	return err
}

func (s *server) collect(ctx context.Context, writes int) (protocol.Reply, error) {
	latencies, err := s.recorder.collect(ctx, writes)
	if err != nil {
		return protocol.Reply{}, err
	}
	cpu, err := usage.CPUTime()
	return protocol.Reply{CPU: cpu - s.cpuBefore, Latencies: latencies}, errors.Join(err, s.profiler.stopCPU())
}
