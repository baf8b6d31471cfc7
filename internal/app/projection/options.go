// Package projection is the server of "skein projection serve": pkg/projection's controller and router on k8s.io/apiserver.
package projection

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/pflag"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	generic "k8s.io/apiserver/pkg/server/options"

	"github.com/skein/skein/pkg/projection"
)

// Options are the server's flags, named as kube-crisp's are.
type Options struct {
	serving        *generic.SecureServingOptions
	authentication *generic.DelegatingAuthenticationOptions
	authorization  *generic.DelegatingAuthorizationOptions

	controller                 projection.Options
	watch, requireAll          bool
	requireOptIn, dsnFromEnv   bool
	maxConnections             int
	caBundleFile               string
	example, kubeconfigToWrite string
	allowAnonymous             bool

	all, delegation *pflag.FlagSet
}

// NewOptions returns the defaults, bound to flags.
func NewOptions(flags *pflag.FlagSet) *Options {
	o := &Options{
		serving: generic.NewSecureServingOptions(), all: flags, delegation: &pflag.FlagSet{},
		authentication: generic.NewDelegatingAuthenticationOptions(),
		authorization:  generic.NewDelegatingAuthorizationOptions(),
	}
	flags.StringVar(&o.controller.StaticDir, "projection-dir", "", "a folder of projections to serve, followed as it changes")
	flags.BoolVar(&o.watch, "watch-projections", true, "serve the cluster's CustomResourceProjections")
	flags.BoolVar(&o.requireAll, "require-all-projections", false, "fail /readyz while any projection is not served as it is written")
	flags.BoolVar(&o.controller.HasPeers, "has-peers", false, "there are other replicas; flag the projections that are not safe then")

	flags.StringSliceVar(&o.controller.Compiler.SecretNamespaces, "datasource-namespaces", nil, "where the Secrets with DSNs may be, or * for anywhere (default: the Service's namespace)")
	flags.BoolVar(&o.requireOptIn, "require-datasource-optin", true, "read only Secrets with the label crisp.kubecrisp.io/allow-projection=true")
	flags.IntVar(&o.maxConnections, "max-open-conns-per-datasource", 10, "the most connections to one database; 0 leaves it to the projections")

	service := &o.controller.APIService
	defaults := service.WithDefaults()
	flags.BoolVar(&service.Enabled, "manage-apiservices", true, "keep an APIService for each group version")
	flags.StringVar(&service.ServiceName, "apiservice-service-name", defaults.ServiceName, "the Service in front of this server")
	flags.StringVar(&service.ServiceNamespace, "apiservice-service-namespace", "", "that Service's namespace (default: $POD_NAMESPACE, or kube-crisp)")
	flags.Int32Var(&service.Port, "apiservice-service-port", defaults.Port, "that Service's port")
	flags.StringVar(&o.caBundleFile, "apiservice-ca-bundle-file", "", "the authority of --tls-cert-file (default: the cluster verifies only a certificate that the server signs itself)")
	flags.StringVar(&service.ManagedBy, "apiservice-managed-by", defaults.ManagedBy, "the app.kubernetes.io/managed-by label of this server's APIServices")
	flags.StringSliceVar(&service.AllowedGroupSuffixes, "projection-group-suffixes", nil, "the domains whose groups may be served (default: all)")

	flags.StringVar(&o.example, "example", "", "write an example with a SQLite database into this folder, and serve it with no cluster")
	flags.BoolVar(&o.dsnFromEnv, "local-dsn-from-env", false, "read each DSN from the variable SECRET_KEY; outside a pod and without --kubeconfig, use no cluster")
	flags.StringVar(&o.kubeconfigToWrite, "write-kubeconfig", "", "with no cluster, the file to write a kubeconfig for this server to")
	flags.BoolVar(&o.allowAnonymous, "insecure-allow-anonymous", false, "with no cluster, let anyone read and write on an address that is not loopback")
	o.addGenericFlags(flags)
	return o
}

