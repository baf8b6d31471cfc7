package content

import "k8s.io/apimachinery/pkg/util/resourceversion"

// CompareVersions returns 0 for versions that have no order.
func CompareVersions(a, b string) int {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return 0
	}
	return order
}
