package finalizer

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// LeavingPrefix begins the finalizers that watchers keep on cluster Secrets for their ClusterLeaving hooks.
const LeavingPrefix = "leaving.skein.dev/"

var notInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// Leaving returns the finalizer of one loop's hook. It is stored, so it must never change.
// The watcher's name alone would not do, since most programs leave that at its default.
func Leaving(watcher, loop string) string {
	name := watcher + "." + loop
	if len(content.IsLabelKey(LeavingPrefix+name)) == 0 {
		return LeavingPrefix + name
	}
	readable := fmt.Sprintf("%.54s", notInName.ReplaceAllString(name, "-"))
	return LeavingPrefix + strings.TrimLeft(fmt.Sprintf("%s-%.4x", readable, sha256.Sum256([]byte(name))), "-.")
}
