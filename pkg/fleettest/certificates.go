package fleettest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// The files of an API server's folder. kube-apiserver looks for the first two by these names.
const (
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"
	caFile          = "ca.crt"
	tokenKeyFile    = "service-accounts.key"
)

type keyPair struct {
	template        *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// writeCertificates gives a cluster a CA and keys of its own in dir, and returns an administrator's credentials.
func writeCertificates(dir string) (rest.TLSClientConfig, error) {
	ca, err := newKeyPair(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: uniqueName("fleettest-ca")},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return rest.TLSClientConfig{}, err
	}
	serving, servingErr := newKeyPair(ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	admin, adminErr := newKeyPair(ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(servingErr, adminErr, err); err != nil {
		return rest.TLSClientConfig{}, err
	}
	for name, data := range map[string][]byte{caFile: ca.certPEM, servingCertFile: serving.certPEM, servingKeyFile: serving.keyPEM, tokenKeyFile: tokenKey} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return rest.TLSClientConfig{CAData: ca.certPEM, CertData: admin.certPEM, KeyData: admin.keyPEM}, err
}

// newKeyPair returns a certificate that ca has signed, or a self-signed one if ca is nil.
func newKeyPair(ca *keyPair, template *x509.Certificate) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(tokenLifetime)
	pair := &keyPair{template: template, key: key}
	if ca == nil {
		ca = pair
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.template, key.Public(), ca.key)
	if err != nil {
		return nil, err
	}
	pair.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	pair.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}
