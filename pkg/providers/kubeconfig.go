package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	scanInterval = time.Second
	// settleTime is the wait for the scan that confirms a change.
	settleTime = 250 * time.Millisecond
	// contextRemovalDelay lets a file be written again, or a context arrive in another file.
	contextRemovalDelay = 5 * time.Second
)

// Kubeconfig provides a cluster for each context in the files, and in the files of the folders, that paths name.
// Each file stands alone. Its plugins run and the files that it names are read, so give it only files that you trust.
//
// A cluster's name is [kubeconfig.DeriveName] of its context's, and its labels are in [ContextExtension].
// If two files have a name, the earlier path wins, and in a folder the file that sorts first.
//
// Changes take effect within two seconds. A cluster is removed five seconds after its context, or its file in a folder, is deleted.
// A path that is missing, and a file that is broken or half written, are reported and remove nothing.
func Kubeconfig(paths ...string) multicluster.Provider {
	return &kubeconfigs{paths: slices.Clone(paths)}
}

// Contexts is [Kubeconfig] for the files of rules, merged as kubectl merges them: a context may name a cluster or a user
// of another file, the first file that has a name wins, and some files may be missing. Nil means $KUBECONFIG, or else ~/.kube/config.
func Contexts(rules *clientcmd.ClientConfigLoadingRules) multicluster.Provider {
	if rules == nil {
		rules = clientcmd.NewDefaultClientConfigLoadingRules()
	}
	paths := slices.DeleteFunc(rules.GetLoadingPrecedence(), func(path string) bool { return path == "" })
	return &kubeconfigs{paths: paths, merge: len(paths) > 1}
}

type kubeconfigs struct {
	paths []string
	merge bool
}

func (k *kubeconfigs) String() string { return "Kubeconfig " + strings.Join(k.paths, ", ") }

func (k *kubeconfigs) Run(ctx context.Context, registry multicluster.Registry) error {
	s, err := k.newScanner(registry)
	if err != nil {
		return err
	}
	wait := s.scan()
	registry.Synced()
	for workqueue.Pause(ctx, wait, nil); ctx.Err() == nil; workqueue.Pause(ctx, wait, nil) {
		wait = s.scan()
	}
	return nil
}

// scanner keeps a registry the same as the files.
type scanner struct {
	registry multicluster.Registry
	problems problems
	merge    bool
	roots    []*root
	disk     disk
	files    map[string]*file // by path
	clusters map[string]*fileCluster
}

// fileCluster is a cluster that has been set.
type fileCluster struct {
	kubeContext
	// lost is when its file was first seen without it.
	lost time.Time
}

func (k *kubeconfigs) newScanner(registry multicluster.Registry) (*scanner, error) {
	if len(k.paths) == 0 || slices.Contains(k.paths, "") {
		return nil, errors.New("a path is empty, or none is given; name kubeconfig files or folders")
	}
	s := &scanner{
		registry: registry, problems: newProblems(registry), merge: k.merge,
		disk: disk{files: map[string]*diskFile{}}, files: map[string]*file{}, clusters: map[string]*fileCluster{},
	}
	for _, given := range k.paths {
		path, err := filepath.Abs(given)
		if err != nil {
			return nil, fmt.Errorf("finding %s: %w", given, err)
		}
		s.roots = append(s.roots, &root{path: path})
	}
	return s, nil
}

// scan returns how long to wait for the next one.
func (s *scanner) scan() time.Duration {
	found := map[string]error{}
	files, arriving := s.readFiles(found)
	wanted, offered := s.contexts(files, found)
	changing := s.disk.endScan() || arriving

	// A cluster that has left its file stays as it is for a while, even if another file has its name.
	var gone []string
	for name, c := range s.clusters {
		switch {
		case offered.Has(contextKey{c.path, c.name}):
			c.lost = time.Time{}
			continue
		case c.lost.IsZero() || s.inFailingFolder(c.path):
			c.lost = time.Now()
		}
		_, elsewhere := wanted[name]
		if changing || time.Since(c.lost) < contextRemovalDelay {
			delete(wanted, name)
		} else if !elsewhere && !slices.ContainsFunc(files, func(f *file) bool { return f.mayHave(c.name) }) {
			gone = append(gone, name)
		}
	}
	for name, next := range wanted {
		if c := s.clusters[name]; c == nil || !reflect.DeepEqual(c.kubeContext, next) {
			s.clusters[name] = &fileCluster{kubeContext: next}
			s.registry.Set(next.registration(name))
		}
	}
	s.problems.replace(found)
	for _, name := range gone {
		delete(s.clusters, name)
		s.registry.Remove(name)
	}
	if changing {
		return settleTime
	}
	return scanInterval
}

