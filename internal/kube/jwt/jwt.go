// Package jwt reads what a token says of itself.
package jwt

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Claims decodes a token's payload. It checks no signature, and reports false for a token that is no JWT.
func Claims[T any](token string) (claims T, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok = err == nil && json.Unmarshal(payload, &claims) == nil
	return claims, ok
}
