package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
)

// devContextPrefix marks the kubeconfigs that dev up may replace.
const devContextPrefix = "skein-dev-"

type devCommand struct {
	*globals
	members []string
	dir     string
	join    bool
}

func newDevUp(g *globals) *cobra.Command {
	c := &devCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a hub and members until interrupted",
		Long: `Up runs real API servers on the loopback interface, with no nodes and no controllers, and keeps nothing afterwards.
It writes DIR/NAME.kubeconfig for each member, and DIR/hub.kubeconfig last, when all is ready.

etcd and kube-apiserver come from KUBEBUILDER_ASSETS, or else are installed on first use.`,
		Example: "  skein dev up --members east,west --dir fleet",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context(), printerTo(cmd.ErrOrStderr())) },
	}
	cmd.Flags().StringSliceVar(&c.members, "members", []string{"east", "west"}, "the members' names")
	cmd.Flags().StringVar(&c.dir, "dir", "fleet", "the folder for the kubeconfigs")
	cmd.Flags().BoolVar(&c.join, "join", false, "also join the members, as cluster-admin")
	return cmd
}

func (c *devCommand) clusters() []string {
	return slices.Concat([]string{fleettest.HubName}, c.members)
}

func (c *devCommand) path(cluster string) string { return filepath.Join(c.dir, cluster+".kubeconfig") }

func (c *devCommand) run(ctx context.Context, say func(string, ...any)) (err error) {
	for _, name := range c.members {
		if err := kubeconfig.ValidateName(name); err != nil {
			return fmt.Errorf("--members: %w", err)
		}
	}
	if c.dir, err = filepath.Abs(c.dir); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(c.dir, 0o700), c.removeKubeconfigs(ctx)); err != nil {
		return err
	}
	// Ctrl-C also ends a tee behind this command, and the next line of output must not end the clean-up.
	signal.Ignore(syscall.SIGPIPE)
	defer context.AfterFunc(ctx, func() { say("Stopping...") })()

	say("Starting %s...", strings.Join(c.clusters(), ", "))
	if err = c.serve(ctx, say); errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled) {
		err = nil // An interrupt during the start is not an error.
	}
	return errors.Join(err, c.removeKubeconfigs(context.WithoutCancel(ctx)))
}

func (c *devCommand) serve(ctx context.Context, say func(string, ...any)) (err error) {
	options := fleettest.Options{Members: c.members, Unjoined: true, Namespace: c.namespace}
	if options.Scheme, err = newScheme(); err != nil {
		return err
	}
	fleet, err := fleettest.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Stop()) }()
	if err := c.setUp(ctx, fleet); err != nil {
		return err
	}
	say("Ready. In another terminal:\n\n  export KUBECONFIG=%s", shellescape.Quote(c.path(fleettest.HubName)))
	for _, name := range c.members {
		if !c.join {
			say("  skein cluster join %s --member-kubeconfig %s", name, shellescape.Quote(c.path(name)))
		}
	}
	say("  skein cluster list\n\nPress Ctrl-C to stop.")
	<-ctx.Done()
	return nil
}

func (c *devCommand) setUp(ctx context.Context, fleet *fleettest.Fleet) error {
	hub := enroll.Hub{Client: fleet.Hub.Client(), Namespace: c.namespace, Say: func(string, ...any) {}}
	if err := hub.Prepare(ctx, groupsOf(controllerNames())...); err != nil {
		return err
	}
	for _, member := range fleet.Members() {
		if err := c.writeKubeconfig(member); err != nil {
			return err
		}
		if !c.join {
			continue
		}
		admin, err := loadKubeconfig(c.path(member.Name), "", "--context")
		if err != nil {
			return err
		}
		if err := hub.Join(ctx, enroll.JoinOptions{Name: member.Name, Admin: admin, ClusterRoles: []string{"cluster-admin"}}); err != nil {
			return err
		}
	}
	return c.writeKubeconfig(fleet.Hub)
}

func (c *devCommand) writeKubeconfig(cluster *fleettest.Cluster) error {
	return kubefile.Write(c.path(cluster.Name), devContextPrefix+cluster.Name, cluster.Config())
}

// removeKubeconfigs deletes those of a fleet that has stopped, and refuses to touch any other.
func (c *devCommand) removeKubeconfigs(ctx context.Context) error {
	for _, name := range c.clusters() {
		if err := c.removeKubeconfig(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (c *devCommand) removeKubeconfig(ctx context.Context, cluster string) error {
	path := c.path(cluster)
	file, err := kubefile.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || file.Contexts[devContextPrefix+cluster] == nil:
		return fmt.Errorf("%s was not written by skein dev up; move it, or choose another --dir", path)
	case len(file.Contexts) > 1 || len(file.Clusters) > 1 || len(file.AuthInfos) > 1:
		// Other tools add theirs to the file that KUBECONFIG names.
		return fmt.Errorf("%s has other contexts or credentials by now, and stays; move it, or choose another --dir", path)
	}
	admin, err := loadKubeconfig(path, devContextPrefix+cluster, "--context")
	if err != nil {
		return err
	}
	// A fleet that has stopped refuses connections. One that is busy or suspended takes them and does not answer.
	if err := enroll.Probe(ctx, admin.Config); err == nil || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("a fleet is running in %s already; stop it, or choose another --dir", c.dir)
	}
	return os.Remove(path)
}
