package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // The one auth-provider that kubectl has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/internal/kube/redacted"
)

const hubTimeout = 30 * time.Second

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(builtin.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme),
		policy.AddToScheme(scheme), placement.AddToScheme(scheme), search.AddToScheme(scheme))
}

func (g *globals) hubConfig() (*rest.Config, error) { return g.findCluster("hub") }

// findCluster finds a cluster as kubectl would. role is what messages call it.
func (g *globals) findCluster(role string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	path := g.kubeconfig
	if named := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)); path == "" && len(named) == 1 {
		path = named[0]
	}
	var config *rest.Config
	var err error
	if path != "" {
		var admin enroll.Admin
		admin, err = loadKubeconfig(path, g.context, "--context")
		config = admin.Config
	} else if err = kubefile.CheckAll(rules.GetLoadingPrecedence()); err == nil {
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: g.context}).ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no %s is configured; pass --kubeconfig or set KUBECONFIG", role)
	}
	if err == nil {
		err = checkAddress(config)
	}
	if err != nil {
		return nil, fmt.Errorf("finding the %s: %w", role, err)
	}
	config.QPS = -1
	return config, nil
}

// logIn waits for config's login plugin, if it has one, so that the timeouts of later requests need not.
func logIn(ctx context.Context, config *rest.Config) error {
	if config.ExecProvider == nil {
		return nil
	}
	return enroll.Probe(ctx, config)
}

// hub returns a client for single requests.
func (g *globals) hub(cmd *cobra.Command) (enroll.Hub, error) {
	config, err := g.hubConfig()
	if err != nil {
		return enroll.Hub{}, err
	}
	scheme, err := newScheme()
	if err != nil {
		return enroll.Hub{}, err
	}
	if err := enroll.Probe(cmd.Context(), config); err != nil {
		return enroll.Hub{}, fmt.Errorf("the hub: %w", err)
	}
	config.Timeout = hubTimeout
	c, err := client.New(config, client.Options{Scheme: scheme})
	return enroll.Hub{Client: c, Namespace: g.namespace, Say: printerTo(cmd.ErrOrStderr())}, err
}

// loadKubeconfig reads a file of the user's own, which may run plugins and name other files. contextOption is how the user chooses a context.
func loadKubeconfig(path, context, contextOption string) (enroll.Admin, error) {
	if strings.Contains(path, "\n") {
		return enroll.Admin{}, errors.New("a kubeconfig's content was given where its path belongs; write it to a file")
	}
	admin, err := readKubeconfig(path, context, contextOption)
	if err != nil {
		return admin, fmt.Errorf("kubeconfig %s: %w", path, err)
	}
	return admin, nil
}

func loadMemberKubeconfig(path, context string) (enroll.Admin, error) {
	return loadKubeconfig(path, context, "--member-context")
}

func readKubeconfig(path, context, contextOption string) (admin enroll.Admin, err error) {
	if admin.File, err = filepath.Abs(path); err != nil {
		return admin, err
	}
	file, err := kubefile.Read(admin.File)
	if err != nil {
		return admin, err
	}
	admin.Context = cmp.Or(context, file.CurrentContext)
	chosen := file.Contexts[admin.Context]
	if chosen == nil {
		return admin, fmt.Errorf("it has no context %q; choose one of %q with %s", admin.Context, slices.Sorted(maps.Keys(file.Contexts)), contextOption)
	}
	if chosen.AuthInfo != "" && file.AuthInfos[chosen.AuthInfo] == nil {
		return admin, fmt.Errorf("context %q names the user %q, which the file lacks", admin.Context, chosen.AuthInfo)
	}
	if err := redacted.Check(file, admin.Context); err != nil {
		return admin, err
	}
	if err := clientcmd.ResolveConfigPaths(file, filepath.Dir(admin.File)); err != nil {
		return admin, err
	}
	// An auth-provider saves the tokens that it has refreshed into the file, since the old ones may stop working.
	source := &clientcmd.ClientConfigLoadingRules{ExplicitPath: admin.File}
	admin.Config, err = clientcmd.NewNonInteractiveClientConfig(*file, admin.Context, &clientcmd.ConfigOverrides{}, source).ClientConfig()
	if err != nil {
		return admin, err
	}
	return admin, checkAddress(admin.Config)
}

// checkAddress makes sure that messages can quote the address.
func checkAddress(config *rest.Config) error {
	if server, _, err := rest.DefaultServerUrlFor(config); err != nil || server.User != nil {
		return errors.New("the server's address is unusable; write it as https://host:port, with no password")
	}
	return nil
}
