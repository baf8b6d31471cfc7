package providers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

// memberLabel has one value on all profiles of one cluster.
const memberLabel = "multicluster.x-k8s.io/inventory-member-id"

// profile is what a ClusterProfile says about its cluster. It does not change.
type profile struct {
	profileContent
	config *rest.Config
	err    error
}

// profileContent leaves out the parts of the status that a cluster manager keeps rewriting.
type profileContent struct {
	key     types.NamespacedName
	source  *metav1.PartialObjectMetadata
	name    string
	labels  map[string]string
	offered []accessProvider
}

func contentOf(obj *unstructured.Unstructured) (profileContent, error) {
	c := profileContent{
		key:  types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()},
		name: kubeconfig.DeriveName(cmp.Or(obj.GetAnnotations()[kubeconfig.NameAnnotation], obj.GetName())), labels: obj.GetLabels(),
		source: &metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind()},
			ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), CreationTimestamp: obj.GetCreationTimestamp()},
		},
	}
	var status struct {
		AccessProviders []accessProvider `json:"accessProviders"`
		// CredentialProviders is the older field, which only v1alpha1 has.
		CredentialProviders []accessProvider `json:"credentialProviders"`
	}
	encoded, err := json.Marshal(obj.Object["status"])
	if err == nil {
		err = json.Unmarshal(encoded, &status)
	}
	if err != nil {
		return c, errorf(kubeconfig.ReasonMalformed, "its status cannot be read (%v); correct it", err)
	}
	c.offered = slices.Concat(status.AccessProviders, status.CredentialProviders)
	return c, nil
}

func (p *profile) String() string { return "ClusterProfile " + p.key.String() }
func (p *profile) member() string { return p.labels[memberLabel] }

func byAge(a, b *profile) int {
	return cmp.Or(a.source.CreationTimestamp.Compare(b.source.CreationTimestamp.Time), cmp.Compare(a.key.String(), b.key.String()))
}

// byPreference orders the profiles of one member: those that can be used come first.
func byPreference(a, b *profile) int {
	switch {
	case a.err == nil && b.err != nil:
		return -1
	case a.err != nil && b.err == nil:
		return 1
	default:
		return byAge(a, b)
	}
}

// profiles decides which profile stands for each cluster name, and tells the registry. It does no I/O, and its caller holds a lock.
// A change looks only at the profiles that share a name or a member with the changed one.
type profiles struct {
	registry multicluster.Registry
	problems problems
	plugins  providerFile

	byKey            map[types.NamespacedName]*profile
	byName, byMember profileIndex
	// chosen is nil until start, since no name is given out before every profile that asks for it is known.
	chosen map[string]choice
}

// choice is what was last set for a name.
type choice struct {
	profile *profile
	// duplicateOf is the profile of another name that stands for the same member, if there is one.
	duplicateOf string
}

func newProfiles(registry multicluster.Registry, plugins providerFile) *profiles {
	return &profiles{
		registry: registry, problems: newProblems(registry), plugins: plugins,
		byKey: map[types.NamespacedName]*profile{}, byName: profileIndex{}, byMember: profileIndex{},
	}
}

func (ps *profiles) started() bool { return ps.chosen != nil }

func (ps *profiles) start() {
	ps.chosen = map[string]choice{}
	for name := range ps.byName {
		ps.choose(name)
	}
}

func (ps *profiles) put(obj *unstructured.Unstructured) {
	content, err := contentOf(obj)
	p := &profile{profileContent: content}
	if err == nil {
		p.config, err = ps.plugins.restConfig(p.offered)
	}
	if err != nil {
		p.err = fmt.Errorf("%s: %w", p, err)
	}
	if old := ps.byKey[p.key]; old != nil && fmt.Sprint(old.err) == fmt.Sprint(p.err) && reflect.DeepEqual(old.profileContent, content) {
		return
	}
	ps.replace(p.key, p)
}

// replace removes the key's profile if next is nil.
func (ps *profiles) replace(key types.NamespacedName, next *profile) {
	old := ps.byKey[key]
	if old != nil {
		delete(ps.byKey, key)
		ps.byName.remove(old.name, old)
		ps.byMember.remove(old.member(), old)
	}
	if next != nil {
		ps.byKey[key] = next
		ps.byName.add(next.name, next)
		ps.byMember.add(next.member(), next)
	}
	if !ps.started() {
		return
	}
	names := sets.New[string]()
	for _, changed := range []*profile{old, next} {
		if changed != nil {
			names.Insert(changed.name)
			for other := range ps.byMember[changed.member()] {
				names.Insert(other.name)
			}
		}
	}
	for name := range names {
		ps.choose(name)
	}
	if next == nil {
		ps.problems.report(old.String(), nil)
	}
}

// choose gives the name to the member of the oldest profile that asks for it.
func (ps *profiles) choose(name string) {
	candidates := slices.SortedFunc(maps.Keys(ps.byName[name]), byAge)
	if len(candidates) == 0 {
		delete(ps.chosen, name)
		ps.registry.Remove(name)
		return
	}
	oldest := candidates[0]
	now := choice{profile: oldest}
	for _, p := range candidates {
		var conflict error
		if p != oldest && (p.member() == "" || p.member() != oldest.member()) {
			conflict = errorf(multicluster.ReasonNameConflict, "%s: the name %q belongs to the older %s; set the annotation %s to another", p, name, oldest, kubeconfig.NameAnnotation)
		} else if byPreference(p, now.profile) < 0 {
			now.profile = p
		}
		ps.problems.reportOn(p.source, p.String(), conflict)
	}
	p := now.profile
	r := multicluster.Registration{Name: name, Config: p.config, Labels: p.labels, Err: p.err, Source: p.source}
	// The duplicate stays registered, so that a mistyped label removes nothing.
	if same := slices.SortedFunc(maps.Keys(ps.byMember[p.member()]), byPreference); len(same) > 0 && same[0].name != name && p.err == nil {
		now.duplicateOf = fmt.Sprintf("%s, which is the cluster %q", same[0], same[0].name)
		r.Config, r.Err = nil, errorf(ReasonDuplicateProfile, "%s has the label %s of %s; give it that name with the annotation %s, or correct the label",
			p, memberLabel, now.duplicateOf, kubeconfig.NameAnnotation)
	}
	if ps.chosen[name] != now {
		ps.chosen[name] = now
		ps.registry.Set(r)
	}
}

// profileIndex has no empty key and no empty set.
type profileIndex map[string]sets.Set[*profile]

func (i profileIndex) add(key string, p *profile) {
	if key == "" {
		return
	}
	if i[key] == nil {
		i[key] = sets.New[*profile]()
	}
	i[key].Insert(p)
}

func (i profileIndex) remove(key string, p *profile) {
	if i[key].Delete(p).Len() == 0 {
		delete(i, key)
	}
}
