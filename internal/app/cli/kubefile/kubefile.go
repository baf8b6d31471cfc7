// Package kubefile writes the kubeconfigs of the servers that the command runs.
package kubefile

import (
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/pkg/kubeconfig"
)

// Write renames the file into place, so that a script that waits for it never reads half.
func Write(path, contextName string, config *rest.Config) error {
	file, err := kubeconfig.FromRESTConfig(contextName, config)
	if err != nil {
		return err
	}
	draft := path + ".partial"
	if err := clientcmd.WriteToFile(*file, draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
