package providers

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/kubeconfig"
)

// The extensions of a profile's access provider that reach the plugin.
const (
	execExtension = "client.authentication.k8s.io/exec"
	argsExtension = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args"
	envExtension  = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs"
)

// What a provider file lets a profile do with the plugin's arguments and environment.
const (
	policyIgnore            = "Ignore"
	policyAppend            = "Append"
	policyAppendIfNotExists = "AppendIfNotExists"
	policyReplace           = "Replace"
)

// providerFile is the operator's list of plugins, in the format of sigs.k8s.io/cluster-inventory-api.
type providerFile struct {
	Providers []accessPlugin `yaml:"providers"`
}

type accessPlugin struct {
	Name string `yaml:"name"`
	Exec struct {
		APIVersion string   `yaml:"apiVersion"`
		Command    string   `yaml:"command"`
		Args       []string `yaml:"args"`
		Env        []struct {
			Name  string `yaml:"name"`
			Value string `yaml:"value"`
		} `yaml:"env"`
		InstallHint        string `yaml:"installHint"`
		ProvideClusterInfo bool   `yaml:"provideClusterInfo"`
		// InteractiveMode has no effect: a controller has nobody to ask.
		InteractiveMode string `yaml:"interactiveMode"`
	} `yaml:"execConfig"`
	ArgsPolicy string `yaml:"profileSourcedCLIArgsPolicy"`
	EnvPolicy  string `yaml:"profileSourcedEnvVarsPolicy"`
}

func readProviderFile(path string) (providerFile, error) {
	file, err := yaml.ReadConfig[providerFile](path)
	if err != nil {
		return file, err
	}
	if len(file.Providers) == 0 {
		return file, fmt.Errorf("%s: providers is missing or empty; add one, with a name and an execConfig", path)
	}
	for n, plugin := range file.Providers {
		if err := plugin.check(file.Providers[:n]); err != nil {
			return file, fmt.Errorf("%s: providers[%d]: %w", path, n, err)
		}
	}
	return file, nil
}

func (p accessPlugin) check(earlier []accessPlugin) error {
	const v1 = "client.authentication.k8s.io/v1"
	switch {
	case p.Name == "":
		return errors.New("name is missing")
	case slices.ContainsFunc(earlier, func(other accessPlugin) bool { return other.Name == p.Name }):
		return fmt.Errorf("the name %q is given twice", p.Name)
	case p.Exec.Command == "":
		return errors.New("execConfig.command is missing")
	case p.Exec.APIVersion != v1 && p.Exec.APIVersion != v1+"beta1":
		return fmt.Errorf("execConfig.apiVersion is %q; it must be %s or %[2]sbeta1", p.Exec.APIVersion, v1)
	case !slices.Contains([]string{"", policyIgnore, policyAppend}, p.ArgsPolicy):
		return fmt.Errorf("profileSourcedCLIArgsPolicy is %q; it must be %s or %s", p.ArgsPolicy, policyIgnore, policyAppend)
	case !slices.Contains([]string{"", policyIgnore, policyAppendIfNotExists, policyReplace}, p.EnvPolicy):
		return fmt.Errorf("profileSourcedEnvVarsPolicy is %q; it must be %s, %s or %s", p.EnvPolicy, policyIgnore, policyAppendIfNotExists, policyReplace)
	}
	return nil
}

// accessProvider is one way to reach a cluster, as a profile's status offers it.
type accessProvider struct {
	Name    string              `json:"name"`
	Cluster clientcmdv1.Cluster `json:"cluster"`
}

// restConfig uses the file's first plugin that is offered.
func (f providerFile) restConfig(offered []accessProvider) (*rest.Config, error) {
	var known, names []string
	for _, plugin := range f.Providers {
		if n := slices.IndexFunc(offered, func(a accessProvider) bool { return a.Name == plugin.Name }); n >= 0 {
			config, err := plugin.restConfig(offered[n].Cluster)
			if err != nil {
				return nil, fmt.Errorf("access provider %q: %w", plugin.Name, err)
			}
			return config, nil
		}
		known = append(known, plugin.Name)
	}
	if len(offered) == 0 {
		return nil, errorf(ReasonNoAccessProvider, "its status has no access provider; check its cluster manager")
	}
	for _, access := range offered {
		names = append(names, access.Name)
	}
	return nil, errorf(ReasonNoAccessProvider, "it offers the access providers %.80q, and the provider file has %q; add one of the former to that file", names, known)
}

// restConfig takes single fields from the profile, so that it can name no program and no file.
func (p accessPlugin) restConfig(offered clientcmdv1.Cluster) (*rest.Config, error) {
	if offered.CertificateAuthority != "" && len(offered.CertificateAuthorityData) == 0 {
		return nil, errorf(kubeconfig.ReasonUnsafe, "its certificate-authority would read a local file; put certificate-authority-data in its place")
	}
	cluster := &clientcmdapi.Cluster{
		Server: offered.Server, TLSServerName: offered.TLSServerName, InsecureSkipTLSVerify: offered.InsecureSkipTLSVerify,
		CertificateAuthorityData: offered.CertificateAuthorityData, ProxyURL: offered.ProxyURL, DisableCompression: offered.DisableCompression,
	}
	exec := &clientcmdapi.ExecConfig{
		APIVersion: p.Exec.APIVersion, Command: p.Exec.Command, Args: slices.Clone(p.Exec.Args), InstallHint: p.Exec.InstallHint,
		ProvideClusterInfo: p.Exec.ProvideClusterInfo, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	env := map[string]string{}
	for _, variable := range p.Exec.Env {
		env[variable.Name] = variable.Value
	}
	for _, extension := range offered.Extensions {
		switch raw := extension.Extension.Raw; {
		case extension.Name == execExtension:
			cluster.Extensions = map[string]runtime.Object{execExtension: &runtime.Unknown{Raw: raw, ContentType: runtime.ContentTypeJSON}}
		case extension.Name == argsExtension && p.ArgsPolicy == policyAppend:
			var args []string
			if json.Unmarshal(raw, &args) != nil {
				return nil, errorf(kubeconfig.ReasonMalformed, "the extension %s is not a list of strings; correct it", argsExtension)
			}
			exec.Args = append(exec.Args, args...)
		case extension.Name == envExtension && (p.EnvPolicy == policyAppendIfNotExists || p.EnvPolicy == policyReplace):
			var more map[string]string
			if json.Unmarshal(raw, &more) != nil {
				return nil, errorf(kubeconfig.ReasonMalformed, "the extension %s is not a mapping of strings; correct it", envExtension)
			}
			if p.EnvPolicy == policyReplace {
				maps.Copy(env, more)
			}
			addMissing(env, more)
		}
	}
	// Another order would count as new credentials.
	for _, name := range slices.Sorted(maps.Keys(env)) {
		exec.Env = append(exec.Env, clientcmdapi.ExecEnvVar{Name: name, Value: env[name]})
	}
	return kubeconfig.ToRESTConfig(&clientcmdapi.Config{
		Contexts:  map[string]*clientcmdapi.Context{p.Name: {Cluster: p.Name, AuthInfo: p.Name}},
		Clusters:  map[string]*clientcmdapi.Cluster{p.Name: cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{p.Name: {Exec: exec}},
	})
}
