package override

import (
	"slices"
	"strconv"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

type container struct {
	fields content.Fields
	path   string
}

// containers returns the wanted containers that an overrider can apply to, and notes those that are not.
func (r *rule) containers(wanted func(content.Fields) bool) ([]container, error) {
	kind := r.obj.GroupVersionKind().GroupKind()
	podSpec := kinds.PodSpecPath(kind)
	if podSpec == nil {
		return nil, nil
	}
	if kind.Kind == "CronJob" {
		r.note("skipped the containers of a CronJob, which only a path reaches: " + pointer(podSpec...))
		return nil, nil
	}
	skipped, err := r.containersIn(podSpec, "initContainers", wanted)
	if err != nil {
		return nil, err
	}
	if len(skipped) > 0 {
		r.note("skipped init containers, which only a path reaches: " + pointer(podSpec...) + "/initContainers")
	}
	return r.containersIn(podSpec, "containers", wanted)
}

func (r *rule) containersIn(podSpec []string, key string, wanted func(content.Fields) bool) ([]container, error) {
	spec, err := objectAt(r.obj.Object, podSpec...)
	if err != nil || spec[key] == nil {
		return nil, err
	}
	specPath := pointer(podSpec...)
	list, err := listIn(spec, specPath, key)
	if err != nil {
		return nil, err
	}
	var found []container
	for i, item := range list {
		path := specPath + "/" + key + "/" + strconv.Itoa(i)
		fields, ok := item.(content.Fields)
		if !ok {
			return nil, mustBe(path, "an object")
		}
		if wanted(fields) {
			found = append(found, container{fields: fields, path: path})
		}
	}
	return found, nil
}

// arguments overrides a container's command or args.
func (r *rule) arguments(key string, o policy.CommandArgsOverrider) error {
	containers, err := r.containers(func(fields content.Fields) bool { return fields["name"] == o.ContainerName })
	if err != nil {
		return err
	}
	for _, c := range containers {
		words, err := listIn(c.fields, c.path, key)
		if err != nil {
			return err
		}
		before := len(words)
		for _, value := range o.Value {
			if o.Operator == policy.OperatorAdd {
				words = append(words, value)
			} else {
				words = slices.DeleteFunc(words, func(word any) bool { return word == value })
			}
		}
		switch len(words) {
		case before:
			continue
		case 0:
			delete(c.fields, key) // As a server would store it.
		default:
			c.fields[key] = words
		}
		r.changed(c.path + "/" + key)
	}
	return nil
}
