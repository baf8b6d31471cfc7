package kubeconfig_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/pkg/kubeconfig"
)

func TestPluginSettingsSurviveBeingWrittenDown(t *testing.T) {
	config := &rest.Config{Host: server, ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "helper", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, ProvideClusterInfo: true,
		Config: &runtime.Unknown{Raw: []byte(`{"clusterName":"east"}`), ContentType: runtime.ContentTypeJSON},
	}}
	file, err := kubeconfig.FromRESTConfig("east", config)
	require.NoError(t, err)
	text, err := clientcmd.Write(*file)
	require.NoError(t, err)
	file, err = kubeconfig.Parse(text)
	require.NoError(t, err)
	read, err := kubeconfig.ToRESTConfig(file)
	require.NoError(t, err)
	require.Equal(t, config.ExecProvider, read.ExecProvider)
}
