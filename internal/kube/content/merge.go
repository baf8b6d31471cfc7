package content

import (
	"reflect"
	"slices"
	"strings"
)

// Merge returns stored with the changes that turn base into wanted. base is what a program saw of stored, through
// a Go type or a cache transform, so whatever it lacks is kept. The result shares memory with the arguments.
func Merge(stored, base, wanted Fields) Fields {
	merged := make(Fields, len(stored))
	for key, value := range stored {
		merged[spelling(key, stored, base, wanted)] = value
	}
	for key := range base {
		if _, kept := wanted[key]; kept {
			continue
		}
		if rest := unseen(key, merged[key], base[key]); rest != nil {
			merged[key] = rest
		} else {
			delete(merged, key)
		}
	}
	for key, value := range wanted {
		merged[key] = mergeValue(merged[key], base[key], value)
	}
	return merged
}

// unseen returns the entries of a stored list or map that base lacks, or nil. Go leaves out a collection
// whose last entry has been removed. A struct that is left out goes whole, and only its name tells it from a map.
func unseen(key string, stored, base any) any {
	switch stored := stored.(type) {
	case []any:
		base, _ := base.([]any)
		if rest := mergeList(stored, base, nil); len(rest) > 0 {
			return rest
		}
	case Fields:
		base, _ := base.(Fields)
		if rest := Merge(stored, base, nil); len(rest) > 0 && slices.Contains([]string{"labels", "annotations", "data", "binaryData"}, key) {
			return rest
		}
	}
	return nil
}

func mergeValue(stored, base, wanted any) any {
	if stored == nil || reflect.DeepEqual(stored, base) {
		return wanted
	}
	if reflect.DeepEqual(base, wanted) {
		return stored
	}
	switch stored := stored.(type) {
	case Fields:
		if wanted, ok := wanted.(Fields); ok {
			base, _ := base.(Fields)
			return Merge(stored, base, wanted)
		}
	case []any:
		if wanted, ok := wanted.([]any); ok {
			base, _ := base.([]any)
			return mergeList(stored, base, wanted)
		}
	}
	return wanted
}

// spelling returns the name that a Go type writes for a stored key. Protobuf reads color_name and writes
// colorName, and refuses an object that has both.
func spelling(key string, stored, base, wanted Fields) string {
	_, inBase := base[key]
	_, inWanted := wanted[key]
	if inBase || inWanted || !strings.Contains(key, "_") {
		return key
	}
	joined := strings.ReplaceAll(key, "_", "")
	for _, known := range []Fields{base, wanted} {
		for name := range known {
			if _, taken := stored[name]; !taken && strings.EqualFold(name, joined) {
				return name
			}
		}
	}
	return key
}

// mergeList returns the items of wanted, and those of stored that base lacks.
func mergeList(stored, base, wanted []any) []any {
	storedOfBase := make([]int, len(base))
	for n := range base {
		storedOfBase[n] = n
	}
	if len(stored) != len(base) || identityKey(base, stored) != "" {
		storedOfBase = pair(base, stored, true)
	}
	var hidden []any
	var hiddenAt []int
	for n, item := range stored {
		if !slices.Contains(storedOfBase, n) {
			hidden, hiddenAt = append(hidden, item), append(hiddenAt, n)
		}
	}

	merged := slices.Clone(wanted)
	baseOfWanted, hiddenOfWanted := pair(wanted, base, true), pair(wanted, hidden, false)
	for n, item := range wanted {
		if b := baseOfWanted[n]; b >= 0 && storedOfBase[b] >= 0 {
			merged[n] = mergeValue(stored[storedOfBase[b]], base[b], item)
		} else if h := hiddenOfWanted[n]; h >= 0 {
			merged[n], hiddenAt[h] = mergeValue(hidden[h], nil, item), -1
		}
	}
	for h, at := range hiddenAt {
		if at >= 0 {
			merged = slices.Insert(merged, min(at, len(merged)), hidden[h])
		}
	}
	return merged
}

// pair returns, for each of items, the index of the same item among others, or -1. Items are told apart by a key
// such as a name. In a list that has none they must be equal or, if similar is set, have the most fields in common.
func pair(items, others []any, similar bool) []int {
	pairs, taken := slices.Repeat([]int{-1}, len(items)), make([]bool, len(others))
	match := func(score func(item, other any) int) {
		for n, item := range items {
			if pairs[n] >= 0 {
				continue
			}
			best := 0
			// The search starts at the item's own position, which wins a tie.
			for offset := range others {
				if m := (n + offset) % len(others); !taken[m] {
					if s := score(item, others[m]); s > best {
						best, pairs[n] = s, m
					}
				}
				if best == certain {
					break
				}
			}
			if pairs[n] >= 0 {
				taken[pairs[n]] = true
			}
		}
	}
	if key := identityKey(items, others); key != "" {
		match(func(item, other any) int { return certainIf(identity(item, key) == identity(other, key)) })
		return pairs
	}
	match(func(item, other any) int { return certainIf(reflect.DeepEqual(item, other)) })
	if similar {
		match(commonFields)
	}
	return pairs
}

// certain is the score of two items that are known to be the same.
const certain = 1 << 30

func certainIf(same bool) int {
	if same {
		return certain
	}
	return 0
}

func commonFields(a, b any) (count int) {
	ofA, _ := a.(Fields)
	ofB, _ := b.(Fields)
	for key := range ofA {
		if reflect.DeepEqual(ofA[key], ofB[key]) {
			count++
		}
	}
	return count
}

// identityKey returns a conventional key that has a different value in each item of each list, or "".
func identityKey(lists ...[]any) string {
	for _, key := range []string{"uid", "id", "name", "clusterName", "cluster", "type", "key", "ip"} {
		repeats := func(list []any) bool {
			seen := map[string]bool{"": true}
			return slices.ContainsFunc(list, func(item any) bool {
				id := identity(item, key)
				repeated := seen[id]
				seen[id] = true
				return repeated
			})
		}
		if !slices.ContainsFunc(lists, repeats) {
			return key
		}
	}
	return ""
}

func identity(item any, key string) string {
	fields, _ := item.(Fields)
	id, _ := fields[key].(string)
	return id
}
