package stored_test

import (
	"strconv"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/codegen"
	"github.com/skein/skein/internal/app/cli"
)

// commandFacts has a line for each command, and for each of its flags' type, default and short form.
func commandFacts() sets.Set[string] {
	facts := sets.New[string]()
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd()
	for pending := []*cobra.Command{root}; len(pending) > 0; {
		cmd := pending[0]
		pending = append(pending[1:], cmd.Commands()...)
		facts.Insert(cmd.CommandPath())
		describe := func(flag *pflag.Flag) {
			name := cmd.CommandPath() + " --" + flag.Name
			facts.Insert(name + " takes " + flag.Value.Type())
			if flag.Shorthand != "" {
				facts.Insert(name + " is -" + flag.Shorthand)
			}
			// The hidden ones are k8s.io/apiserver's, which chooses their defaults.
			if !flag.Hidden {
				facts.Insert(name + " defaults to " + strconv.Quote(flag.DefValue))
			}
		}
		cmd.LocalFlags().VisitAll(describe)
		cmd.InheritedFlags().VisitAll(describe)
	}
	return facts
}

func TestEveryCommandAndFlagStillExists(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		require.Empty(t, sets.List(r.lines("commands.txt").Difference(commandFacts())))
	})
}

func TestTheGeneratorReadsItsConfigWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		config, err := codegen.ReadConfig(r.path("skein.yaml"))
		require.NoError(t, err)
		read, err := yaml.Marshal(config)
		require.NoError(t, err)
		requireHolds(t, parse[any](t, string(read)), parse[any](t, r.text("skein.yaml")), "config")
	})
}
