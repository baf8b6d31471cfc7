package plan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/util/suggest"
)

// maxHints bounds the searches for nearest names, since each reads all templates.
const maxHints = 100

// nearestObjects returns the end of a message about an object that is not among the templates. An empty namespace stands for all.
func (in *input) nearestObjects(missing engine.ID) string {
	if in.hints++; in.hints > maxHints {
		return ""
	}
	var names []string
	for id := range in.templates {
		if id.GroupKind == missing.GroupKind && (missing.Namespace == "" || id.Namespace == missing.Namespace) {
			names = append(names, id.Name)
		}
	}
	return suggest.Hint(missing.Name, names)
}

// nearestSelected returns the end of a message about a policy that selects nothing, if it seems to misspell a kind or a name.
func (in *input) nearestSelected(p *loadedPolicy) (hint string) {
	for _, selector := range p.Selectors {
		if in.hints++; in.hints > maxHints || hint != "" {
			break
		}
		known := sets.New(kinds.BuiltIn(selector.GVK.Group)...)
		for id := range in.templates {
			known.Insert(id.Kind)
		}
		if !known.Has(selector.GVK.Kind) {
			hint = suggest.Hint(selector.GVK.Kind, known.UnsortedList())
		} else if selector.Name != "" {
			hint = in.nearestObjects(engine.ID{GroupKind: selector.GVK.GroupKind(), Namespace: selector.Namespace, Name: selector.Name})
		}
	}
	return hint
}
