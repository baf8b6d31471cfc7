package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

// Settings are what a library is given.
type Settings struct {
	Setup
	Local, Broker *rest.Config
	// OnSync, if set, is for the success hooks of both directions.
	OnSync func()
}

// Library syncs EndpointSlices until ctx ends. It returns when both caches have synced.
type Library func(ctx context.Context, settings Settings) error

// Serve runs a library as the driver asks on standard input, until that is closed.
func Serve(ctx context.Context, library Library) error {
	// At its default level admiral logs every write, which would cost it time.
	log.SetLogger(zap.New(zap.Level(zapcore.ErrorLevel)))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var (
		setup Setup
		m     meter
	)
	if err := in.Decode(&setup); err != nil {
		return fmt.Errorf("reading the setup: %w", err)
	}
	if err := start(ctx, library, setup, &m); err != nil {
		return err
	}
	for reply := (Reply{}); ; {
		if err := out.Encode(reply); err != nil {
			return err
		}
		err := in.Decode(&Request{})
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if reply, err = m.read(ctx); err != nil {
			return err
		}
	}
}

func start(ctx context.Context, library Library, setup Setup, m *meter) error {
	local, localErr := m.connect(setup.LocalKubeconfig, setup)
	broker, brokerErr := m.connect(setup.BrokerKubeconfig, setup)
	if err := errors.Join(localErr, brokerErr); err != nil {
		return err
	}
	settings := Settings{Setup: setup, Local: local, Broker: broker}
	if setup.AwaitedSyncs == 0 {
		return library(ctx, settings)
	}

	var syncs atomic.Int64
	allSynced := make(chan struct{})
	settings.OnSync = func() {
		if syncs.Add(1) == int64(setup.AwaitedSyncs) {
			close(allSynced)
		}
	}
	if err := library(ctx, settings); err != nil {
		return err
	}
	select {
	case <-allSynced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
