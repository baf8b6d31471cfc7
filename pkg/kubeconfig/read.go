// Package kubeconfig turns a Secret into cluster names and credentials, and credentials into a Secret.
//
// It knows several tools' [Convention]s for such Secrets. Whoever can write one decides what the reader
// connects to, so a kubeconfig that would run a program or read a local file is refused unless [Options] allow it.
// No error from this package quotes a credential.
package kubeconfig

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/kube/lifetime"
)

// Annotations that a cluster Secret of any convention may carry.
const (
	// NameAnnotation names the cluster, in place of the convention's rule. It applies to a Secret that holds one cluster.
	NameAnnotation = "skein.dev/cluster-name"
	// NamespacesAnnotation lists, with commas between them, the only namespaces that the credentials can read.
	NamespacesAnnotation = "skein.dev/namespaces"
)

// maxSize is the largest kubeconfig that a Secret may hold, in bytes. It has room for a whole system CA bundle.
const maxSize = 512 << 10

// Options say which Secrets are read and what they may do. The zero value is safe.
type Options struct {
	// Conventions are the forms to read. The default is [Skein] and [SKV2]. The first that matches a Secret applies.
	Conventions []Convention

	// AllowedPrograms are the credential plugins that a kubeconfig may run. An entry is words with spaces between them:
	//
	//	[NAME=value ...] program [argument ...]
	//
	// The program is a bare name, which is looked up in the process's PATH, or an absolute path, which a kubeconfig may also call by its
	// last element. The kubeconfig's arguments must start with the entry's. It may set the entry's variables to the entry's values, and a few that
	// only choose an identity, such as AWS_PROFILE. A * stands for any value, or for one argument that is no flag.
	// aws, aws-iam-authenticator, gke-gcloud-auth-plugin and kubelogin are also held to the subcommand and the flags that get a token.
	//
	// Whoever can write a Secret can have an allowed program's token sent to a server of their choice.
	AllowedPrograms []string

	// InsecureAllowExec lets a kubeconfig run any program, whatever AllowedPrograms has.
	InsecureAllowExec bool
	// InsecureAllowAuthProvider lets a kubeconfig use an auth-provider that is linked into the program.
	InsecureAllowAuthProvider bool
	// InsecureAllowFiles lets a kubeconfig name local files, and so send any file's content to its server.
	InsecureAllowFiles bool
}

// Enabled returns the conventions that are read, or an error if one is unknown or an allowed program is unusable.
func (o Options) Enabled() ([]Convention, error) {
	for _, entry := range o.AllowedPrograms {
		if _, err := parseProgram(entry); err != nil {
			return nil, err
		}
	}
	if len(o.Conventions) == 0 {
		return []Convention{Skein, SKV2}, nil
	}
	var enabled []Convention
	for _, c := range o.Conventions {
		if _, err := c.form(); err != nil {
			return nil, err
		}
		if !slices.Contains(enabled, c) {
			enabled = append(enabled, c)
		}
	}
	return enabled, nil
}

// Cluster is one cluster that a Secret describes.
type Cluster struct {
	// Name is empty if the Secret gives no usable name.
	Name string
	// Err, an [*Error], is why the cluster cannot be used. The fields below are set only without it.
	Err error

	Config *rest.Config
	// Namespaces are the only ones that the credentials can read, sorted, if the Secret says so.
	Namespaces []string
	// Issued and Expires are zero unless the token or the client certificate states them.
	Issued, Expires time.Time

	digest [sha256.Size]byte
}

// SameConfig reports whether both kubeconfigs mean the same, whatever their layout, comments and unused entries.
func (c Cluster) SameConfig(other Cluster) bool { return c.digest == other.digest }

// Read returns the clusters that secret describes, or none if it follows none of the conventions.
// One cluster's problem does not affect another. The error is for bad options only.
func Read(secret *corev1.Secret, opts Options) ([]Cluster, error) {
	f, err := opts.match(secret)
	if f == nil {
		return nil, err
	}
	entries := f.entries(secret)
	if len(entries) == 0 {
		return []Cluster{{Err: errorf(ReasonMissingKey, "the Secret has no data; add a key for each cluster, with its kubeconfig")}}, nil
	}
	clusters := make([]Cluster, len(entries))
	for n, e := range entries {
		if name, ok := secret.Annotations[NameAnnotation]; ok && len(entries) == 1 {
			e.name = name
		}
		if err := ValidateName(e.name); err != nil {
			clusters[n].Err = errorf(ReasonInvalidName, "%v; rename it, or set the annotation %s on a Secret of its own", err, NameAnnotation)
			continue
		}
		clusters[n], err = readEntry(secret, f, e, opts)
		clusters[n].Name, clusters[n].Err = e.name, err
	}
	return clusters, nil
}

func readEntry(secret *corev1.Secret, f *form, e entry, opts Options) (Cluster, error) {
	data, ok := secret.Data[e.key]
	switch {
	case !ok && !f.keyOptional:
		return Cluster{}, errorf(ReasonMissingKey, "the Secret has no key %q; add it", e.key)
	case len(data) > maxSize:
		return Cluster{}, errorf(ReasonOversized, "key %q has %d bytes and the limit is %d; keep only this cluster's context, as kubectl config view --minify --flatten does",
			e.key, len(data), maxSize)
	}
	namespaces, err := namespacesOf(secret, f)
	if err != nil {
		return Cluster{}, err
	}
	file, err := f.decode(secret, data)
	if err != nil {
		return Cluster{}, err
	}
	if file, err = currentOnly(file); err != nil {
		return Cluster{}, err
	}
	// This must come first: client-go opens the files while it validates.
	if err := checkSafe(file, opts); err != nil {
		return Cluster{}, err
	}
	config, err := restConfig(file)
	if err != nil {
		return Cluster{}, err
	}
	canonical, err := clientcmd.Write(*file)
	if err != nil {
		return Cluster{}, errorf(ReasonMalformed, "the kubeconfig cannot be encoded again; remove its extensions")
	}
	c := Cluster{Config: config, Namespaces: namespaces, digest: sha256.Sum256(canonical)}
	c.Issued, c.Expires = lifetime.Of(config)
	return c, nil
}

func namespacesOf(secret *corev1.Secret, f *form) ([]string, error) {
	list, ok := secret.Annotations[NamespacesAnnotation]
	if !ok && f.namespacesKey != "" {
		list = string(secret.Data[f.namespacesKey])
	}
	var namespaces []string
	for namespace := range strings.SplitSeq(list, ",") {
		if namespace = strings.TrimSpace(namespace); namespace == "" {
			continue
		}
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, errorf(ReasonMalformed, "%.80q in the Secret's list of namespaces is not a namespace's name; correct it", namespace)
		}
		namespaces = append(namespaces, namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), nil
}

// Trim removes from secret all that [Read] does not need and that could be sensitive, so that it can be cached.
func Trim(secret *corev1.Secret, opts Options) {
	var keep []string
	if f, err := opts.match(secret); err == nil && f != nil {
		for _, e := range f.entries(secret) {
			keep = append(keep, e.key)
		}
		keep = append(keep, f.otherKeys...)
	}
	data := make(map[string][]byte, len(keep))
	for _, key := range keep {
		if value, ok := secret.Data[key]; ok {
			data[key] = value
		}
	}
	secret.Data = data
	// kubectl, among others, keeps a copy of the data in an annotation.
	maps.DeleteFunc(secret.Annotations, func(key, _ string) bool {
		return key != NameAnnotation && key != NamespacesAnnotation && key != istioNameAnnotation && !slices.Contains(joined.Annotations(), key)
	})
}
