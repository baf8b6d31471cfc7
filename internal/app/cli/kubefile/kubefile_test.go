package kubefile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func TestClientGoLoadsAPipe(t *testing.T) {
	token := strings.Repeat("x", 1<<17)
	path, closePipe, err := Pipe("east", &rest.Config{Host: "https://east.example.invalid", BearerToken: token})
	require.NoError(t, err)
	loaded, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, &clientcmd.ConfigOverrides{}).ClientConfig()
	require.NoError(t, err)
	require.Equal(t, token, loaded.BearerToken)
	require.NoError(t, closePipe())
}
