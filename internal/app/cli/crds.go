package cli

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/skein/skein/internal/app/cli/crds"
)

func newCRDs() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print skein's CustomResourceDefinitions",
		Example: "  skein crds | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			documents, err := crds.Documents()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(bytes.Join(documents, nil))
			return err
		},
	}
}
