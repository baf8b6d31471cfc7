package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

type kind string

const (
	// ConfigMaps have no finalizer, so they vanish during outages, and no watch cache, so compaction breaks their watches.
	configMaps kind = "ConfigMap"
	// Secrets get the replicas' finalizer.
	secrets kind = "Secret"
	// Widgets have a CRD that comes and goes.
	widgets kind = "Widget"
	// Gadgets have a Go type, so one can fail to decode.
	gadgets kind = "Gadget"

	// Outputs are the ServiceAccounts that the unsharded controller makes from the ConfigMaps.
	outputs kind = "output"
	// Templates are Roles on the hub, and copies are what the policy controller makes from them.
	templates kind = "template"
	copies    kind = "copy"
)

// kinds are those that the writers create and delete on the members.
var kinds = []kind{configMaps, secrets, widgets}

const (
	group           = "chaos.skein.dev"
	finalizerName   = group + "/finalizer"
	incarnationKey  = group + "/incarnation"
	valueKey        = group + "/value"
	registrationKey = group + "/registration"
	// canaryName is a ConfigMap, a Gadget and a template that every cluster always has.
	canaryName = "canary"
	// breakableName is a Gadget that every cluster always has, and that a fault makes undecodable.
	breakableName = "breakable"
)

func (k kind) gvk() schema.GroupVersionKind {
	switch k {
	case widgets, gadgets:
		return schema.GroupVersionKind{Group: group, Version: "v1", Kind: string(k)}
	case outputs:
		return corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	case templates, copies:
		return rbacv1.SchemeGroupVersion.WithKind("Role")
	default:
		return corev1.SchemeGroupVersion.WithKind(string(k))
	}
}

func (k kind) named(namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(k.gvk())
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

type object struct {
	cluster string
	kind    kind
	name    string
}

func (o object) String() string { return fmt.Sprintf("%s/%s/%s", o.cluster, o.kind, o.name) }

// state is what the checks need of one version of an object.
type state struct {
	// Incarnation is higher for each object that takes a name.
	Incarnation uint64
	UID         types.UID
	Version     uint64
	Value       string
	Finalizer   bool `json:",omitempty"`
	Terminating bool `json:",omitempty"`
}

// serial orders a cluster's writes, also across a restore. It is 0 for no object.
func (s state) serial() uint64 {
	serial, err := strconv.ParseUint(s.Value, 10, 64)
	return either(err == nil, serial, 0)
}

func stateOf(obj client.Object) (state, error) {
	incarnation, badIncarnation := strconv.ParseUint(obj.GetAnnotations()[incarnationKey], 10, 64)
	version, badVersion := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return state{
		Incarnation: incarnation, UID: obj.GetUID(), Version: version, Value: obj.GetAnnotations()[valueKey],
		Finalizer: controllerutil.ContainsFinalizer(obj, finalizerName), Terminating: obj.GetDeletionTimestamp() != nil,
	}, errors.Join(badIncarnation, badVersion)
}

// contents is what the servers hold.
type contents map[object]state

// readWritten reads all that the cluster's writer has written to it.
func (c contents) readWritten(ctx context.Context, from *cluster) error {
	err := c.read(ctx, from, widgets)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		err = nil
	}
	return errors.Join(err, c.read(ctx, from, configMaps), c.read(ctx, from, secrets), c.read(ctx, from, gadgets))
}

func (c contents) read(ctx context.Context, from *cluster, k kind) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(k.gvk())
	if err := from.clientFor(k).List(ctx, &list, client.InNamespace(from.namespace)); err != nil {
		return err
	}
	for _, item := range list.Items {
		found, err := stateOf(&item)
		if err != nil {
			return err
		}
		c[object{from.name, k, item.GetName()}] = found
	}
	return nil
}
