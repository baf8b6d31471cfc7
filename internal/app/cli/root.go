// Package cli is the skein command.
package cli

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/pkg/kubeconfig"
)

// Main runs the command and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	root := NewRoot()
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		return exitStatus(err) // cobra has printed it.
	}
	return 0
}

// exitOnSignal lets a signal end the process at once. It is for a command with nothing to clean up, whose work takes no context.
func exitOnSignal(ctx context.Context) error {
	signal.Reset(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return ctx.Err()
}

// globals are the flags that every command shares.
type globals struct {
	kubeconfig, context string
	namespace           string
	conventions         []string
	secrets             kubeconfig.Options
}

// NewRoot returns the command, with all that are under it.
func NewRoot() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:          "skein",
		Short:        "Join, watch and run fleets of Kubernetes clusters",
		Version:      Version(),
		SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Annotations[ownLogger] == "" {
				setLogger(logr.Discard())
			}
			return g.complete()
		},
	}
	root.SetVersionTemplate("skein {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // cobra's own would also take -v.
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})

	flags := root.PersistentFlags()
	flags.StringVar(&g.kubeconfig, "kubeconfig", "", "the hub's kubeconfig, or for sync the member's (default: $KUBECONFIG, ~/.kube/config, or the pod's account)")
	flags.StringVar(&g.context, "context", "", "the context of that kubeconfig")
	flags.StringVar(&g.namespace, "cluster-namespace", enroll.DefaultClusterNamespace, "the hub's namespace for cluster Secrets")
	flags.StringSliceVar(&g.conventions, "secret-conventions", []string{string(kubeconfig.Skein), string(kubeconfig.SKV2)},
		fmt.Sprintf("the forms of cluster Secret to read, out of %s", kubeconfig.Conventions()))
	flags.StringArrayVar(&g.secrets.AllowedPrograms, "allow-program", nil, "a login plugin that a cluster Secret may run, with any leading arguments; repeat it for more")
	flags.BoolVar(&g.secrets.InsecureAllowExec, "insecure-allow-exec", false, "let a cluster Secret run any program")
	flags.BoolVar(&g.secrets.InsecureAllowFiles, "insecure-allow-files", false, "let a cluster Secret read local files")

	root.AddCommand(
		group("dev", "Run clusters on this machine", newDevUp(g)),
		group("cluster", "Join, list and remove the hub's clusters", newJoin(g), newList(g), newLeave(g)),
		group("projection", "Serve SQL rows as Kubernetes resources", newProjectionServe(g), newProjectionValidate()),
		newWatch(g), newHub(g), newPlan(g), newStatus(g), newConvert(g), newSearch(g), newSync(g), newCRDs(), newGen(), newVersion(),
	)
	return root
}

func (g *globals) complete() error {
	// The conventions are not set yet, so only a program can be at fault.
	if _, err := g.secrets.Enabled(); err != nil {
		return fmt.Errorf("--allow-program: %w", err)
	}
	for _, name := range g.conventions {
		g.secrets.Conventions = append(g.secrets.Conventions, kubeconfig.Convention(name))
	}
	if _, err := g.secrets.Enabled(); err != nil {
		return fmt.Errorf("--secret-conventions: %w", err)
	}
	return checkNamespace("--cluster-namespace", g.namespace)
}

func checkNamespace(flag, name string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("%s: %q is not a namespace's name: %s", flag, name, problems[0])
	}
	return nil
}

// group fails on an unknown subcommand, where cobra would print its help and succeed.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s %s?", args[0], cmd.CommandPath(), near[0])
		}
		return fmt.Errorf("unknown command %q; see %s --help", args[0], cmd.CommandPath())
	}
	cmd.AddCommand(commands...)
	return cmd
}

// exactlyOne is cobra.ExactArgs(1) with a message that says what is missing.
func exactlyOne(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one argument and got %d; usage: %s", len(args), cmd.UseLine())
	}
	return nil
}

// ownLogger is the annotation of a command that calls setLogger itself, since only the first call counts.
const ownLogger = "ownLogger"

func setLogger(logger logr.Logger) {
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)
}

// printerTo returns a printer of whole lines that goroutines can share.
func printerTo(w io.Writer) func(format string, args ...any) { return log.New(w, "", 0).Printf }
