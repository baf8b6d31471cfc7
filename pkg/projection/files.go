package projection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/internal/yaml"
)

// folderRetry is how soon a folder that cannot be read is tried again. There is no event when it becomes readable.
const folderRetry = time.Second

// files has the projections of each file, from the last time that it could be read.
type files map[string][]definition

// reread reads the files again. For one that cannot be read, it keeps the earlier content and returns an error.
func (f files) reread(paths []string) (errs []error) {
	maps.DeleteFunc(f, func(path string, _ []definition) bool { return !slices.Contains(paths, path) })
	for _, path := range paths {
		documents, err := yaml.ReadManifests([]string{path}, false, nil, projectionKind, v1alpha1.SchemeGroupVersion.Group)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		f[path] = nil
		for _, document := range documents {
			f[path] = append(f[path], decode(document))
		}
	}
	return errs
}

// followFiles reads the static projections, and then watches their folder in the background.
func (c *Controller) followFiles(ctx context.Context) error {
	if c.opts.StaticDir == "" {
		c.setStatic(ctx, nil, nil)
		return nil
	}
	dir, err := openFolder(c.opts.StaticDir)
	if err != nil {
		return err
	}
	known := files{}
	paths, err := dir.Files()
	if err != nil {
		return errors.Join(fmt.Errorf("reading the folder of projections: %w", err), dir.Close())
	}
	c.setStatic(ctx, known, known.reread(paths))
	c.running.Go(func() {
		for dir.Await(ctx, resyncInterval); ctx.Err() == nil; dir.Await(ctx, c.rereadFolder(ctx, dir, known)) {
		}
		if err := dir.Close(); err != nil {
			logging.From(ctx).Warn("Cannot stop watching the folder of projections", zap.Error(err))
		}
	})
	return nil
}

func (c *Controller) rereadFolder(ctx context.Context, dir *watchedFolder, known files) (again time.Duration) {
	paths, err := dir.Files()
	if err != nil {
		c.setStatic(ctx, known, []error{err})
		return folderRetry
	}
	c.setStatic(ctx, known, known.reread(paths))
	return resyncInterval
}

// setStatic replaces the static projections. If a name is used twice, the first in the order of the files wins.
func (c *Controller) setStatic(ctx context.Context, known files, errs []error) {
	static := map[string]definition{}
	add := func(source string, written definition) {
		if _, taken := static[written.Name]; taken {
			errs = append(errs, fmt.Errorf("%s: an earlier projection has the name %s", source, written.Name))
		} else {
			static[written.Name] = written
		}
	}
	for n := range c.opts.Static {
		add(fmt.Sprintf("option Static[%d]", n), definition{CustomResourceProjection: &c.opts.Static[n]})
	}
	for _, path := range slices.Sorted(maps.Keys(known)) {
		for _, written := range known[path] {
			add(path, written)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, problem := range errs {
		if !slices.ContainsFunc(c.fileErrors, func(old error) bool { return old.Error() == problem.Error() }) {
			logging.From(ctx).Warn("Cannot read a file of projections; what it held before stays", zap.Error(problem))
		}
	}
	if len(c.fileErrors) > 0 && len(errs) == 0 {
		c.registerAll()
	}
	before := c.static
	c.static, c.fileErrors = static, errs
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(static))) {
		if old, now := before[name], static[name]; old.unreadable == nil && equality.Semantic.DeepEqual(old.CustomResourceProjection, now.CustomResourceProjection) {
			continue
		}
		c.compiles.Add(c.stateOf(id{name, true}).id)
		if shadowed := c.projections[id{name: name}]; shadowed != nil {
			c.compiles.Add(shadowed.id)
		}
	}
}
