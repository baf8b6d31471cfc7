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
	return (&dependencies{}).of(obj)
}

// RequiredDependencies leaves out the references that are optional, and image pull secrets, since a Pod starts without them.
func RequiredDependencies(obj *unstructured.Unstructured) []Dependency {
	required, _ := (&dependencies{onlyRequired: true}).of(obj) // An object that cannot be read has none that are known.
	return required
}

type dependencies struct {
	onlyRequired bool
	found        []Dependency
}

func (d *dependencies) of(obj *unstructured.Unstructured) ([]Dependency, error) {
	root, gk := read(obj), kindOf(obj)
	for _, podSpec := range podSpecs(root, gk) {
		d.addPodSpec(podSpec)
	}
	switch {
	case gk == ingress:
		for _, tls := range root.at("spec", "tls").items() {
			d.add(secret, tls.at("secretName"))
		}
	case gk == statefulSet || Custom(gk) && RunsPods(obj):
		for _, claim := range root.at("spec", "volumeClaimTemplates").items() {
			d.drop(volumeClaim, claim.at("metadata", "name").text())
		}
	}
	d.drop(configMap, rootCA)
	if err := root.err(); err != nil {
		return nil, err
	}
	slices.SortFunc(d.found, func(a, b Dependency) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(d.found), nil
}

func (d *dependencies) add(gk schema.GroupKind, name field) {
	if text := name.text(); text != "" {
		d.found = append(d.found, Dependency{Kind: gk.Kind, Name: text})
	}
}

// addRef takes a reference that may be optional, and the key of its name.
func (d *dependencies) addRef(gk schema.GroupKind, ref field, key string) {
	if !d.onlyRequired || !ref.at("optional").isTrue() {
		d.add(gk, ref.at(key))
	}
}

func (d *dependencies) drop(gk schema.GroupKind, name string) {
	d.found = slices.DeleteFunc(d.found, func(found Dependency) bool { return found == Dependency{Kind: gk.Kind, Name: name} })
}

func (d *dependencies) addPodSpec(spec field) {
	account := spec.at("serviceAccountName")
	if account.text() == "" {
		account = spec.at("serviceAccount")
	}
	if account.text() != "default" {
		d.add(serviceAccount, account)
	}
	if !d.onlyRequired {
		for _, pull := range spec.at("imagePullSecrets").items() {
			d.add(secret, pull.at("name"))
		}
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
		d.addRef(configMap, variable.at("valueFrom", "configMapKeyRef"), "name")
		d.addRef(secret, variable.at("valueFrom", "secretKeyRef"), "name")
	}
	for _, source := range container.at("envFrom").items() {
		d.addRef(configMap, source.at("configMapRef"), "name")
		d.addRef(secret, source.at("secretRef"), "name")
	}
}

func (d *dependencies) addVolume(source field) {
	d.addRef(configMap, source.at("configMap"), "name")
	d.add(volumeClaim, source.at("persistentVolumeClaim", "claimName"))
	d.addRef(secret, source.at("secret"), "secretName")
	d.add(secret, source.at("azureFile", "secretName"))
	d.add(secret, source.at("csi", "nodePublishSecretRef", "name"))
	for _, driver := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
		d.add(secret, source.at(driver, "secretRef", "name"))
	}
	for _, projected := range source.at("projected", "sources").items() {
		d.addRef(configMap, projected.at("configMap"), "name")
		d.addRef(secret, projected.at("secret"), "name")
	}
}
