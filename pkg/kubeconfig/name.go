package kubeconfig

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ValidateName returns an error unless name can be both an object's name and a label's value.
func ValidateName(name string) error {
	if len(name) > validation.DNS1123LabelMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.80q cannot name a cluster: a name has 1 to 63 lower-case letters, digits, '-' and '.', and each part starts and ends with a letter or digit", name)
	}
	return nil
}

var separators = regexp.MustCompile(`[^a-z0-9]+`)

// DeriveName turns another tool's name for a cluster into a valid one: gke_p_z_c becomes gke-p-z-c-daba09dd.
// A valid name and an empty one stay as they are. The result is stored, so the rule never changes.
func DeriveName(given string) string {
	if given == "" || ValidateName(given) == nil {
		return given
	}
	// The digest keeps a_b apart from a-b, which may be in use.
	digest := sha256.Sum256([]byte(given))
	name := fmt.Sprintf("%s-%x", strings.TrimRight(separators.ReplaceAllString(strings.ToLower(given), "-"), "-"), digest[:4])
	// A cloud's name for a cluster ends with the part that its owner chose.
	return strings.TrimLeft(name[max(0, len(name)-validation.DNS1123LabelMaxLength):], "-")
}
