package transport

import (
	"bytes"
	"crypto/x509"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// SameRoute reports whether two configurations of one address are sure to lead to one cluster.
// A proxy or a gateway can lead it elsewhere, and another cluster has another CA.
func SameRoute(a, b *rest.Config) bool {
	return a.ServerName == b.ServerName && proxyOf(a) == proxyOf(b) && shareCA(a.CAData, b.CAData)
}

func proxyOf(config *rest.Config) string {
	if config.Proxy != nil {
		// A kubeconfig's proxy is fixed, whatever the request.
		if proxy, err := config.Proxy(&http.Request{}); err == nil && proxy != nil {
			return proxy.Host
		}
	}
	return ""
}

// shareCA holds for a CA that is being rotated, which is bundled with its successor, and where either side names none.
func shareCA(a, b []byte) bool {
	inA, errA := cert.ParseCertsPEM(a)
	inB, errB := cert.ParseCertsPEM(b)
	return errA != nil || errB != nil || slices.ContainsFunc(inA, func(x *x509.Certificate) bool {
		return slices.ContainsFunc(inB, func(y *x509.Certificate) bool {
			return bytes.Equal(x.RawSubjectPublicKeyInfo, y.RawSubjectPublicKeyInfo)
		})
	})
}
