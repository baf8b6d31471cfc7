package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/skein/skein/internal/app/policy/convert"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/yaml"
)

func newConvert(g *globals) *cobra.Command {
	var f files
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Turn objects exported from Karmada into manifests for the hub",
		Long: `Convert reads what kubectl get -o yaml prints on Karmada's API server, and prints it in a form that another server accepts.
It drops statuses, UIDs, finalizers and allocated fields, and turns each Cluster into a KubernetesCluster. It needs no server.`,
		Example: "  skein convert -f export.yaml | kubectl apply --server-side -f -",
		Args:    onlyFlaggedFiles,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(f.paths) == 0 {
				return errors.New("there is nothing to convert; give files with -f")
			}
			if err := exitOnSignal(cmd.Context()); err != nil {
				return err
			}
			documents, err := yaml.ReadManifests(f.paths, f.recursive, cmd.InOrStdin())
			if err != nil {
				return printErrors(cmd, err)
			}
			if len(documents) == 0 {
				return errors.New("the input has no objects; has the export failed?")
			}
			manifests, warnings := convert.FromKarmada(documents, engine.Options{ClusterNamespace: g.namespace})
			for _, manifest := range manifests {
				if err := writeDocument(cmd.OutOrStdout(), formatYAML, manifest.Object); err != nil {
					return err
				}
			}
			say := printerTo(cmd.ErrOrStderr())
			for _, warning := range warnings {
				say("Warning: %s", cell(warning))
			}
			return nil
		},
	}
	f.bind(cmd)
	return cmd
}
