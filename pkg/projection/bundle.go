package projection

import (
	"crypto/x509"
	"slices"

	"k8s.io/client-go/util/cert"
)

// maxReplicaCertificates bounds the caBundle that replicas share. A running replica whose certificate is dropped adds it again.
const maxReplicaCertificates = 50

// bundleFor returns the caBundle that an APIService should have, given the one that it has now.
func (o APIServiceOptions) bundleFor(stored []byte) ([]byte, error) {
	if !o.SelfSigned {
		return o.CABundle, nil
	}
	own, err := cert.ParseCertsPEM(o.CABundle)
	if err != nil {
		return nil, err
	}
	all, _ := cert.ParseCertsPEM(stored) // A bundle that is empty or cannot be read has nothing to keep.
	all = slices.DeleteFunc(all, func(each *x509.Certificate) bool {
		return each.IsCA || each.VerifyHostname(o.ServiceName+"."+o.ServiceNamespace+".svc") != nil
	})
	if !slices.ContainsFunc(all, own[0].Equal) {
		all = append(all, own[0])
	}
	return cert.EncodeCertificates(all[max(len(all)-maxReplicaCertificates, 0):]...)
}
