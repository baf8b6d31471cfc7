package plan

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// WriteTable writes a row for each placement, and nothing if there is none. cell makes text safe for a terminal.
func (r *Result) WriteTable(w io.Writer, wide bool, cell func(string) string) error {
	if len(r.Placements) == 0 {
		return nil
	}
	someHeld := slices.ContainsFunc(r.Placements, func(p Placement) bool { return p.Held != "" })
	out := newOutput(w)
	table := tabwriter.NewWriter(out.buffer, 0, 0, 3, ' ', 0)
	write := func(row []string, overrides, notes string) error {
		if wide {
			row = append(row, overrides)
		}
		if wide || someHeld {
			row = append(row, notes)
		}
		for n := range row {
			row[n] = cell(row[n])
		}
		_, err := fmt.Fprintln(table, strings.Join(row, "\t"))
		return err
	}
	if err := write([]string{"CLUSTER", "NAMESPACE", "KIND", "NAME", "REPLICAS", "POLICY"}, "OVERRIDES", "NOTES"); err != nil {
		return err
	}
	type subject struct {
		obj          *unstructured.Unstructured
		replicasPath string
	}
	workloadOf := memoize(func(s subject) (*kinds.Workload, error) { return kinds.WorkloadOf(s.obj, s.replicasPath) })
	for _, p := range r.Placements {
		var replicas string
		// An override may have changed the share, or made it invalid.
		if workload, err := workloadOf(subject{p.Object, p.template.Status.Basis.ReplicasPath}); err != nil {
			replicas = "?"
		} else if workload != nil {
			replicas = strconv.Itoa(int(workload.Replicas))
		}
		id := p.template.ID
		if err := write([]string{p.Cluster, id.Namespace, id.Kind, id.Name, replicas, p.policy()}, p.overrides(), p.notes(wide)); err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return out.flush()
}

func (p Placement) policy() string {
	status := p.template.Status
	if slices.ContainsFunc(status.Clusters, func(c placement.Copy) bool { return c.Role == placement.RoleDependency && c.Name == p.Cluster }) {
		return "(dependency)"
	}
	if status.Policy == nil {
		return ""
	}
	return shortName(status.Policy.Kind, status.Policy.Name)
}

// overrides lists them in the order in which they ran.
func (p Placement) overrides() string {
	var names []string
	for _, step := range p.template.Copies[p.Cluster].Steps {
		names = append(names, shortName(step.Policy.Kind, step.Policy.Name))
	}
	return strings.Join(slices.Compact(names), ",")
}

func (p Placement) notes(all bool) string {
	var notes []string
	if p.Held != "" {
		notes = append(notes, "held: "+p.Held)
	}
	if all {
		notes = append(notes, p.template.Status.Notes...)
		for _, step := range p.template.Copies[p.Cluster].Steps {
			for _, note := range step.Notes {
				notes = append(notes, shortName(step.Policy.Kind, step.Policy.Name)+": "+note)
			}
		}
	}
	return strings.Join(notes, "; ")
}

// shortName is as kubectl takes it.
func shortName(kind, name string) string {
	switch kind {
	case policy.KindPropagationPolicy:
		return "pp/" + name
	case policy.KindClusterPropagationPolicy:
		return "cpp/" + name
	case policy.KindOverridePolicy:
		return "op/" + name
	case policy.KindClusterOverridePolicy:
		return "cop/" + name
	default:
		return strings.ToLower(kind) + "/" + name
	}
}

// ChangeTable returns a heading and a row for each change.
func (r *Result) ChangeTable() [][]string {
	table := [][]string{{"CHANGE", "CLUSTER", "NAMESPACE", "KIND", "NAME", "REPLICAS", "DETAILS"}}
	for _, c := range r.Changes {
		var counts []string
		for _, count := range []*int32{c.OldReplicas, c.Replicas} {
			if count != nil {
				counts = append(counts, strconv.Itoa(int(*count)))
			}
		}
		details := c.Message
		if len(c.To) > 0 {
			details = "to " + truncateList(c.To) + "; " + details
		}
		table = append(table, []string{string(c.Action), c.Cluster, c.Namespace, c.Kind, c.Name, strings.Join(slices.Compact(counts), " -> "), details})
	}
	return table
}

// WriteExplanation writes a paragraph for each template. cell makes text safe for a terminal.
func (r *Result) WriteExplanation(w io.Writer, cell func(string) string) error {
	out := newOutput(w)
	for n := range r.templates {
		if n > 0 {
			out.text("\n")
		}
		r.explain(&r.templates[n]).describe(func(format string, args ...any) { out.text(cell(fmt.Sprintf(format, args...)) + "\n") })
	}
	return out.flush()
}

func (e explanation) describe(line func(format string, args ...any)) {
	line("%s: %s", e.id, strings.TrimSuffix(e.Reason+": "+e.Message, ": "))
	if e.MatchedBy != "" {
		line("  policy: %s, which selects it by %s", e.Policy, e.MatchedBy)
	} else if e.Policy != "" {
		line("  policy: %s", e.Policy)
	}
	for _, lost := range e.Lost {
		line("  lost: %s: %s", lost.Policy, lost.Why)
	}
	if len(e.NeededBy) > 0 {
		line("  needed by: %s", strings.Join(e.NeededBy, ", "))
	}
	for _, c := range e.Clusters {
		c.describe(line)
	}
	for _, left := range e.Left {
		line("  left: %s: %s", engine.TruncateList(left.Clusters, left.Count, left.Count), left.Why)
	}
}

func (c chosenCluster) describe(line func(format string, args ...any)) {
	verb, share := "taken", ""
	if c.Role != placement.RolePlaced && c.Role != placement.RoleDependency {
		verb = strings.ToLower(string(c.Role))
	}
	if c.Replicas != nil {
		share = fmt.Sprintf(" (replicas: %d)", *c.Replicas)
	}
	line("  %s: %s%s: %s", verb, c.Name, share, c.Why)
	if c.Held != "" {
		line("    held: %s", c.Held)
	}
	for _, change := range c.Changes {
		line("    %s: changed by %s, %s, %s", change.Path, change.Policy, change.Rule, change.Overrider)
	}
	if c.Error != "" {
		line("    failed: %s", c.Error)
	}
}
