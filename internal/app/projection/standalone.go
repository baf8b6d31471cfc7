package projection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/pkg/projection"
)

// contextName marks the kubeconfigs that the server may replace.
const contextName = "skein-projection"

const probeTimeout = 10 * time.Second

// dsnFromEnv reads the key dsn of the Secret orders-db from ORDERS_DB_DSN.
func dsnFromEnv(secret v1alpha1.SecretReference, key string) (string, error) {
	variable := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(secret.Name + "_" + key))
	dsn, set := os.LookupEnv(variable)
	if !set {
		return "", fmt.Errorf("the variable %s is not set", variable)
	}
	return dsn, nil
}

func allowEveryone(config *server.Config) {
	config.Authentication.Authenticator = anonymous.NewAuthenticator(nil)
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
}

// anyNamespace says that every namespace exists. kubectl asks when an object is not found, and would report this 404 in place of that.
func anyNamespace() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/namespaces/{name}", func(w http.ResponseWriter, req *http.Request) {
		responsewriters.WriteRawJSON(http.StatusOK, metav1.PartialObjectMetadata{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: req.PathValue("name")},
		}, w)
	})
	return mux
}

func (o *Options) prepareStandalone(ctx context.Context) (err error) {
	if o.example != "" {
		err = o.prepareExample(ctx)
	}
	if err != nil || o.kubeconfigToWrite == "" {
		return err
	}
	if o.kubeconfigToWrite, err = filepath.Abs(o.kubeconfigToWrite); err != nil {
		return err
	}
	return removeStaleKubeconfig(ctx, o.kubeconfigToWrite)
}

// removeStaleKubeconfig deletes that of a server which has stopped, and refuses to touch any other file.
func removeStaleKubeconfig(ctx context.Context, path string) error {
	file, err := kubefile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || file.CurrentContext != contextName || len(file.Contexts) != 1 {
		return fmt.Errorf("%s was not written by skein projection serve; move it, or choose another place", path)
	}
	if probe(ctx, file) == nil {
		return fmt.Errorf("the server of %s is still running; stop it, or choose another place", path)
	}
	return os.Remove(path)
}

// probe fails unless the very server that wrote the file answers, since no other has its certificate.
func probe(ctx context.Context, file *clientcmdapi.Config) error {
	access, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(access)
	if err != nil {
		return err
	}
	return server.RESTClient().Get().AbsPath("/livez").Timeout(probeTimeout).Do(ctx).Error()
}

// publishKubeconfig keeps a kubeconfig for this server in place from when the controller is ready until ctx ends.
func (o *Options) publishKubeconfig(ctx context.Context, controller *projection.Controller, serving *server.SecureServingInfo, say func(string, ...any)) error {
	if wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return controller.Ready(nil) == nil, nil }) != nil {
		return context.Cause(ctx)
	}
	host := o.serving.BindAddress.String()
	if o.serving.BindAddress.IsUnspecified() {
		host = "localhost"
	}
	// kubectl asks for a password if it has no credential.
	access := &rest.Config{Host: "https://" + net.JoinHostPort(host, strconv.Itoa(o.serving.BindPort)), BearerToken: "anyone"}
	access.CAData, _ = serving.Cert.CurrentCertKeyContent()
	if err := kubefile.Write(o.kubeconfigToWrite, contextName, access); err != nil {
		return err
	}
	first := "kubectl api-resources"
	if o.example != "" {
		first = "kubectl get orders --namespace acme"
	}
	say("Ready. In another terminal:\n\n  export KUBECONFIG=%s\n  %s\n\nPress Ctrl-C to stop.", shellescape.Quote(o.kubeconfigToWrite), first)
	<-ctx.Done()
	return os.RemoveAll(o.kubeconfigToWrite)
}
