package providers

import (
	"cmp"
	"fmt"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	strictjson "sigs.k8s.io/json"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

// ContextExtension names the extension of a kubeconfig's context that holds the cluster's labels,
// and the only namespaces that its credentials can read, under the keys labels and namespaces.
const ContextExtension = "skein.dev/cluster"

// kubeContext is all that one context's registration is made from. Two that are deeply equal give the same one.
type kubeContext struct {
	path, name string
	context    *clientcmdapi.Context
	// These two are nil if the kubeconfig lacks them.
	cluster *clientcmdapi.Cluster
	user    *clientcmdapi.AuthInfo
	// files are those that the cluster and the user name, by path.
	files map[string]content
}

func newKubeContext(path, name string, config *clientcmdapi.Config, read func(path string) content) kubeContext {
	c := kubeContext{path: path, name: name, context: config.Contexts[name], files: map[string]content{}}
	var paths []string
	if c.cluster = config.Clusters[c.context.Cluster]; c.cluster != nil {
		paths = append(paths, c.cluster.CertificateAuthority)
	}
	if c.user = config.AuthInfos[c.context.AuthInfo]; c.user != nil {
		paths = append(paths, c.user.ClientCertificate, c.user.ClientKey, c.user.TokenFile)
	}
	for _, path := range paths {
		if path != "" {
			c.files[path] = read(path)
		}
	}
	return c
}

func (c kubeContext) registration(name string) multicluster.Registration {
	r := multicluster.Registration{Name: name}
	settings, err := readExtension(c.context.Extensions[ContextExtension])
	if err == nil {
		r.Labels, r.Namespaces = settings.Labels, settings.Namespaces
		r.Config, err = c.restConfig()
	}
	if err != nil {
		r.Err = fmt.Errorf("%s: %w", c.path, err)
	}
	return r
}

// restConfig has the files' content in place of their paths, so that the watcher probes a change before it uses it.
func (c kubeContext) restConfig() (*rest.Config, error) {
	cluster, user := c.cluster.DeepCopy(), c.user.DeepCopy()
	var err error
	if cluster != nil {
		err = c.inline(&cluster.CertificateAuthority, &cluster.CertificateAuthorityData)
	}
	if user != nil {
		var token []byte
		// As in client-go, a token file wins over a token, unless it cannot be read.
		tokenErr := c.inline(&user.TokenFile, &token)
		if user.Token, user.TokenFile = cmp.Or(string(token), user.Token), ""; user.Token == "" {
			err = cmp.Or(err, tokenErr)
		}
		err = cmp.Or(err, c.inline(&user.ClientCertificate, &user.ClientCertificateData), c.inline(&user.ClientKey, &user.ClientKeyData))
	}
	if err != nil {
		return nil, err
	}
	return kubeconfig.ToRESTConfig(&clientcmdapi.Config{
		Contexts:  map[string]*clientcmdapi.Context{c.name: c.context},
		Clusters:  map[string]*clientcmdapi.Cluster{c.context.Cluster: cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{c.context.AuthInfo: user},
	})
}

// inline leaves a path that comes with data too, which client-go refuses.
func (c kubeContext) inline(path *string, data *[]byte) error {
	switch file := c.files[*path]; {
	case *path == "" || len(*data) > 0:
	case file.failure != "":
		return errorf(ReasonUnreadable, "cannot read %s: %s", *path, file.failure)
	case strings.TrimSpace(file.text) == "":
		return errorf(ReasonUnreadable, "%s is empty; fill it in", *path)
	default:
		*path, *data = "", []byte(file.text)
	}
	return nil
}

type contextSettings struct {
	Labels     map[string]string `json:"labels"`
	Namespaces []string          `json:"namespaces"`
}

func readExtension(extension runtime.Object) (settings contextSettings, err error) {
	raw, ok := extension.(*runtime.Unknown)
	if !ok {
		return settings, nil
	}
	faults, err := strictjson.UnmarshalStrict(raw.Raw, &settings, strictjson.DisallowUnknownFields)
	if err != nil {
		return settings, errorf(kubeconfig.ReasonMalformed,
			"the extension %s must have labels as a mapping of strings and namespaces as a list of them; quote a value such as 1 or true", ContextExtension)
	}
	for _, fault := range metavalidation.ValidateLabels(settings.Labels, field.NewPath("labels")) {
		faults = append(faults, fault)
	}
	if err := checkNamespaces(settings.Namespaces); err != nil {
		faults = append(faults, err)
	}
	if len(faults) > 0 {
		return settings, errorf(kubeconfig.ReasonMalformed, "the extension %s: %v; correct it", ContextExtension, faults[0])
	}
	return settings, nil
}

func checkNamespaces(namespaces []string) error {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%.80q is not a namespace's name", namespace)
		}
	}
	return nil
}
