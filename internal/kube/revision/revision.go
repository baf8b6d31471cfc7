// Package revision orders resource versions.
package revision

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Compare returns 0 for versions that have no order.
func Compare(a, b string) int {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return 0
	}
	return order
}
