package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/internal/app/projection"
)

type serveCommand struct {
	*globals
	logging
	server *projection.Options
}

func newProjectionServe(g *globals) *cobra.Command {
	c := &serveCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the rows of SQL databases as Kubernetes resources",
		Long: `Serve runs an aggregated API server for CustomResourceProjections until it is interrupted.
It registers itself with the cluster of --kubeconfig, which also says who may do what.

The other serving, authentication and authorization flags of k8s.io/apiserver are accepted too.`,
		Example: `  skein projection serve --example shop
  ORDERS_DB_DSN=postgres://localhost/shop skein projection serve --projection-dir . --local-dsn-from-env --write-kubeconfig kubeconfig`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.run(cmd); !errors.Is(err, context.Canceled) && !errors.Is(err, context.Cause(cmd.Context())) {
				return printErrors(cmd, err)
			}
			return nil // An interrupt during the start is not an error.
		},
	}
	c.server = projection.NewOptions(cmd.Flags())
	c.addTo(cmd)
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command) error {
	logger, err := c.startLogging(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	withCluster := c.server.NeedsCluster(c.kubeconfig != "" || c.context != "")
	if err := c.server.Complete(withCluster); err != nil {
		return err
	}
	var cluster *rest.Config
	if withCluster {
		if cluster, err = c.findCluster("cluster"); err != nil {
			return fmt.Errorf("%w; to run without one, see --example", err)
		}
		if err := enroll.Probe(cmd.Context(), cluster); err != nil {
			return fmt.Errorf("the cluster: %w", err)
		}
	}
	return c.server.Run(logr.NewContext(cmd.Context(), logger), cluster, printerTo(cmd.ErrOrStderr()))
}

func newProjectionValidate() *cobra.Command {
	var input files
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check projections with no cluster and no database",
		Long: `Validate checks each CustomResourceProjection as the server would, but does not send its SQL to a database.
A schema that is borrowed with schemaFrom is looked for among the CRDs in the files. Other kinds are passed over.
It exits with 1 if any projection is invalid.`,
		Example: "  skein projection validate -R -f projections/",
		Args:    onlyFlaggedFiles,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(input.paths) == 0 {
				return errors.New("there is nothing to check; give files with -f")
			}
			verdicts, err := projection.Validate(cmd.Context(), input.paths, input.recursive, cmd.InOrStdin())
			say, warn := printerTo(cmd.OutOrStdout()), printerTo(cmd.ErrOrStderr())
			for _, verdict := range verdicts {
				if err = errors.Join(err, verdict.Err); verdict.Err == nil {
					say("%s is valid", verdict.Name)
				}
				for _, warning := range verdict.Warnings {
					warn("Warning: %s", cell(verdict.Source+": "+verdict.Name+": "+warning))
				}
			}
			return printErrors(cmd, err)
		},
	}
	input.bind(cmd)
	return cmd
}
