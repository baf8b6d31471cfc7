package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	ctrlzap "sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// daemon holds the flags of a command that runs a manager until it is interrupted.
type daemon struct {
	metricsAddress, healthAddress string
	leaderElect                   bool
	logging
}

func (d *daemon) addTo(cmd *cobra.Command) {
	d.logging.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&d.metricsAddress, "metrics-bind-address", "", "where to serve /metrics, such as :8080 (default: nowhere)")
	flags.StringVar(&d.healthAddress, "health-probe-bind-address", "", "where to serve /healthz and /readyz, such as :8081 (default: nowhere)")
	flags.BoolVar(&d.leaderElect, "leader-elect", false, "act only while holding a Lease in --cluster-namespace; needed for more than one replica")
}

// logging holds the flag of a command that logs.
type logging struct{ logLevel string }

func (l *logging) addTo(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{ownLogger: "true"}
	cmd.Flags().StringVar(&l.logLevel, "log-level", "info", "debug, info, warn or error")
}

// startLogging makes the logger of the process.
func (l *logging) startLogging(to io.Writer) (logr.Logger, error) {
	level, err := zapcore.ParseLevel(l.logLevel)
	if err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level: %w", err)
	}
	logger := ctrlzap.New(ctrlzap.WriteTo(to), ctrlzap.Level(level), ctrlzap.StacktraceLevel(zapcore.PanicLevel))
	setLogger(logger)
	return logger, nil
}

func (d *daemon) managerOptions(logger logr.Logger, leaseNamespace, leaseName string) manager.Options {
	return manager.Options{
		Logger:                 logger,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(d.metricsAddress, "0")},
		HealthProbeBindAddress: d.healthAddress,
		LeaderElection:         d.leaderElect, LeaderElectionID: leaseName, LeaderElectionNamespace: leaseNamespace, LeaderElectionReleaseOnCancel: true,
	}
}
