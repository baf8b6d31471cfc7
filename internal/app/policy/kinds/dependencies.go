package kinds

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Dependency is an object of the core group, in the template's namespace.
type Dependency struct{ Kind, Name string }

// DependencyKinds returns the kinds that a Dependency can have.
func DependencyKinds() []string {
	return []string{configMap.Kind, secret.Kind, serviceAccount.Kind, volumeClaim.Kind}
}

// Dependencies returns what obj refers to, by kind and name, each once.
func Dependencies(obj *unstructured.Unstructured) ([]Dependency, error) {
	root, gk := read(obj), kindOf(obj)
	var found dependencies
	for _, podSpec := range podSpecs(root, gk) {
		found.addPodSpec(podSpec)
	}
	switch {
	case gk == ingress:
		for _, tls := range root.at("spec", "tls").items() {
			found.add(secret, tls.at("secretName"))
		}
	case gk == statefulSet || Custom(gk) && RunsPods(obj):
		for _, claim := range root.at("spec", "volumeClaimTemplates").items() {
			found.drop(volumeClaim, claim.at("metadata", "name").text())
		}
	}
	found.drop(configMap, rootCA)
	if err := root.err(); err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Dependency) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(found), nil
}

type dependencies []Dependency

func (d *dependencies) add(gk schema.GroupKind, name field) {
	if text := name.text(); text != "" {
		*d = append(*d, Dependency{Kind: gk.Kind, Name: text})
	}
}

func (d *dependencies) drop(gk schema.GroupKind, name string) {
	*d = slices.DeleteFunc(*d, func(found Dependency) bool { return found == Dependency{Kind: gk.Kind, Name: name} })
}

func (d *dependencies) addPodSpec(spec field) {
	account := spec.at("serviceAccountName")
	if account.text() == "" {
		account = spec.at("serviceAccount")
	}
	if account.text() != "default" {
		d.add(serviceAccount, account)
	}
	for _, pull := range spec.at("imagePullSecrets").items() {
		d.add(secret, pull.at("name"))
	}
	for _, source := range spec.at("volumes").items() {
		d.addVolume(source)
	}
	for _, list := range containerLists {
		for _, container := range spec.at(list).items() {
			d.addContainer(container)
		}
	}
}

func (d *dependencies) addContainer(container field) {
	for _, variable := range container.at("env").items() {
		d.add(configMap, variable.at("valueFrom", "configMapKeyRef", "name"))
		d.add(secret, variable.at("valueFrom", "secretKeyRef", "name"))
	}
	for _, source := range container.at("envFrom").items() {
		d.add(configMap, source.at("configMapRef", "name"))
		d.add(secret, source.at("secretRef", "name"))
	}
}

func (d *dependencies) addVolume(source field) {
	d.add(configMap, source.at("configMap", "name"))
	d.add(volumeClaim, source.at("persistentVolumeClaim", "claimName"))
	d.add(secret, source.at("secret", "secretName"))
	d.add(secret, source.at("azureFile", "secretName"))
	d.add(secret, source.at("csi", "nodePublishSecretRef", "name"))
	for _, driver := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
		d.add(secret, source.at(driver, "secretRef", "name"))
	}
	for _, projected := range source.at("projected", "sources").items() {
		d.add(configMap, projected.at("configMap", "name"))
		d.add(secret, projected.at("secret", "name"))
	}
}
