package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/internal/yaml"
)

// memberFlags name an administrator's access to a member.
type memberFlags struct{ kubeconfig, context, namespace string }

func (m *memberFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&m.kubeconfig, "member-kubeconfig", "", "an administrator's kubeconfig for the member; it is never stored")
	cmd.Flags().StringVar(&m.context, "member-context", "", "the context of the member's kubeconfig")
	cmd.Flags().StringVar(&m.namespace, "member-namespace", "", `the member's namespace for the ServiceAccount (default "`+enroll.DefaultAccountNamespace+`")`)
}

// load returns nil if no kubeconfig was named.
func (m *memberFlags) load() (*enroll.Admin, error) {
	if m.namespace != "" {
		if err := checkNamespace("--member-namespace", m.namespace); err != nil {
			return nil, err
		}
	}
	if m.kubeconfig == "" {
		if m.context != "" {
			return nil, errors.New("--member-context needs --member-kubeconfig")
		}
		return nil, nil
	}
	admin, err := loadMemberKubeconfig(m.kubeconfig, m.context)
	return &admin, err
}

func newJoin(g *globals) *cobra.Command {
	var (
		joining           enroll.JoinOptions
		member            memberFlags
		roles, namespaces []string
		rules             files
		lifetime          time.Duration
	)
	cmd := &cobra.Command{
		Use:   "join NAME --member-kubeconfig FILE",
		Short: "Give the hub an account on a cluster",
		Long: `Join makes a ServiceAccount on the member, binds roles to it, and stores its token in a Secret on the hub.
It tries the token first, and fails if the address refuses it. With no role, the account can read everything but Secrets.

With -f, the account gets the rules of the ClusterRoles and Roles in a file, such as kubebuilder's config/rbac/role.yaml.
With --token-lifetime, the token is a short one, which skein hub renews.

Run again, it keeps a long token, or a short one's lifetime, and changes the roles to the given ones, if any are.`,
		Example: `  skein cluster join east --member-kubeconfig east.kubeconfig --cluster-role mesh --label env=prod
  skein cluster join west --member-kubeconfig west.kubeconfig --role mesh --namespace shop
  skein cluster join north --member-kubeconfig north.kubeconfig -f config/rbac/role.yaml --token-lifetime 24h`,
		Args: exactlyOne,
		RunE: func(cmd *cobra.Command, args []string) error {
			admin, err := member.load()
			if err != nil {
				return err
			}
			if admin == nil {
				return errors.New("--member-kubeconfig is required")
			}
			joining.Name, joining.Admin, joining.AccountNamespace, joining.Secrets = args[0], *admin, member.namespace, g.secrets
			if joining.Roles, joining.Rules, err = readAccess(cmd, roles, namespaces, rules); err != nil {
				return err
			}
			if cmd.Flag("token-lifetime").Changed {
				joining.TokenLifetime = &lifetime
			}
			hub, err := g.hub(cmd)
			if err != nil {
				return err
			}
			if err := hub.Join(cmd.Context(), joining); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "cluster %s joined\n", joining.Name)
			return err
		},
	}
	member.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&joining.Server, "server", "", "the address at which the hub reaches the member (default: that of an earlier join, or else the one in its kubeconfig)")
	flags.StringSliceVar(&joining.ClusterRoles, "cluster-role", nil, "a ClusterRole of the member to bind in all namespaces; repeatable")
	flags.StringSliceVar(&roles, "role", nil, "a Role or ClusterRole to bind in each --namespace, or NAMESPACE/ROLE; repeatable")
	flags.StringSliceVarP(&namespaces, "namespace", "n", nil, "a namespace of the member for --role, and for the rules of -f that name none; repeatable")
	rules.bind(cmd)
	cmd.Flag("filename").Usage = "a file or a folder of ClusterRoles and Roles whose rules the account gets, or - for standard input; repeatable"
	flags.DurationVar(&lifetime, "token-lifetime", 0,
		"store a token that lasts this long, at least 10m, for skein hub to renew; 0 is a long token (default: that of an earlier join, or else 0)")
	flags.BoolVar(&joining.ReadOnly, "read-only", false, "drop the roles of an earlier join, and go back to the default")
	flags.StringToStringVar(&joining.Labels, "label", nil, "a label of the KubernetesCluster, as key=value; repeatable")
	flags.StringVar(&joining.Spec.Provider, "provider", "", "who runs the cluster")
	flags.StringVar(&joining.Spec.Region, "region", "", "where the cluster runs")
	flags.StringSliceVar(&joining.Spec.Zones, "zone", nil, "a zone that the cluster spans; repeatable")
	cmd.MarkFlagsMutuallyExclusive("read-only", "cluster-role")
	cmd.MarkFlagsMutuallyExclusive("read-only", "role")
	cmd.MarkFlagsMutuallyExclusive("read-only", "filename")
	return cmd
}

// readAccess returns what --role and -f grant.
func readAccess(cmd *cobra.Command, roles, namespaces []string, f files) (placed []types.NamespacedName, rules enroll.Rules, err error) {
	for _, namespace := range namespaces {
		if err := checkNamespace("--namespace", namespace); err != nil {
			return nil, nil, err
		}
	}
	var usedByRoles, usedByRules bool
	if placed, usedByRoles, err = placeRoles(roles, namespaces); err != nil {
		return nil, nil, err
	}
	if len(f.paths) > 0 {
		documents, err := yaml.ReadManifests(f.paths, f.recursive, cmd.InOrStdin())
		if err == nil {
			rules, usedByRules, err = enroll.ReadRules(documents, namespaces)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("reading the rules: %w", err)
		}
	}
	if len(namespaces) > 0 && !usedByRoles && !usedByRules {
		return nil, nil, errors.New("--namespace needs a --role to bind in it, or rules that name no namespace; the hub's namespace is --cluster-namespace")
	}
	return placed, rules, nil
}

func placeRoles(roles, namespaces []string) (placed []types.NamespacedName, usedNamespaces bool, err error) {
	for _, role := range roles {
		in := namespaces
		if namespace, name, qualified := strings.Cut(role, "/"); qualified {
			in, role = []string{namespace}, name
		} else {
			usedNamespaces = true
		}
		if len(in) == 0 {
			return nil, false, fmt.Errorf("--role %s needs --namespace; use --cluster-role for all namespaces", role)
		}
		for _, namespace := range in {
			if err := checkNamespace("--role "+role, namespace); err != nil {
				return nil, false, err
			}
			placed = append(placed, types.NamespacedName{Namespace: namespace, Name: role})
		}
	}
	return placed, usedNamespaces, nil
}
