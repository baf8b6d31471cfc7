package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
)

// The limits of a text.
const (
	maxText  = 1024
	maxWords = 16
)

// Text is a list of words that must each occur in one of an object's strings, ignoring case. No character is special.
type Text []string

// ParseText splits at white space.
func ParseText(text string) (Text, error) {
	words := strings.Fields(strings.ToLower(text))
	if len(text) > maxText || len(words) > maxWords {
		return nil, fmt.Errorf("the text is longer than the limit of %d bytes or %d words", maxText, maxWords)
	}
	return words, nil
}

func (t Text) matches(obj *object.Stored) bool {
	if len(t) == 0 {
		return true
	}
	// The encoded object holds a label's key and value separately.
	var parts []string
	for _, word := range t {
		parts = slices.AppendSeq(parts, strings.SplitSeq(word, "="))
	}
	if !obj.MayContain(parts...) {
		return false
	}
	// Unlike content.Of, this does not copy an unstructured object. It cannot fail on what a server has sent.
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.Shared())
	return err == nil && len(t.Find(fields)) > 0
}

// Find returns the first of an object's strings that has each word, or nil if a word is in none.
func (t Text) Find(object content.Fields) (found []string) {
	all := Strings(object)
	for _, word := range t {
		n := slices.IndexFunc(all, func(s string) bool { return strings.Contains(strings.ToLower(s), word) })
		if n < 0 {
			return nil
		}
		found = append(found, all[n])
	}
	return found
}

// Strings returns what a text is looked for in: the name and the namespace, each string outside the metadata,
// and each label and annotation as key=value. kubectl's copy of the object is left out, since it may be out of date.
func Strings(object content.Fields) []string {
	metadata := content.Map(object, "metadata")
	all := appendStrings(nil, []any{metadata["name"], metadata["namespace"], content.Body(object), object["status"]})
	return append(all, Pairs(&unstructured.Unstructured{Object: object})...)
}

// Pairs returns the searchable labels and annotations, each as key=value.
func Pairs(obj metav1.Object) (all []string) {
	for _, pairs := range []map[string]string{obj.GetLabels(), obj.GetAnnotations()} {
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			if key != corev1.LastAppliedConfigAnnotation && key != search.ClusterAnnotation && key != search.StaleAnnotation {
				all = append(all, key+"="+pairs[key])
			}
		}
	}
	return all
}

func appendStrings(all []string, value any) []string {
	switch value := value.(type) {
	case string:
		all = append(all, value)
	case []any:
		for _, item := range value {
			all = appendStrings(all, item)
		}
	case content.Fields:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			all = appendStrings(all, value[key])
		}
	}
	return all
}
