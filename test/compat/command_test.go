package compat_test

import (
	"slices"
	"strconv"
	"strings"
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

// brokenCommands returns the facts that no longer hold, but for those whose flag or removed command the changelog names.
func brokenCommands(then, today sets.Set[string], changes breakingChanges) []string {
	return slices.DeleteFunc(sets.List(then.Difference(today)), func(fact string) bool {
		command, rest, _ := strings.Cut(fact, " --")
		flag, _, _ := strings.Cut(rest, " ")
		// An inherited flag is named once, with the command that has it.
		for words := strings.Fields(command); len(words) > 0; words = words[:len(words)-1] {
			path := strings.Join(words, " ")
			if flag != "" && changes.name(path+" --"+flag) || !today.Has(path) && changes.name(path) {
				return true
			}
		}
		return false
	})
}

func TestCommandsAndFlagsChangeOnlyAsTheChangelogSays(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		require.Empty(t, brokenCommands(r.lines("commands.txt"), commandFacts(), breakingChangesAfter(t, r)), "see docs/compatibility.md")
	})
}

func TestAChangelogEntryExcusesOnlyWhatItNames(t *testing.T) {
	today := sets.New("skein", "skein hub")
	gone := []string{"skein hub --id takes string", "skein hub --quiet is -q", "skein old", "skein old --all takes bool"}
	then := today.Clone().Insert(gone...)
	require.Empty(t, brokenCommands(then, today, "Drop skein --quiet and skein old. Replace skein hub --id."))
	require.Equal(t, gone, brokenCommands(then, today, "Restart skein hub, with skein hub --id-file or --quiet, or run skein older."))

	lost := []string{"A/v1.spec.b defaults to 1", "A/v1.spec.b is integer"}
	require.Equal(t, lost[1:], brokenSchemas(sets.New(lost...), sets.New[string](), "A/v1.spec.b is gone."))
	require.Equal(t, lost, brokenSchemas(sets.New(lost...), sets.New[string](), "A/v1.spec.b.c is gone."))
	require.Len(t, brokenSchemas(sets.New("A/v1 is object"), sets.New("A/v1 is object", "A/v1 requires b"), "A/v1 requires b."), 1)
}

func TestTheGeneratorReadsItsConfigWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		config, err := codegen.ReadConfig(r.path("skein.yaml"))
		require.NoError(t, err)
		read, err := yaml.Marshal(config)
		require.NoError(t, err)
		requireSubset(t, parse[any](t, string(read)), parse[any](t, r.text("skein.yaml")), "config")
	})
}
