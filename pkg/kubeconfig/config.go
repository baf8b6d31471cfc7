package kubeconfig

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"github.com/skein/skein/internal/kube/redacted"
)

// soleName names the context, the cluster and the user of a kubeconfig that has one of each.
const soleName = "default"

func assemble(name string, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) *clientcmdapi.Config {
	return &clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}

// current returns the parts of a kubeconfig that assemble made.
func current(file *clientcmdapi.Config) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {
	return file.Clusters[file.CurrentContext], file.AuthInfos[file.CurrentContext]
}

func currentName(file *clientcmdapi.Config) string {
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		return slices.Collect(maps.Keys(file.Contexts))[0]
	}
	return file.CurrentContext
}

// currentOnly returns a copy of the current context's cluster and user, without what has no bearing on a connection.
func currentOnly(file *clientcmdapi.Config) (*clientcmdapi.Config, error) {
	name := currentName(file)
	context := file.Contexts[name]
	switch {
	case len(file.Contexts) == 0:
		return nil, errorf(ReasonMalformed, "the kubeconfig has no context; add one")
	case name == "":
		return nil, errorf(ReasonMalformed, "the kubeconfig has %d contexts and no current-context; set it", len(file.Contexts))
	case context == nil:
		return nil, errorf(ReasonMalformed, "the kubeconfig has no context %.80q; correct current-context", name)
	case file.Clusters[context.Cluster] == nil:
		return nil, errorf(ReasonMalformed, "context %.80q names the cluster %.80q, which the kubeconfig lacks; add it", name, context.Cluster)
	case context.AuthInfo != "" && file.AuthInfos[context.AuthInfo] == nil:
		return nil, errorf(ReasonMalformed, "context %.80q names the user %.80q, which the kubeconfig lacks; add it", name, context.AuthInfo)
	}
	if err := redacted.Check(file, name); err != nil {
		return nil, errorf(ReasonMalformed, "%v", err)
	}

	cluster, user := file.Clusters[context.Cluster].DeepCopy(), file.AuthInfos[context.AuthInfo].DeepCopy()
	if user == nil {
		user = &clientcmdapi.AuthInfo{}
	}
	for key := range cluster.Extensions {
		if key != execExtension {
			delete(cluster.Extensions, key)
		}
	}
	user.Extensions = nil
	// A YAML block or a pasted value brings a newline along.
	cluster.Server, user.Token = strings.TrimRight(strings.TrimSpace(cluster.Server), "/"), strings.TrimSpace(user.Token)
	return assemble(soleName, cluster, user), nil
}

func checkSafe(file *clientcmdapi.Config, opts Options) error {
	const runs, reads = "run a program", "read a local file"
	cluster, user := current(file)
	if user.Exec != nil && !opts.InsecureAllowExec {
		if err := allowProgram(user.Exec, opts.AllowedPrograms); err != nil {
			return err
		}
	}
	for _, risk := range []struct {
		field, effect, option string
		present, allowed      bool
	}{
		{"auth-provider", runs, "InsecureAllowAuthProvider", user.AuthProvider != nil, opts.InsecureAllowAuthProvider},
		{"tokenFile", reads, "InsecureAllowFiles", user.TokenFile != "", opts.InsecureAllowFiles},
		{"client-certificate", reads, "InsecureAllowFiles", user.ClientCertificate != "", opts.InsecureAllowFiles},
		{"client-key", reads, "InsecureAllowFiles", user.ClientKey != "", opts.InsecureAllowFiles},
		{"certificate-authority", reads, "InsecureAllowFiles", cluster.CertificateAuthority != "", opts.InsecureAllowFiles},
	} {
		if risk.present && !risk.allowed {
			return errorf(ReasonUnsafe, "the kubeconfig's %s would %s; put a token or certificate data in its place, or set the option %s",
				risk.field, risk.effect, risk.option)
		}
	}
	return nil
}

func restConfig(file *clientcmdapi.Config) (*rest.Config, error) {
	cluster, _ := current(file)
	// client-go's errors would quote these addresses, with any password in them.
	if !strings.Contains(cluster.Server, "://") {
		cluster.Server = "https://" + cluster.Server
	}
	server, ok := parseURL(cluster.Server, "https", "http")
	if !ok || server.User != nil || server.RawQuery != "" || server.Fragment != "" {
		return nil, errorf(ReasonMalformed, "the kubeconfig's server is missing or unusable; write it as https://host:port, with no password or query")
	}
	if _, ok := parseURL(cluster.ProxyURL, "https", "http", "socks5"); !ok && cluster.ProxyURL != "" {
		return nil, errorf(ReasonMalformed, "the kubeconfig's proxy-url is unusable; give an http, https or socks5 URL")
	}

	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errorf(ReasonMalformed, "the kubeconfig has an %v; correct it", err)
	}
	tls := transport.TLSConfig{Insecure: config.Insecure, CAData: config.CAData, CertData: config.CertData, KeyData: config.KeyData}
	if _, err := transport.TLSConfigFor(&transport.Config{TLS: tls}); err != nil {
		return nil, errorf(ReasonMalformed, "the kubeconfig's TLS settings are unusable (%v); correct them", err)
	}
	return config, nil
}

func parseURL(raw string, schemes ...string) (*url.URL, bool) {
	parsed, err := url.Parse(raw)
	return parsed, err == nil && parsed.Hostname() != "" && slices.Contains(schemes, parsed.Scheme)
}
