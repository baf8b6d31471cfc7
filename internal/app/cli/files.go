package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// files holds the flags of a command that reads manifests.
type files struct {
	paths     []string
	recursive bool
}

func (f *files) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a file, a folder, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "read the subfolders too")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

func onlyFlaggedFiles(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; put -f before each file", args[0])
	}
	return nil
}
