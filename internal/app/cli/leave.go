package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/enroll"
)

func newLeave(g *globals) *cobra.Command {
	var member memberFlags
	leaving := enroll.LeaveOptions{Load: loadMemberKubeconfig}
	cmd := &cobra.Command{
		Use:   "leave NAME",
		Short: "Take a cluster out of the fleet",
		Long: `Leave deletes the cluster's Secret and KubernetesCluster on the hub, and then the account that join made on the member.
For that it uses --member-kubeconfig, or else the file that join was given, if it is still there.

Before it deletes the account, it waits for the programs that have a ClusterLeaving hook. If one has not finished
after --timeout, leave names it and fails, and the account stays. Run leave again to go on.

What policies have put on the member stays there. Leave lists it, with the commands that remove it.
A member that is gone leaves all the same, with a warning.`,
		Example:           "  skein cluster leave east --release-finalizer example.com/cleanup",
		Args:              exactlyOne,
		ValidArgsFunction: g.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if leaving.Timeout < 0 {
				return fmt.Errorf("--timeout: %v is negative", leaving.Timeout)
			}
			leaving.Name, leaving.AccountNamespace, leaving.Secrets = args[0], member.namespace, g.secrets
			for _, name := range []string{"kubeconfig", "context", "cluster-namespace"} {
				if flag := cmd.Flag(name); flag.Changed {
					leaving.HubFlags = append(leaving.HubFlags, "--"+name, flag.Value.String())
				}
			}
			if leaving.Admin, err = member.load(); err != nil {
				return err
			}
			hub, err := g.hub(cmd)
			if err != nil {
				return err
			}
			if err := hub.Leave(cmd.Context(), leaving); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "cluster %s left\n", leaving.Name)
			return err
		},
	}
	member.bind(cmd)
	cmd.Flags().StringSliceVar(&leaving.Finalizers, "release-finalizer", nil,
		"a finalizer to take off every object of the member, without running its hook; repeatable")
	cmd.Flags().DurationVar(&leaving.Timeout, "timeout", time.Minute, "how long to wait for ClusterLeaving hooks")
	cmd.Flags().BoolVar(&leaving.SkipHooks, "skip-hooks", false, "after --timeout, go on without the hooks that have not finished, as when their program is gone for good")
	cmd.Flags().StringVar(&leaving.JoinedBy, "joined-by", "", "once the Secret is gone, the hub's ID on the account to remove (default: the UID of --cluster-namespace)")
	cmd.Flags().BoolVar(&leaving.Force, "force", false, "act on --member-kubeconfig's cluster even if nothing shows that it had this name")
	return cmd
}

func (g *globals) completeCluster(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var records v1alpha1.KubernetesClusterList
	hub, err := g.hub(cmd)
	if err == nil && len(args) == 0 {
		err = hub.Client.List(cmd.Context(), &records)
	}
	if err != nil {
		cobra.CompErrorln(err.Error())
		return nil, cobra.ShellCompDirectiveError
	}
	names := make([]cobra.Completion, len(records.Items))
	for n := range records.Items {
		names[n] = records.Items[n].Name
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