// addGenericFlags shows only the common ones of k8s.io/apiserver's flags, since the help for all of them is very long.
func (o *Options) addGenericFlags(flags *pflag.FlagSet) {
	o.serving.BindAddress, o.serving.BindPort, o.serving.Required, o.serving.ServerCert.CertDirectory = nil, 6443, true, ""
	shown := map[string]string{
		"bind-address":         "the address to listen on (default: all, or 127.0.0.1 with no cluster)",
		"secure-port":          "the port to serve HTTPS on",
		"tls-cert-file":        "the server's certificate (default: one that it signs itself)",
		"tls-private-key-file": "that certificate's key",
	}
	o.authentication.AddFlags(o.delegation)
	o.authorization.AddFlags(o.delegation)
	added := &pflag.FlagSet{}
	o.serving.AddFlags(added)
	added.AddFlagSet(o.delegation)
	added.VisitAll(func(flag *pflag.Flag) { flag.Usage, flag.Hidden = shown[flag.Name], shown[flag.Name] == "" })
	flags.AddFlagSet(added)
}

// NeedsCluster is false for a server that answers whoever reaches it. clusterNamed says that the user has asked for one.
// $KUBECONFIG does not count as asking: a trial on a laptop must not register itself with the current context.
func (o *Options) NeedsCluster(clusterNamed bool) bool {
	inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != ""
	return clusterNamed || o.example == "" && (!o.dsnFromEnv || inPod)
}

// Complete checks the flags against each other, before anything is started or written.
func (o *Options) Complete(withCluster bool) (err error) {
	if withCluster {
		err = o.completeForCluster()
	} else {
		err = o.completeStandalone()
	}
	o.controller.APIService = o.controller.APIService.WithDefaults()
	o.controller.Compiler.InsecureAllowUnlabelledSecrets = !o.requireOptIn
	o.controller.Pools = projection.NewPools(o.maxConnections)
	if o.dsnFromEnv {
		o.controller.Compiler.LookupDSN = dsnFromEnv
	}
	if o.maxConnections < 0 {
		err = errors.Join(err, errors.New("--max-open-conns-per-datasource cannot be negative"))
	}
	return errors.Join(err, o.checkSources(), utilerrors.NewAggregate(o.serving.Validate()))
}

func (o *Options) completeStandalone() (err error) {
	o.watch, o.controller.APIService.Enabled = false, false
	if o.serving.BindAddress == nil {
		o.serving.BindAddress = net.IPv4(127, 0, 0, 1)
	}
	if !o.serving.BindAddress.IsLoopback() && !o.allowAnonymous {
		err = fmt.Errorf("with no cluster to say who may do what, anyone who reaches %s could change the rows; pass --kubeconfig, or --insecure-allow-anonymous", o.serving.BindAddress)
	}
	o.delegation.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = errors.Join(err, fmt.Errorf("--%s would have no effect with no cluster; pass --kubeconfig", flag.Name))
		}
	})
	return err
}

func (o *Options) completeForCluster() (err error) {
	for _, name := range []string{"example", "write-kubeconfig", "insecure-allow-anonymous"} {
		if o.all.Changed(name) {
			err = errors.Join(err, fmt.Errorf("--%s is for a server with no cluster; see --local-dsn-from-env", name))
		}
	}
	if o.serving.BindAddress == nil {
		o.serving.BindAddress = net.IPv4zero
	}
	return errors.Join(err, o.completeSecretNamespaces(), o.readCABundle(), utilerrors.NewAggregate(o.authentication.Validate()))
}

func (o *Options) checkSources() error {
	dir := o.controller.StaticDir
	switch {
	case o.example != "" && (dir != "" || o.dsnFromEnv):
		return errors.New("--example cannot be used with --projection-dir or --local-dsn-from-env")
	case o.example == "" && dir == "" && !o.watch:
		return errors.New("nothing would be served; pass --projection-dir")
	case dir == "":
		return nil
	}
	if _, err := os.ReadDir(dir); err != nil {
		return fmt.Errorf("--projection-dir: %w", err)
	}
	return nil
}
