package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

type build struct {
	Version   string `json:"version"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func newVersion() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print skein's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			this := build{Version: Version(), GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if output.structured() {
				return writeDocument(cmd.OutOrStdout(), output, this)
			}
			line := "skein " + this.Version
			if output == formatWide {
				line += " " + this.GoVersion + " " + this.Platform
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
			return err
		},
	}
	output.bind(cmd)
	return cmd
}
