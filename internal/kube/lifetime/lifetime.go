// Package lifetime reads how long a token or a client certificate is valid.
package lifetime

import (
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/skein/skein/internal/kube/jwt"
)

// Of returns the validity that the credentials claim for themselves. A token may be opaque, so claiming none is not an error.
func Of(config *rest.Config) (issued, expires time.Time) {
	if config.BearerTokenFile != "" {
		return issued, expires // The file is read again as it is renewed.
	}
	if chain, err := cert.ParseCertsPEM(config.CertData); err == nil {
		return chain[0].NotBefore, chain[0].NotAfter
	}
	claims, ok := jwt.Claims[struct {
		Issued  int64 `json:"iat"`
		Expires int64 `json:"exp"`
	}](config.BearerToken)
	if !ok || claims.Expires == 0 {
		return issued, expires
	}
	if claims.Issued != 0 {
		issued = time.Unix(claims.Issued, 0)
	}
	return issued, time.Unix(claims.Expires, 0)
}
