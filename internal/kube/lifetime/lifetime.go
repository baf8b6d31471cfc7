// Package lifetime reads how long a token or a client certificate is valid.
package lifetime

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// Of returns the validity that the credentials claim for themselves. A token may be opaque, so claiming none is not an error.
func Of(config *rest.Config) (issued, expires time.Time) {
	if config.BearerTokenFile != "" {
		return issued, expires // The file is read again as it is renewed.
	}
	if chain, err := cert.ParseCertsPEM(config.CertData); err == nil {
		return chain[0].NotBefore, chain[0].NotAfter
	}
	parts := strings.Split(config.BearerToken, ".")
	if len(parts) != 3 {
		return issued, expires
	}
	var claims struct {
		Issued  int64 `json:"iat"`
		Expires int64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expires == 0 {
		return issued, expires
	}
	if claims.Issued != 0 {
		issued = time.Unix(claims.Issued, 0)
	}
	return issued, time.Unix(claims.Expires, 0)
}
