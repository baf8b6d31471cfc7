package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/policy/plan"
	"github.com/skein/skein/internal/yaml"
)

type planFlags struct {
	files
	live, explain bool
	output        format
	opts          plan.Options
}

func newPlan(g *globals) *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan (-f FILE | --live)",
		Short: "Show what the policies would put on each cluster",
		Long: `Plan reads clusters, policies and templates, and prints what each cluster would get. It changes nothing.
With -f alone it needs no server. With --live it starts from the hub's objects and placements, and puts the files on top.
It then also lists each copy that would be created, updated, moved, held, deleted or released.
It exits with 1 if a policy is invalid or cannot be met.`,
		Example: `  skein plan -f clusters.yaml -f shop/
  skein plan -f clusters.yaml -f shop/ --explain
  skein plan --live -f new-policy.yaml`,
		Args: onlyFlaggedFiles,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := f.plan(cmd, g)
			if err != nil {
				return printErrors(cmd, err)
			}
			if err := f.print(cmd.OutOrStdout(), result); err != nil {
				return err
			}
			return f.printProblems(cmd, result)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.opts.Namespace, "namespace", "n", metav1.NamespaceDefault, "the namespace of the documents that name none")
	flags.BoolVar(&f.opts.AllNamespaces, "propagate-namespaces", false, "send every Namespace to every cluster, with no policy")
	flags.BoolVar(&f.live, "live", false, "read the clusters, policies, templates and placements of the hub")
	flags.BoolVar(&f.explain, "explain", false, "say which policy won, why each cluster was taken or left, and what each override changed")
	f.bind(cmd)
	f.output.bind(cmd)
	return cmd
}

func (f *planFlags) plan(cmd *cobra.Command, g *globals) (*plan.Result, error) {
	if len(f.paths) == 0 && !f.live {
		return nil, errors.New("there is nothing to plan; give files with -f, or read the hub with --live")
	}
	if err := checkNamespace("--namespace", f.opts.Namespace); err != nil {
		return nil, err
	}
	if err := exitOnSignal(cmd.Context()); err != nil {
		return nil, err
	}
	documents, err := yaml.ReadManifests(f.paths, f.recursive, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	f.opts.ClusterNamespace = g.namespace
	if !f.live {
		return plan.Make(documents, f.opts)
	}
	hub, err := g.hub(cmd)
	if err != nil {
		return nil, err
	}
	return plan.MakeLive(cmd.Context(), hub.Client, documents, f.opts)
}

func (f *planFlags) print(w io.Writer, result *plan.Result) error {
	switch {
	case f.output == formatJSON:
		return result.WriteJSON(w, f.explain)
	case f.output == formatYAML:
		return result.WriteYAML(w, f.explain)
	case f.explain:
		return result.WriteExplanation(w, cell)
	default:
		return result.WriteTable(w, f.output == formatWide, cell)
	}
}

// printProblems prints the changes, the warnings and the failures after the data, where a reader sees them.
func (f *planFlags) printProblems(cmd *cobra.Command, result *plan.Result) error {
	say := printerTo(cmd.ErrOrStderr())
	if f.live && !f.output.structured() {
		// Standard output has only the table of placements, which scripts read.
		if len(result.Changes) == 0 {
			say("\nNothing would change.")
		} else {
			say("")
			if err := writeTable(cmd.ErrOrStderr(), result.ChangeTable()); err != nil {
				return err
			}
		}
	}
	for _, warning := range result.Warnings {
		say("Warning: %s", cell(warning))
	}
	if len(result.Placements)+len(result.Failures) == 0 && !f.output.structured() && !f.explain {
		say("Nothing is placed. --explain says why.")
	}
	return printErrors(cmd, errors.Join(result.Failures...))
}

// printErrors gives each of the joined errors a line of its own. It returns the last, which cobra prints.
func printErrors(cmd *cobra.Command, err error) error {
	problems := unjoin(err)
	if len(problems) == 0 {
		return nil
	}
	say := printerTo(cmd.ErrOrStderr())
	for _, problem := range problems[:len(problems)-1] {
		say("%s %s", cmd.ErrPrefix(), cell(problem.Error()))
	}
	return errors.New(cell(problems[len(problems)-1].Error()))
}

func unjoin(err error) (all []error) {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	for _, each := range joined.Unwrap() {
		all = append(all, unjoin(each)...)
	}
	return all
}
