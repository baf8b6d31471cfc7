package kubeconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	argoInCluster     = "https://kubernetes.default.svc"
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"
	execExtension     = "client.authentication.k8s.io/exec"
)

// argoConfig is the content of the key "config".
type argoConfig struct {
	Username           string `json:"username,omitempty"`
	Password           string `json:"password,omitempty"`
	BearerToken        string `json:"bearerToken,omitempty"`
	ProxyURL           string `json:"proxyUrl,omitempty"`
	DisableCompression bool   `json:"disableCompression,omitempty"`
	TLS                struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName,omitempty"`
		CAData     []byte `json:"caData,omitempty"`
		CertData   []byte `json:"certData,omitempty"`
		KeyData    []byte `json:"keyData,omitempty"`
	} `json:"tlsClientConfig"`
	AWS  *argoAWS  `json:"awsAuthConfig,omitempty"`
	Exec *argoExec `json:"execProviderConfig,omitempty"`
}

type argoAWS struct {
	ClusterName string `json:"clusterName"`
	RoleARN     string `json:"roleARN"`
	Profile     string `json:"profile"`
}

type argoExec struct {
	Command            string            `json:"command"`
	Args               []string          `json:"args,omitempty"`
	Env                map[string]string `json:"env,omitempty"`
	APIVersion         string            `json:"apiVersion"`
	InstallHint        string            `json:"installHint,omitempty"`
	ProvideClusterInfo bool              `json:"provideClusterInfo,omitempty"`
	Config             json.RawMessage   `json:"config,omitempty"`
}

func argoForm() *form {
	return &form{
		label: "argocd.argoproj.io/secret-type", labelValue: "cluster", secretType: corev1.SecretTypeOpaque, namePrefix: "cluster-",
		entries: argoEntries, decode: decodeArgo, encode: encodeArgo,
		otherKeys: []string{"name", "server", "namespaces"}, namespacesKey: "namespaces", keyOptional: true,
	}
}

func argoEntries(secret *corev1.Secret) []entry {
	name := strings.TrimSpace(string(secret.Data["name"]))
	// Argo CD fills in a missing name with the server's address.
	if name == "" || strings.Contains(name, "://") {
		name = secret.Name
	}
	return []entry{{name: DeriveName(name), key: "config"}}
}

func decodeArgo(secret *corev1.Secret, data []byte) (*clientcmdapi.Config, error) {
	server := strings.TrimRight(strings.TrimSpace(string(secret.Data["server"])), "/")
	if server == "" {
		return nil, errorf(ReasonMissingKey, "the Secret has no key %q; add it", "server")
	}
	if len(data) == 0 {
		data = []byte("{}") // Argo CD needs no config for its own cluster.
	}
	document, err := soleDocument(data)
	if err != nil {
		return nil, err
	}
	var config argoConfig
	if err := json.Unmarshal(document, &config); err != nil {
		return nil, errorf(ReasonMalformed, "key %q is not an Argo CD cluster configuration%s; correct it", "config", whereIn(err))
	}

	cluster := &clientcmdapi.Cluster{
		Server: server, ProxyURL: config.ProxyURL, DisableCompression: config.DisableCompression,
		InsecureSkipTLSVerify: config.TLS.Insecure, TLSServerName: config.TLS.ServerName, CertificateAuthorityData: config.TLS.CAData,
	}
	user := &clientcmdapi.AuthInfo{ClientCertificateData: config.TLS.CertData, ClientKeyData: config.TLS.KeyData}
	switch {
	case config.AWS != nil:
		user.Exec = config.AWS.exec()
	case config.Exec != nil:
		user.Exec = config.Exec.exec()
		if len(config.Exec.Config) > 0 {
			cluster.Extensions = map[string]runtime.Object{execExtension: &runtime.Unknown{Raw: config.Exec.Config, ContentType: runtime.ContentTypeJSON}}
		}
	default:
		user.Token, user.Username, user.Password = config.BearerToken, config.Username, config.Password
	}
	if server == argoInCluster && user.Exec == nil && user.Token == "" && user.Password == "" {
		// This stands for the pod's own service account, whose files fall under the same rule as any other.
		cluster = &clientcmdapi.Cluster{Server: server, CertificateAuthority: serviceAccountDir + "ca.crt"}
		user = &clientcmdapi.AuthInfo{TokenFile: serviceAccountDir + "token"}
	}
	return assemble(soleName, cluster, user), nil
}

func (a *argoAWS) exec() *clientcmdapi.ExecConfig {
	args := []string{"aws", "--cluster-name", a.ClusterName}
	if a.RoleARN != "" {
		args = append(args, "--role-arn", a.RoleARN)
	}
	if a.Profile != "" {
		args = append(args, "--profile", a.Profile)
	}
	return (&argoExec{Command: "argocd-k8s-auth", Args: args, APIVersion: "client.authentication.k8s.io/v1beta1"}).exec()
}

func (a *argoExec) exec() *clientcmdapi.ExecConfig {
	exec := &clientcmdapi.ExecConfig{
		Command: a.Command, Args: a.Args, APIVersion: a.APIVersion, InstallHint: a.InstallHint,
		ProvideClusterInfo: a.ProvideClusterInfo, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		exec.Env = append(exec.Env, clientcmdapi.ExecEnvVar{Name: name, Value: a.Env[name]})
	}
	return exec
}

func encodeArgo(name string, file *clientcmdapi.Config) (map[string][]byte, error) {
	cluster, user := current(file)
	if user.AuthProvider != nil || user.Impersonate != "" {
		return nil, errors.New("this convention has no field for an auth-provider or for impersonation")
	}
	config := argoConfig{
		Username: user.Username, Password: user.Password, BearerToken: user.Token,
		ProxyURL: cluster.ProxyURL, DisableCompression: cluster.DisableCompression,
	}
	config.TLS.Insecure, config.TLS.ServerName = cluster.InsecureSkipTLSVerify, cluster.TLSServerName
	config.TLS.CAData, config.TLS.CertData, config.TLS.KeyData = cluster.CertificateAuthorityData, user.ClientCertificateData, user.ClientKeyData
	if exec := user.Exec; exec != nil {
		config.Exec = &argoExec{
			Command: exec.Command, Args: exec.Args, Env: map[string]string{}, APIVersion: exec.APIVersion,
			InstallHint: exec.InstallHint, ProvideClusterInfo: exec.ProvideClusterInfo,
		}
		for _, variable := range exec.Env {
			config.Exec.Env[variable.Name] = variable.Value
		}
		if extension, ok := cluster.Extensions[execExtension].(*runtime.Unknown); ok {
			config.Exec.Config = extension.Raw
		}
	}
	data, err := json.Marshal(config)
	if err != nil {
		return nil, fmt.Errorf("encoding the configuration: %w", err)
	}
	return map[string][]byte{"name": []byte(name), "server": []byte(cluster.Server), "config": data}, nil
}
