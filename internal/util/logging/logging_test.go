package logging_test

import (
	"errors"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/go-logr/zapr"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/skein/skein/internal/util/logging"
)

func TestBothLibrariesReportTheRealCaller(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	ctx := logging.Into(t.Context(), logging.Unwrap(zapr.NewLogger(zap.New(core, zap.AddCaller()))))
	logging.From(ctx).Info("zap")
	logr.FromContextOrDiscard(ctx).Info("logr")
	require.Equal(t, 2, logs.Len())
	for _, line := range logs.All() {
		require.Contains(t, line.Caller.File, "logging_test.go", line.Message)
	}
}

func TestZapWritesToAnyLogr(t *testing.T) {
	var lines []string
	log := logging.Unwrap(funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})).With(zap.String("cluster", "east"))
	log.Debug("hidden")
	log.Warn("shown", zap.Int("n", 1))
	log.Error("failed", zap.Error(errors.New("why")))
	require.Equal(t, []string{`"level"=0 "msg"="shown" "cluster"="east" "n"=1`, `"msg"="failed" "error"="why" "cluster"="east"`}, lines)
}
