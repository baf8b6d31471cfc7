package engine_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// outcome has a clause for each template with a status, such as "web by other @term NoClusterFit: a=2{image=app:2} b/Delete".
// It leaves out what is usual: the namespace shop, the policy p, the reason Scheduled, the role Placed and the action Apply.
// Braces hold the fields in which a copy that is applied differs from its template.
func (h *hub) outcome() string {
	var clauses []string
	for _, id := range h.ids() {
		if d := h.decisions[id]; d != nil && d.Status != nil {
			clauses = append(clauses, strings.Join(append([]string{heading(id, d) + ":"}, h.describeCopies(id, d)...), " "))
		}
	}
	return strings.Join(clauses, "; ")
}

func heading(id engine.ID, d *engine.Decision) string {
	text := strings.TrimPrefix(path.Join(id.Namespace, id.Name), "shop/")
	if p := d.Status.Policy; p != nil && p.Name != "p" && p.Name != id.Name {
		text += " by " + p.Name
	}
	if d.Status.Affinity != "" {
		text += " @" + d.Status.Affinity
	}
	if d.Status.Basis.Overwrite {
		text += " overwrites"
	}
	if reason := d.Scheduled().Reason; reason != engine.ReasonScheduled {
		text += " " + reason
	}
	return text
}

func (h *hub) describeCopies(id engine.ID, d *engine.Decision) (words []string) {
	rendered := d.Render().Copies
	for _, c := range d.Status.Clusters {
		n := slices.IndexFunc(d.Works, func(o engine.Work) bool { return o.Cluster.Name == c.Name })
		switch {
		case c.LeftAt != nil && n < 0:
			words = append(words, c.Name+"/Left")
		case n < 0:
			words = append(words, c.Name+"/"+string(c.Role))
		case d.Works[n].Action == engine.Apply:
			words = append(words, describeWork(d.Works[n])+describeChanges(h.templates[id], d.Status.Basis.ReplicasPath, d.Works[n], rendered[c.Name]))
		default:
			words = append(words, describeWork(d.Works[n]))
		}
	}
	return words
}

func describeWork(o engine.Work) string {
	text := o.Cluster.Name
	if o.Replicas != nil {
		text += fmt.Sprint("=", *o.Replicas)
	}
	switch {
	case o.Action == engine.Delete:
		return text + "/Delete"
	case o.Action == engine.Release:
		return text + "/Release"
	case o.Action == engine.Retain:
		return o.Cluster.Name + "/Retained"
	case o.Role == placement.RoleEvicted && o.Action == engine.Hold:
		return text + "/Evicted"
	case o.Role == placement.RoleRemoving:
		text += "/Removing"
	}
	if o.Action == engine.Hold {
		text += "/" + string(o.State)
	}
	return text
}

func describeChanges(template *engine.Template, replicasPath string, o engine.Work, c *engine.Copy) string {
	if c.Err != nil {
		return "{failed}"
	}
	before := map[string]string{".apiVersion": "v1", ".kind": "ResourceQuota", ".metadata.name": c.Object.GetName(), ".metadata.namespace": c.Object.GetNamespace()}
	if template != nil {
		plain := kinds.Strip(template.Unstructured)
		if o.Replicas != nil {
			kinds.SetReplicas(plain, replicasPath, *o.Replicas)
		}
		before = leaves(plain.Object)
	}
	var changes []string
	after := leaves(c.Object.Object)
	for _, at := range differences(before, after) {
		key := at[strings.LastIndex(at, ".")+1:]
		if value, has := after[at]; has {
			changes = append(changes, key+"="+strings.TrimSpace(value))
		} else {
			changes = append(changes, "-"+key)
		}
	}
	if len(changes) == 0 {
		return ""
	}
	return "{" + strings.Join(changes, " ") + "}"
}

// leaves has the values by path, such as ".spec.containers[0].image". A list of scalars is one value.
func leaves(root map[string]any) map[string]string {
	found := map[string]string{}
	var visit func(at string, value any)
	visit = func(at string, value any) {
		if fields, isMap := value.(map[string]any); isMap {
			for key, field := range fields {
				visit(at+"."+key, field)
			}
		} else if list, isList := value.([]any); isList && slices.ContainsFunc(list, isMapping) {
			for n, item := range list {
				visit(fmt.Sprintf("%s[%d]", at, n), item)
			}
		} else {
			found[at] = fmt.Sprint(value)
		}
	}
	visit("", root)
	return found
}

func isMapping(value any) bool {
	_, is := value.(map[string]any)
	return is
}

func differences(a, b map[string]string) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(at string) bool { return a[at] == b[at] })
}
