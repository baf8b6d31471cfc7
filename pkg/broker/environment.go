package broker

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	variablePrefix    = "BROKER_K8S_"
	serverVariable    = variablePrefix + "APISERVER"
	tokenVariable     = variablePrefix + "APISERVERTOKEN"
	authorityVariable = variablePrefix + "CA"
	namespaceVariable = variablePrefix + "REMOTENAMESPACE"
	insecureVariable  = variablePrefix + "INSECURE"
	secretVariable    = variablePrefix + "SECRET"
)

// EnvironmentVariable returns the name of the variable for a setting of the broker connection, whatever its case:
//
//	APIServer        host[:port]
//	APIServerToken   the bearer token
//	CA               a PEM bundle in base64, trusted beside the system's roots
//	RemoteNamespace  the default of BrokerNamespace
//	Insecure         true to skip the check of the certificate
//	Secret           a name for SecretPath, whose files are tried before the token and the CA
func EnvironmentVariable(setting string) string { return variablePrefix + strings.ToUpper(setting) }

// SecretPath returns the folder in which a Secret with the broker's token and ca.crt is mounted.
func SecretPath(secretName string) string { return "/run/secrets/submariner.io/" + secretName }

// environment is the broker connection as the variables give it.
type environment struct {
	host, token, authority, secret string
	insecure                       bool
}

func readEnvironment() (e environment, err error) {
	e = environment{token: os.Getenv(tokenVariable), authority: os.Getenv(authorityVariable), secret: os.Getenv(secretVariable)}
	server := os.Getenv(serverVariable)
	if server == "" {
		return e, fmt.Errorf("BrokerRestConfig and BrokerClient are nil, and $%s is not set", serverVariable)
	}
	e.host = "https://" + strings.TrimPrefix(server, "https://")
	if address, err := url.Parse(e.host); err != nil || address.Host == "" || address.User != nil || strings.HasPrefix(address.Path, "//") {
		return e, fmt.Errorf("$%s is not of the form host[:port]", serverVariable)
	}
	if insecure := os.Getenv(insecureVariable); insecure != "" {
		if e.insecure, err = strconv.ParseBool(insecure); err != nil {
			return e, fmt.Errorf("$%s is %q, not true or false", insecureVariable, insecure)
		}
	}
	return e, nil
}

func (e environment) fromVariables() (*rest.Config, error) {
	if strings.ContainsAny(e.token, "\r\n") {
		return nil, fmt.Errorf("$%s has a line break in it", tokenVariable)
	}
	config := &rest.Config{Host: e.host, BearerToken: e.token}
	bundle, err := base64.StdEncoding.DecodeString(e.authority)
	if err != nil && !e.insecure {
		return nil, fmt.Errorf("$%s is not in base64: %w", authorityVariable, err)
	}
	return config, inField("$"+authorityVariable, e.trust(config, bundle))
}

// fromSecret builds a configuration from the mounted Secret. It refers to the token by file, so that client-go follows its rotation.
func (e environment) fromSecret() (*rest.Config, error) {
	config := &rest.Config{Host: e.host, BearerTokenFile: filepath.Join(SecretPath(e.secret), "token")}
	bundle, err := os.ReadFile(filepath.Join(SecretPath(e.secret), "ca.crt"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return config, inField("ca.crt", e.trust(config, bundle))
}

// trust makes config trust both bundle and the system's roots. Choosing one would need a probe, which fails while the broker is down.
func (e environment) trust(config *rest.Config, bundle []byte) error {
	if config.Insecure = e.insecure; e.insecure || len(bundle) == 0 {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return err
	}
	if !roots.AppendCertsFromPEM(bundle) {
		return errors.New("it holds no certificate in PEM")
	}
	config.Transport = utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}})
	return nil
}
