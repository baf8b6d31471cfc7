package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/report"
)

// fewClusters is how many names a cell has, unless the output is wide.
const fewClusters = 3

// writeReport writes a table at a time, with empty lines between them. All text goes through writeTable, which makes it safe.
func writeReport(w io.Writer, r *report.Report, wide bool) error {
	list := func(clusters []string, count int) string {
		if wide {
			return engine.TruncateList(clusters, count, count)
		}
		return engine.TruncateList(clusters, count, fewClusters)
	}
	var tables [][][]string
	for _, p := range r.Policies {
		lines := [][]string{{"Name:", p.String()}}
		if p.Matched != nil {
			lines = append(lines, []string{"Templates:", fmt.Sprintf("%d matched, %d claimed, %d applied", *p.Matched, p.Claimed, ptr.Deref(p.Applied, 0))})
		}
		tables = append(tables, lines)
	}
	for _, t := range r.Templates {
		if tables = append(tables, templateHeading(t)); len(t.Clusters)+len(t.LeftOut) > 0 {
			tables = append(tables, clusterTable(t, list))
		}
	}
	if len(r.Problems) > 0 {
		tables = append(tables, problemTable(r.Problems, list))
	}
	out := bufio.NewWriter(w)
	for n, table := range tables {
		if n > 0 {
			if err := out.WriteByte('\n'); err != nil {
				return err
			}
		}
		if err := writeTable(out, table); err != nil {
			return err
		}
	}
	return out.Flush()
}

func templateHeading(t report.Template) [][]string {
	lines := [][]string{{"Template:", t.String()}}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, []string{label, text})
		}
	}
	names := func(refs ...placement.Reference) string {
		var all []string
		for _, ref := range refs {
			all = append(all, ref.Kind+" "+ref.Name)
		}
		return strings.Join(all, ", ")
	}
	if t.Policy != nil {
		add("Policy:", names(*t.Policy))
	}
	add("Rule:", t.Rule)
	add("Overrides:", names(t.Overrides...))
	add("The hub lacks:", names(t.MissingDependencies...))
	for _, note := range t.Notes {
		add("Note:", note)
	}
	return lines
}

func clusterTable(t report.Template, list func([]string, int) string) [][]string {
	lines := [][]string{{"CLUSTER", "DESIRED", "READY", "STATE", "HEALTH", "WHY"}}
	for _, c := range t.Clusters {
		state, health, why := string(c.State), "Unknown", c.Why
		switch {
		case c.Role == placement.RoleAvoided:
			state, health = string(c.Role), ""
		case c.Healthy != nil && *c.Healthy:
			health = "Healthy"
		case c.Healthy != nil:
			health = cmp.Or(c.HealthReason, "Unhealthy")
		}
		// These states are no problems, so their messages show nowhere else.
		if c.State == placement.StateHeld && c.Role != placement.RolePlaced && c.Role != placement.RoleDependency {
			state, why = string(c.Role), cmp.Or(c.Message, why)
		} else if c.Message != "" && (c.State == placement.StateSuspended || c.State == placement.StateHeld && c.Role == placement.RoleDependency) {
			why += "; " + c.Message
		}
		lines = append(lines, []string{c.Name, number(c.Desired), number(c.Ready), state, health, why})
	}
	for _, left := range t.LeftOut {
		lines = append(lines, []string{list(left.Clusters, left.Count), "", "", "LeftOut", "", left.Why})
	}
	return lines
}

func problemTable(problems []report.Problem, list func([]string, int) string) [][]string {
	lines := [][]string{{"NAMESPACE", "OBJECT", "CLUSTERS", "READY", "PROBLEM", "MESSAGE"}}
	for _, p := range problems {
		ready := ""
		if p.Desired != nil {
			ready = cmp.Or(number(p.Ready), "?") + "/" + number(p.Desired)
		}
		lines = append(lines, []string{p.Namespace, strings.ToLower(p.Kind) + "/" + p.Name, list(p.Clusters, len(p.Clusters)), ready, p.Reason, p.Message})
	}
	return lines
}

func number[T int32 | int64](n *T) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}
