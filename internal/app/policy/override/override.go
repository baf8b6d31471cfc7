// Package override applies the overriders of one rule to an object.
//
// Errors and notes end up in statuses and Events, so they give paths and never an object's values.
package override

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// Change says which overrider changed which field.
type Change struct {
	// Overrider is such as imageOverrider[0] or fieldOverrider[1].json[0].
	Overrider string
	// Path is a JSON pointer.
	Path string
}

// Outcome is what a rule did.
type Outcome struct {
	Changes []Change
	// Notes tell of what an overrider left alone. Each starts with its name.
	Notes []string
	// WrongTypes are for CheckTypes, once all rules have run.
	WrongTypes []WrongType
}

// NoChange ends the note about an overrider that has left the object as it was.
const NoChange = "changed nothing"

// Options describe the object.
type Options struct {
	// Schema is the OpenAPI schema of a custom kind, or nil.
	Schema content.Fields
	// FromFile is set for an object that no server has seen. A missing field that a server may fill in is then only noted.
	FromFile bool
}

// Apply changes obj in place. After an error, which starts with the overrider's name, obj is half done.
func Apply(obj *unstructured.Unstructured, overriders *policy.Overriders, opts Options) (Outcome, error) {
	r := &rule{obj: obj, opts: opts, identity: identityOf(obj)}
	each(r, "imageOverrider", overriders.ImageOverrider, r.image)
	each(r, "commandOverrider", overriders.CommandOverrider, func(o policy.CommandArgsOverrider) error { return r.arguments("command", o) })
	each(r, "argsOverrider", overriders.ArgsOverrider, func(o policy.CommandArgsOverrider) error { return r.arguments("args", o) })
	each(r, "labelsOverrider", overriders.LabelsOverrider, func(o policy.LabelAnnotationOverrider) error { return r.metadata("labels", o) })
	each(r, "annotationsOverrider", overriders.AnnotationsOverrider, func(o policy.LabelAnnotationOverrider) error { return r.metadata("annotations", o) })
	for i, o := range overriders.FieldOverrider {
		name := indexed("fieldOverrider", i)
		each(r, name+".json", o.JSON, func(p policy.FieldPatch) error { return r.embedded(o.FieldPath, p, patchJSON) })
		each(r, name+".yaml", o.YAML, func(p policy.FieldPatch) error { return r.embedded(o.FieldPath, p, patchYAML) })
	}
	each(r, "plaintext", overriders.Plaintext, r.plaintext)
	if r.err != nil {
		return Outcome{}, r.err
	}
	return r.outcome, nil
}

// NeedsDefaults reports whether the overriders may read a field that has a default, or change one that a default follows, as the pull policy
// follows the tag. A Job's labels are not considered.
func NeedsDefaults(overriders *policy.Overriders) bool {
	return len(overriders.Plaintext)+len(overriders.FieldOverrider) > 0 ||
		slices.ContainsFunc(overriders.ImageOverrider, func(o policy.ImageOverrider) bool { return o.Component != policy.Registry || o.Predicate != nil })
}

// rule is one call of Apply.
type rule struct {
	obj      *unstructured.Unstructured
	opts     Options
	identity identity
	running  string
	outcome  Outcome
	err      error
}

// each runs a list of overriders, unless the rule has failed.
func each[T any](r *rule, list string, overriders []T, apply func(T) error) {
	for i := 0; i < len(overriders) && r.err == nil; i++ {
		r.running = indexed(list, i)
		before := len(r.outcome.Changes)
		err := apply(overriders[i])
		if err == nil {
			err = r.checkResult()
		}
		switch {
		case errors.Is(err, errSkipped):
		case err != nil:
			r.err = fmt.Errorf("%s: %w", r.running, err)
		case len(r.outcome.Changes) == before:
			r.note(NoChange)
		}
	}
}

func indexed(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }

func (r *rule) changed(path string) {
	r.outcome.Changes = append(r.outcome.Changes, Change{Overrider: r.running, Path: path})
}

func (r *rule) note(text string) {
	r.outcome.Notes = append(r.outcome.Notes, r.running+": "+text)
}

// errSkipped ends an overrider without failing its rule.
var errSkipped = errors.New("it is skipped")

// mayExistOnHub reports, and notes, whether err is only about a field that a file lacks and a server may fill in.
func (r *rule) mayExistOnHub(path string, err error) bool {
	if !r.opts.FromFile || !errors.Is(err, errMissing) || !kinds.MayBeFilledIn(r.obj, path) {
		return false
	}
	r.note(path + ": does not exist in the file, so the override fails unless the hub's API server fills that in")
	return true
}

type identity [4]struct {
	path, value string
	malformed   bool
}

func identityOf(obj *unstructured.Unstructured) identity {
	id := identity{{path: "/apiVersion"}, {path: "/kind"}, {path: "/metadata/name"}, {path: "/metadata/namespace"}}
	metadata := content.Map(obj.Object, "metadata")
	for i, value := range [...]any{obj.Object["apiVersion"], obj.Object["kind"], metadata["name"], metadata["namespace"]} {
		text, ok := value.(string)
		id[i].value, id[i].malformed = text, !ok && value != nil
	}
	return id
}

func (r *rule) checkResult() error {
	for i, part := range identityOf(r.obj) {
		if part != r.identity[i] {
			return fmt.Errorf("%s: may not be changed", part.path)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		entries, err := objectAt(r.obj.Object, "metadata", key)
		if err != nil {
			return err
		}
		var wrong []string
		for name, value := range entries {
			if _, ok := value.(string); !ok {
				wrong = append(wrong, name)
			}
		}
		if len(wrong) > 0 {
			return mustBe(pointer("metadata", key, slices.Min(wrong)), "a string")
		}
	}
	return nil
}
