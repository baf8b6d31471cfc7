package content

import (
	"crypto/sha256"
	"encoding/json"
)

// Digest stands for a value that is compared but not kept.
type Digest [sha256.Size]byte

// DigestOf returns the digest of value's JSON.
func DigestOf[T any](value T) (Digest, error) {
	encoded, err := json.Marshal(value)
	return sha256.Sum256(encoded), err
}
