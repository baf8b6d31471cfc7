package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"

	cluster "github.com/skein/skein/api/multicluster/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/report"
)

type statusCommand struct {
	*globals
	query  report.Query
	output format
}

func newStatus(g *globals) *cobra.Command {
	c := &statusCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "status [KIND/NAME]",
		Short: "Show what is wrong in the fleet, or how a template or a policy is doing on each cluster",
		Long: `With no argument, status lists the problems of the clusters, the policies and the templates, each with its cause.
For a template or a policy, it also shows each cluster's replicas and health, and the rule that chose it or left it out.

It reads what skein hub --controllers policy has stored on the hub, and asks no member.
It exits with 2 if there is a problem, and with 3 if the answer is partial, as when that controller has stopped or a cluster with a copy cannot be read.`,
		Example: "  skein status\n  skein status deploy/till -n shop\n  skein status pp/till -o json\n  skein status --clusters east",
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := c.read(cmd, args)
			if err != nil {
				return printErrors(cmd, err)
			}
			return c.print(cmd, result)
		},
	}
	c.output.bind(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.query.Namespace, "namespace", "n", "", "the namespace to look in (default: all)")
	flags.BoolP("all-namespaces", "A", false, "look in all namespaces, which is the default")
	flags.StringSliceVar(&c.query.Clusters, "clusters", nil, "the clusters to show (default: all)")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return cmd
}

func (c *statusCommand) read(cmd *cobra.Command, args []string) (*report.Report, error) {
	resource, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if len(args) > 2 || len(args) > 0 && (resource == "" || name == "" || strings.Contains(name, "/")) {
		return nil, fmt.Errorf("expected one object, as in deploy/till, or none, and got %q", strings.Join(args, " "))
	}
	if c.query.Namespace != "" {
		if err := checkNamespace("--namespace", c.query.Namespace); err != nil {
			return nil, err
		}
	}
	hub, err := c.hub(cmd)
	if err == nil && resource != "" {
		err = c.setSubject(resource, name)
	}
	if err != nil {
		return nil, err
	}
	c.query.ClusterNamespace = c.namespace
	return report.Read(cmd.Context(), hub.Client, c.query)
}

func (c *statusCommand) setSubject(resource, name string) error {
	// The hub may also have another project's Clusters, such as Karmada's or Cluster API's.
	if strings.TrimSuffix(strings.ToLower(resource), "s") == "cluster" {
		c.query.Clusters = append(c.query.Clusters, name)
		return nil
	}
	config, err := c.hubConfig()
	if err != nil {
		return err
	}
	config.Timeout = hubTimeout
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	server := memory.NewMemCacheClient(direct)
	mapping, err := mappingOf(server, resource)
	switch {
	case err == nil && mapping.Resource.Group == cluster.SchemeGroupVersion.Group:
		c.query.Clusters = append(c.query.Clusters, name)
		return nil
	case meta.IsNoMatchError(err):
		return fmt.Errorf("the hub has no kind %q%s", resource, kindHint(server, resource))
	case err != nil:
		return fmt.Errorf("finding the kind %q on the hub: %w", resource, err)
	}
	// As in kubectl, a namespace has no effect on an object that has none. It does choose among a cluster policy's templates.
	if mapping.Scope.Name() == meta.RESTScopeNameRoot && mapping.Resource.Group != policy.SchemeGroupVersion.Group {
		c.query.Namespace = ""
	}
	c.query.Kind, c.query.Name = mapping.GroupVersionKind, name
	return nil
}

func (c *statusCommand) print(cmd *cobra.Command, result *report.Report) (err error) {
	if c.output.structured() {
		err = writeDocument(cmd.OutOrStdout(), c.output, result)
	} else {
		err = writeReport(cmd.OutOrStdout(), result, c.output == formatWide)
	}
	if err != nil {
		return err
	}
	say := printerTo(cmd.ErrOrStderr())
	for _, warning := range result.Warnings {
		say("Warning: %s", cell(warning))
	}
	err = partialAnswer(result.MissingClusters)
	if len(result.MissingKinds) > 0 {
		err = errors.Join(err, exitError{fmt.Errorf("the answer is partial, since you may not read: %s", strings.Join(result.MissingKinds, ", ")), exitPartial})
	}
	if result.Controller == report.ControllerStopped {
		err = errors.Join(err, exitError{errors.New("the answer may be out of date, since the policy controller is not known to be running"), exitPartial})
	}
	switch checked := result.Checked; {
	case err != nil:
		return err
	case len(result.Problems) > 0:
		cmd.SilenceErrors = true // The problems are the answer, and the command has not failed.
		return exitError{errors.New("there are problems"), exitProblems}
	case c.query.Name == "" && result.Controller == report.ControllerUnknown:
		say("No problems, as last stored by the hub (clusters: %d, policies: %d, templates: %d).", checked.Clusters, checked.Policies, checked.Templates)
	case c.query.Name == "":
		say("No problems (clusters: %d, policies: %d, templates: %d).", checked.Clusters, checked.Policies, checked.Templates)
	}
	return nil
}
