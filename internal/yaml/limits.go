package yaml

import (
	"bytes"
	"fmt"
	"regexp"
)

const (
	mebibyte = 1 << 20
	// maxConfigBytes is for the command's own config files, and the generator's templates.
	maxConfigBytes = mebibyte
	// maxObjectBytes is the largest request that an API server takes.
	maxObjectBytes = 3 * mebibyte
	// MaxKubeconfigBytes is for a kubeconfig file. It has room for a thousand contexts.
	MaxKubeconfigBytes = 16 * mebibyte
	// maxListBytes is for a list of objects, such as kubectl get prints.
	maxListBytes  = 64 * mebibyte
	maxTotalBytes = 512 * mebibyte

	// maxAliasBytes is how much aliases may add to a document. To a file they may add as much, and aliasFactor times its size.
	maxAliasBytes = 3 * mebibyte
	aliasFactor   = 10
	// maxValues counts keys too. A parser's time and memory depend on it far more than on bytes.
	maxValues = 300_000
	// listBytesPerValue lets a long list have more values. kubectl's output has over ten bytes for each.
	listBytesPerValue = 5
	maxDepth          = 200
	// parseFactor is how many bytes the YAML parser may allocate for each byte of a text, or of the largest object.
	parseFactor = 44
)

// A LimitError says that a text is too large or too deep, or that its aliases expand too far. It quotes nothing.
type LimitError string

func (e LimitError) Error() string { return string(e) }

func limitf(format string, args ...any) error { return LimitError(fmt.Sprintf(format, args...)) }

func errTooLarge(limit int) error { return limitf("is larger than %d MiB", limit/mebibyte) }

func errObjectTooLarge() error {
	return limitf("is too large: the limits are %d MiB for an object, and %d MiB for a list", maxObjectBytes/mebibyte, maxListBytes/mebibyte)
}

func errTooManyValues(limit int) error { return limitf("has more than %d keys and values", limit) }

func errTooDeep() error { return limitf("is nested more than %d levels deep", maxDepth) }

var listKind = regexp.MustCompile(`kind["']?\s*:\s*["']?\w*List\b`)

// manifestLimit refuses a manifest that is too large before it is parsed, and returns how many values it may have.
// Only a list may exceed an object's limits, and each of its items has metadata. The parsed items are checked again.
func manifestLimit(text []byte) (values int, err error) {
	if len(text) > maxListBytes {
		return 0, errObjectTooLarge()
	}
	for item := range bytes.SplitSeq(text, []byte("metadata")) {
		if len(item) > maxObjectBytes {
			return 0, errObjectTooLarge()
		}
	}
	switch {
	case len(text) > maxValues && listKind.Match(text):
		return max(maxValues, len(text)/listBytesPerValue), nil
	case len(text) > maxObjectBytes:
		return 0, errObjectTooLarge()
	default:
		return maxValues, nil
	}
}

// deeperThan reports whether a JSON value has more levels below it.
func deeperThan(levels int, value any) bool {
	switch parent := value.(type) {
	case map[string]any:
		for _, child := range parent {
			if levels == 0 || deeperThan(levels-1, child) {
				return true
			}
		}
	case []any:
		for _, child := range parent {
			if levels == 0 || deeperThan(levels-1, child) {
				return true
			}
		}
	}
	return false
}
