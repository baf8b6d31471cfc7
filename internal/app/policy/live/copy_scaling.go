package live

import (
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/app/policy/kinds"
)

const (
	// A person may scale a copy once or twice. minReverts of them, each within revertPeriod of the last, are taken for an autoscaler.
	minReverts   = 3
	revertPeriod = 5 * time.Minute
)

// reverts counts the repairs that have undone a change of a copy's replicas.
type reverts struct {
	count int
	last  time.Time
}

// note takes the copy before and after a repair.
func (r *reverts) note(before, after *unstructured.Unstructured, replicasPath string) {
	was, errWas := kinds.WorkloadOf(before, replicasPath)
	is, errIs := kinds.WorkloadOf(after, replicasPath)
	if errWas != nil || errIs != nil || was == nil || is == nil || was.Replicas == is.Replicas {
		return
	}
	if time.Since(r.last) > revertPeriod {
		r.count = 0
	}
	r.count, r.last = r.count+1, time.Now()
}

// reportFor returns for how much longer they are worth reporting, or 0.
func (r *reverts) reportFor() time.Duration {
	if r.count < minReverts {
		return 0
	}
	return max(revertPeriod-time.Since(r.last), 0)
}

func scalingMessage(gk schema.GroupKind, replicasPath string) string {
	remedy := fmt.Sprintf("remove /%s with an OverridePolicy", strings.Join(kinds.ReplicasField(gk, replicasPath), "/"))
	if gk == (schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}) {
		remedy = fmt.Sprintf("give the template the label %s=true", kinds.RetainReplicasLabel)
	}
	return "something on the cluster, such as an autoscaler, keeps scaling it, and skein keeps undoing that; to leave the replicas to the cluster, " + remedy
}
