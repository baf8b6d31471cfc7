package trim

import (
	"context"
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// untrimmed rewrites a merge patch where it replaces a whole list, or removes a whole map, of which obj has only a part.
func (c Client) untrimmed(ctx context.Context, obj client.Object, patch client.Patch) (client.Patch, error) {
	transform := c.TransformOf(obj)
	if transform == nil || patch.Type() != types.MergePatchType && patch.Type() != types.StrategicMergePatchType {
		return patch, nil
	}
	data, err := patch.Data(obj)
	if err != nil {
		return nil, err
	}
	var changes content.Fields
	if err := json.Unmarshal(data, &changes); err != nil {
		return nil, err
	}
	if !replacesWhole(changes) {
		return patch, nil
	}
	state, err := c.read(ctx, obj, transform)
	if err != nil {
		return nil, err
	}
	seen, errSeen := content.Of(state.Seen)
	wanted, errWanted := content.Of(obj)
	if err := errors.Join(errSeen, errWanted); err != nil {
		return nil, err
	}
	restore(changes, state.Stored.Object, seen, wanted)
	data, err = json.Marshal(changes)
	return client.RawPatch(patch.Type(), data), err
}

func replacesWhole(change any) bool {
	fields, _ := change.(content.Fields)
	for _, field := range fields {
		if replacesWhole(field) {
			return true
		}
	}
	_, isList := change.([]any)
	return isList || change == nil
}

// restore edits the changes that were taken from wanted. Any other is the caller's own text, and stays as it is.
func restore(changes, stored, seen, wanted content.Fields) {
	for key, change := range changes {
		if nested, ok := change.(content.Fields); ok {
			restore(nested, content.Map(stored, key), content.Map(seen, key), content.Map(wanted, key))
			continue
		}
		if !replacesWhole(change) || !reflect.DeepEqual(change, wanted[key]) || change == nil && seen[key] == nil {
			continue
		}
		after := content.Fields{}
		if change != nil {
			after[key] = change
		}
		switch kept := content.Merge(content.Fields{key: stored[key]}, content.Fields{key: seen[key]}, after)[key].(type) {
		case []any:
			changes[key] = kept
		case content.Fields:
			removals := content.Fields{}
			for name := range content.Map(seen, key) {
				removals[name] = nil
			}
			changes[key] = removals
		}
	}
}