// inFailingFolder is for a file that may have been deleted only because its folder was.
func (s *scanner) inFailingFolder(path string) bool {
	return slices.ContainsFunc(s.roots, func(r *root) bool { return r.err != nil && r.path == filepath.Dir(path) })
}

// readFiles returns the kubeconfigs in the order in which they win a name, and whether a new one has yet to settle.
func (s *scanner) readFiles(found map[string]error) (files []*file, arriving bool) {
	listed := sets.New[string]()
	for _, r := range s.roots {
		if r.list(); r.err != nil {
			found["folder "+r.path] = r.err
		}
		for _, path := range r.files {
			if listed.Has(path) {
				continue
			}
			listed.Insert(path)
			f := s.files[path]
			if f == nil {
				f = &file{path: path, part: s.merge, config: clientcmdapi.NewConfig()}
				s.files[path] = f
			}
			f.listed, files = time.Now(), append(files, f)
			if r.err != nil {
				continue
			}
			// Only the start does not wait for a second look at a new file.
			isNew := s.disk.scan > 0 && s.disk.files[path] == nil
			if now := s.disk.read(path); isNew || !s.disk.settled(path) {
				arriving = true
			} else {
				f.update(now)
			}
		}
	}
	// A file that is deleted and written again is compared with what it was.
	maps.DeleteFunc(s.files, func(_ string, f *file) bool { return time.Since(f.listed) > contextRemovalDelay+2*scanInterval })

	// A folder may also hold the files that its kubeconfigs name.
	named := sets.New[string]()
	for _, f := range files {
		for _, path := range clientcmd.GetConfigFileReferences(f.config) {
			named.Insert(filepath.Clean(*path))
		}
	}
	for _, f := range files {
		if f.err != nil && !named.Has(f.path) {
			found["file "+f.path] = f.err
		}
	}
	if s.merge && !slices.ContainsFunc(files, func(f *file) bool { return f.text != "" || f.err != nil }) {
		found["all files"] = errorf(ReasonUnreadable, "each of the kubeconfig files is missing or empty")
	}
	return files, arriving
}

type contextKey struct{ path, name string }

// contexts returns the context that wins each cluster name, and all contexts that there are.
func (s *scanner) contexts(files []*file, found map[string]error) (wanted map[string]kubeContext, offered sets.Set[contextKey]) {
	merged := clientcmdapi.NewConfig()
	if s.merge {
		for _, f := range files {
			addMissing(merged.Contexts, f.config.Contexts)
			addMissing(merged.Clusters, f.config.Clusters)
			addMissing(merged.AuthInfos, f.config.AuthInfos)
		}
	}
	wanted, offered = map[string]kubeContext{}, sets.New[contextKey]()
	for _, f := range files {
		config := f.config
		if s.merge {
			config = merged
		}
		for _, context := range slices.Sorted(maps.Keys(f.config.Contexts)) {
			offered.Insert(contextKey{f.path, context})
			name := kubeconfig.DeriveName(context)
			switch winner, taken := wanted[name]; {
			case name == "":
				found["a context in "+f.path] = errorf(kubeconfig.ReasonInvalidName, "%s: a context has no name; give it one", f.path)
			case !taken:
				wanted[name] = newKubeContext(f.path, context, config, s.disk.read)
			case !s.merge || winner.name != context:
				found[fmt.Sprintf("context %s in %s", context, f.path)] = errorf(multicluster.ReasonNameConflict,
					"%s: the name %q belongs to a context of %s; rename one, as kubectl config rename-context does", f.path, name, winner.path)
			}
		}
	}
	return wanted, offered
}
