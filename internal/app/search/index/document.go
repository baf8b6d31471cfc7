package index

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/object"
)

const (
	// format is part of each revision, so raising it has all documents written again.
	format = "1"
	// maxID is OpenSearch's limit, past which it refuses a whole bulk request.
	maxID = 512
)

// Target is where one hub keeps the documents of one kind.
type Target struct {
	Hub string
	GVK schema.GroupVersionKind
}

// Index returns Karmada's name, which kinds of different groups and versions may share.
func (t Target) Index() string { return "kubernetes-" + strings.ToLower(t.GVK.Kind) }

// owner marks the documents of an index that are this target's to delete. It has the kind, since a misspelt one may have the same index.
func (t Target) owner() string { return t.Hub + "/" + t.GVK.GroupVersion().String() + "/" + t.GVK.Kind }

// ID tells apart equal UIDs in cloned clusters, and one object that is selected at two API versions.
func (t Target) ID(cluster string, obj *object.Stored) string {
	id := cluster + "_" + cmp.Or(string(obj.UID), obj.Key.String()) + "_" + strings.TrimSuffix(t.GVK.Version+"."+t.GVK.Group, ".")
	if len(id) > maxID {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
	}
	return id
}

func revision(obj *object.Stored) string { return format + "/" + obj.Version }

// document has the fields of Karmada's document up to Status, and then skein's own.
type document struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       string   `json:"spec"`
	Status     string   `json:"status"`

	Cluster string   `json:"cluster"`
	Group   string   `json:"group"`
	Labels  []string `json:"labels"`
	Text    string   `json:"text"`
	Skein   marks    `json:"skein"`
}

type metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace"`
	CreationTimestamp metav1.Time       `json:"creationTimestamp"`
	DeletionTimestamp *metav1.Time      `json:"deletionTimestamp"`
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
}

// marks are all that a comparison reads of a document.
type marks struct {
	Owner     string `json:"owner"`
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Revision  string `json:"revision"`
}

// Document returns an object's document, as one line of JSON.
func (t Target) Document(cluster string, held *object.Stored) ([]byte, error) {
	obj := catalog.Hit{Cluster: cluster, Stored: held}.Result()
	spec, specErr := newPart(obj, "spec", "Spec")
	status, statusErr := newPart(obj, "status", "Status")
	// The text is built only from what the document's other fields hold, so it leaves out a ConfigMap's data, for example.
	text := slices.Concat([]string{obj.GetName(), obj.GetNamespace()}, catalog.Pairs(obj), spec.strings, status.strings)
	text = slices.DeleteFunc(text, func(s string) bool { return s == "" })
	slices.Sort(text)
	labels := []string{}
	for key, value := range obj.GetLabels() {
		labels = append(labels, key+"="+value)
	}
	slices.Sort(labels)

	encoded, err := json.Marshal(document{
		APIVersion: t.GVK.GroupVersion().String(), Kind: t.GVK.Kind, Spec: spec.encoded, Status: status.encoded,
		Metadata: metadata{
			Name: obj.GetName(), Namespace: obj.GetNamespace(), Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(),
			CreationTimestamp: obj.GetCreationTimestamp(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		Cluster: cluster, Group: t.GVK.Group, Labels: labels, Text: strings.Join(slices.Compact(text), "\n"),
		Skein: marks{Owner: t.owner(), ID: t.ID(cluster, held), Namespace: held.Key.Namespace, Revision: revision(held)},
	})
	return encoded, errors.Join(specErr, statusErr, err)
}
