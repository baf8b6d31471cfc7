package engine

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skein/skein/internal/app/policy/schedule"
)

// amounts are resource quantities as floats: millicores for CPU, and base units for the rest. Floats are exact up to 9 PB, and cannot
// overflow.
type amounts map[corev1.ResourceName]float64

func amountsOf(list corev1.ResourceList) amounts {
	a := make(amounts, len(list)+1)
	for name, quantity := range list {
		switch approximate := quantity.AsApproximateFloat64(); {
		case name == corev1.ResourceCPU && approximate < 1e12:
			a[name] = float64(quantity.MilliValue())
		case name == corev1.ResourceCPU:
			a[name] = approximate * 1000
		case approximate < 1e15:
			a[name] = float64(quantity.Value())
		default:
			a[name] = approximate
		}
	}
	return a
}

// perReplica returns what one replica uses: its requests, and one Pod.
func perReplica(request corev1.ResourceList) amounts {
	a := amountsOf(request)
	a[corev1.ResourcePods] = 1
	return a
}

func (a amounts) add(more amounts, times float64) {
	for name, amount := range more {
		a[name] += amount * times
	}
}

// fit returns how many times each fits into what is left of a after taken.
func (a amounts) fit(each, taken amounts) int64 {
	fewest := float64(schedule.MaxReplicas)
	for name, amount := range each {
		if amount > 0 {
			fewest = min(fewest, math.Floor((a[name]-taken[name])/amount))
		}
	}
	return int64(max(fewest, 0))
}

func quantityOf(name corev1.ResourceName, amount float64, format resource.Format) resource.Quantity {
	whole := int64(min(amount, math.MaxInt64/2))
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(whole, format)
	}
	return *resource.NewQuantity(whole, format)
}
