// Package suggest finds the names that a user may have meant.
package suggest

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxNames = 3
	// maxLength is that of an object's name. Longer input is no typo, and would be slow to compare.
	maxLength = 253
	// minPart is the shortest text that counts as a part of a longer name.
	minPart = 3
)

// Nearest returns up to three of known, the nearest first: those that differ from name by a few letters, and those that contain it.
// It ignores case.
func Nearest(name string, known []string) []string {
	if len(name) > maxLength {
		return nil
	}
	type candidate struct {
		name     string
		distance int
	}
	var near []candidate
	name = strings.ToLower(name)
	for _, other := range known {
		lower := strings.ToLower(other)
		if d := distance(name, lower); d <= 1+len(name)/4 && d < len(name) || len(name) >= minPart && strings.Contains(lower, name) {
			near = append(near, candidate{other, d})
		}
	}
	slices.SortFunc(near, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	})
	near = slices.Compact(near)
	var names []string
	for _, c := range near[:min(len(near), maxNames)] {
		names = append(names, c.name)
	}
	return names
}

// Hint returns the end of a message about an unknown name, such as "; did you mean east or west?", or "" if no name is near.
func Hint(name string, known []string) string { return ask("; ", name, known, "") }

// InParentheses is Hint for the middle of a message: " (did you mean east or west?)".
func InParentheses(name string, known []string) string { return ask(" (", name, known, ")") }

func ask(before, name string, known []string, after string) string {
	near := Nearest(name, known)
	if len(near) == 0 {
		return ""
	}
	list := near[len(near)-1]
	if len(near) > 1 {
		list = strings.Join(near[:len(near)-1], ", ") + " or " + list
	}
	return before + "did you mean " + list + "?" + after
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	// These are three rows of the table of distances between the prefixes of a and those of b.
	earlier, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		earlier, last, row = last, row, earlier
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(last[j], last[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = last[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], earlier[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
