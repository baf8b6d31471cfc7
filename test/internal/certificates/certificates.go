// Package certificates makes the certificates with which an aggregated API server and its cluster authenticate each other.
package certificates

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// AggregatorFlags let a kube-apiserver call aggregated servers. Its certificate is written into dir.
func AggregatorFlags(dir string) (map[string]string, error) {
	certificate, key, err := Write(dir, "aggregator")
	return map[string]string{
		"proxy-client-cert-file":             certificate,
		"proxy-client-key-file":              key,
		"requestheader-client-ca-file":       certificate,
		"requestheader-allowed-names":        "aggregator",
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}, err
}

// Write returns the files of a certificate that is its own authority, for a client or a server.
func Write(dir, name string) (certificateFile, keyFile string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", "", err
	}
	encodedKey, err := keyutil.MarshalPrivateKeyToPEM(key)
	certificateFile, keyFile = filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key")
	return certificateFile, keyFile, errors.Join(err, os.WriteFile(keyFile, encodedKey, 0o600),
		os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
}
