// Package validate defaults and checks policies and quotas. Its checks include all of those in their CRDs, so it needs no server.
package validate

import (
	"fmt"
	"slices"
	"strings"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The longest lists. The CRDs repeat these numbers.
const (
	// maxItems is for selectors, rules, overriders and any list that is not named below.
	maxItems = 1000
	// maxClusters is for lists with an item for each cluster.
	maxClusters = 10000
	// maxTerms is for affinity terms, spread constraints and a rule's field overriders, which the server's CEL budget bounds.
	maxTerms = 100
)

// each checks the items of a list, unless there are too many.
func each[T any](items []T, limit int, path *field.Path, check func(*T, *field.Path) field.ErrorList) field.ErrorList {
	errs := atMost(items, limit, path)
	if len(errs) > 0 {
		return errs
	}
	for n := range items {
		errs = append(errs, check(&items[n], path.Index(n))...)
	}
	return errs
}

func atMost[T any](items []T, limit int, path *field.Path) field.ErrorList {
	if len(items) > limit {
		return field.ErrorList{field.TooMany(path, len(items), limit)}
	}
	return nil
}

func oneOf[T ~string](value T, path *field.Path, allowed ...T) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, string(value), allowed)}
}

func unsetOrOneOf[T ~string](value T, path *field.Path, allowed ...T) field.ErrorList {
	if value == "" {
		return nil
	}
	return oneOf(value, path, allowed...)
}

func atLeast[T int32 | int64](value, least T, path *field.Path) field.ErrorList {
	if value < least {
		return invalid(path, value, fmt.Sprintf("must be at least %d", least))
	}
	return nil
}

func required(value string, path *field.Path) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	return nil
}

// invalid makes an error of each problem, as the checks in apimachinery return them.
func invalid[T any](path *field.Path, value T, problems ...string) field.ErrorList {
	var errs field.ErrorList
	for _, problem := range problems {
		errs = append(errs, field.Invalid(path, value, problem))
	}
	return errs
}

func forbiddenIf(broken bool, path *field.Path, rule string) field.ErrorList {
	if broken {
		return field.ErrorList{field.Forbidden(path, rule)}
	}
	return nil
}

// unique returns an error if value is in seen, and otherwise adds it.
func unique[T ~string](value T, seen sets.Set[T], path *field.Path) field.ErrorList {
	if seen.Has(value) {
		return field.ErrorList{field.Duplicate(path, string(value))}
	}
	seen.Insert(value)
	return nil
}

func labelKey(key string, path *field.Path) field.ErrorList {
	if key == "" {
		return required(key, path)
	}
	return metav1validation.ValidateLabelName(key, path)
}

// sorted orders errors that were found by ranging over a map, so that a condition's message is stable.
func sorted(errs field.ErrorList) field.ErrorList {
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}
