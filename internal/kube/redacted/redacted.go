// Package redacted recognizes the credentials that kubectl config view has blanked out.
package redacted

import (
	"encoding/base64"
	"errors"
	"slices"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Check fails if the named context of file has a blanked value. Other contexts do not count.
func Check(file *clientcmdapi.Config, context string) error {
	var values []string
	// kubectl stores bytes whose base64 reads as its placeholder.
	text := base64.StdEncoding.EncodeToString
	if cluster := file.Clusters[file.Contexts[context].Cluster]; cluster != nil {
		values = append(values, text(cluster.CertificateAuthorityData))
	}
	if user := file.AuthInfos[file.Contexts[context].AuthInfo]; user != nil {
		values = append(values, user.Token, user.Password, text(user.ClientCertificateData), text(user.ClientKeyData))
	}
	if slices.Contains(values, "REDACTED") || slices.Contains(values, "DATA+OMITTED") {
		return errors.New("the kubeconfig's credentials are blanked out; export it with kubectl config view --raw")
	}
	return nil
}
