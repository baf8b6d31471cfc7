package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ToSecret returns the Secret that registers a cluster under the convention. It holds
// file's current context alone, with the content of any file that the context names.
func ToSecret(convention Convention, namespace, cluster string, file *clientcmdapi.Config) (*corev1.Secret, error) {
	secret, err := toSecret(convention, namespace, cluster, file)
	if err != nil {
		return nil, fmt.Errorf("making the Secret of cluster %q: %w", cluster, err)
	}
	return secret, nil
}

func toSecret(convention Convention, namespace, name string, file *clientcmdapi.Config) (*corev1.Secret, error) {
	f, err := convention.form()
	if err := errors.Join(err, ValidateName(name)); err != nil {
		return nil, err
	}
	if file == nil {
		return nil, errors.New("the kubeconfig is nil")
	}
	if file, err = currentOnly(file); err != nil {
		return nil, err
	}
	if err := clientcmdapi.FlattenConfig(file); err != nil {
		return nil, fmt.Errorf("reading the files that the kubeconfig names: %w", err)
	}
	cluster, user := current(file)
	if user.TokenFile != "" {
		token, err := os.ReadFile(user.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("reading the token: %w", err)
		}
		user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
	}
	if _, err := restConfig(file); err != nil {
		return nil, err
	}

	secret := &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: f.namePrefix + name + f.nameSuffix},
		Type:       f.secretType,
	}
	if f.label != "" {
		secret.Labels = map[string]string{f.label: cmp.Or(f.labelValue, name)}
	}
	if secret.Data, err = f.encode(name, assemble(name, cluster, user)); err != nil {
		return nil, err
	}
	for _, data := range secret.Data {
		if len(data) > maxSize {
			return nil, errorf(ReasonOversized, "the kubeconfig has %d bytes and the limit is %d; shorten its CA bundle", len(data), maxSize)
		}
	}
	return secret, nil
}

// FromRESTConfig returns a kubeconfig with one context, called name, that connects as config does.
// Settings that are Go functions, a proxy aside, cannot be written down and are left out.
func FromRESTConfig(name string, config *rest.Config) (*clientcmdapi.Config, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the server address: %w", err)
	}
	// As in client-go, data wins over a path.
	unless := func(data []byte, path string) string {
		if len(data) > 0 {
			return ""
		}
		return path
	}
	cluster := &clientcmdapi.Cluster{
		Server: server.String(), TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		CertificateAuthorityData: config.CAData, CertificateAuthority: unless(config.CAData, config.CAFile),
		DisableCompression: config.DisableCompression,
	}
	if config.Proxy != nil {
		proxy, err := config.Proxy(&http.Request{URL: server})
		if err != nil {
			return nil, fmt.Errorf("finding the proxy: %w", err)
		}
		if proxy != nil {
			cluster.ProxyURL = proxy.String()
		}
	}
	// A kubeconfig has a plugin's settings for one cluster in that cluster's entry.
	if config.ExecProvider != nil && config.ExecProvider.Config != nil {
		cluster.Extensions = map[string]runtime.Object{execExtension: config.ExecProvider.Config}
	}
	user := &clientcmdapi.AuthInfo{
		Token: config.BearerToken, TokenFile: config.BearerTokenFile, Username: config.Username, Password: config.Password,
		ClientCertificateData: config.CertData, ClientCertificate: unless(config.CertData, config.CertFile),
		ClientKeyData: config.KeyData, ClientKey: unless(config.KeyData, config.KeyFile),
		Impersonate: config.Impersonate.UserName, ImpersonateUID: config.Impersonate.UID,
		ImpersonateGroups: config.Impersonate.Groups, ImpersonateUserExtra: config.Impersonate.Extra,
		AuthProvider: config.AuthProvider, Exec: config.ExecProvider,
	}
	return assemble(name, cluster, user).DeepCopy(), nil
}

// ToRESTConfig returns the configuration of file's current context, or an [*Error]. Other contexts may be broken.
// It is for a kubeconfig that you trust: unlike [Read], it accepts plugins and opens the files that the context names.
func ToRESTConfig(file *clientcmdapi.Config) (*rest.Config, error) {
	file, err := currentOnly(file)
	if err != nil {
		return nil, err
	}
	return restConfig(file)
}
