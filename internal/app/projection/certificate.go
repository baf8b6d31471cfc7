package projection

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/util/cert"
)

// certificateLifetime outlasts any process. The key is only in memory, so it ends with the process all the same.
const certificateLifetime = 100 * 365 * 24 * time.Hour

// chooseCertificate has the cluster verify a certificate that the server makes for itself.
func (o *Options) chooseCertificate(ctx context.Context, host string) error {
	service, own := &o.controller.APIService, &o.serving.ServerCert
	if !service.Enabled || o.caBundleFile != "" {
		return o.serving.MaybeDefaultWithSelfSignedCerts(host, nil, nil)
	}
	given := own.CertKey.CertFile != "" || own.CertKey.KeyFile != ""
	if !given && own.CertDirectory != "" {
		pair := filepath.Join(own.CertDirectory, own.PairName)
		var err error
		if given, err = cert.CanReadCertAndKey(pair+".crt", pair+".key"); err != nil {
			return fmt.Errorf("--cert-dir: %w", err)
		}
	}
	if given {
		logr.FromContextOrDiscard(ctx).Info("The cluster does not verify this server; pass the authority of its certificate with --apiservice-ca-bundle-file")
		return o.serving.MaybeDefaultWithSelfSignedCerts(host, nil, nil)
	}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
		Host: host, AlternateDNS: []string{"localhost"}, AlternateIPs: []net.IP{o.serving.BindAddress}, MaxAge: certificateLifetime,
	})
	if err != nil {
		return fmt.Errorf("making a certificate for %s: %w", host, err)
	}
	service.CABundle, service.SelfSigned = chain, true
	own.GeneratedCert, err = dynamiccertificates.NewStaticCertKeyContent("self-signed", chain, key)
	return err
}
