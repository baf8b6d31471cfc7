package core_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

func (r *rig) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.fleet.Namespace, Name: name}
}

func (r *rig) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.fleet.Namespace, Name: name}
}

// put creates or updates a ConfigMap.
func (r *rig) put(c *fleettest.Cluster, name, value string, edits ...func(configMap)) configMap {
	r.t.Helper()
	obj := &corev1.ConfigMap{ObjectMeta: r.meta(name)}
	_, err := controllerutil.CreateOrPatch(r.ctx, c.Client(), obj, func() error {
		obj.Data = map[string]string{"value": value}
		for _, edit := range edits {
			edit(obj)
		}
		return nil
	})
	r.must(err)
	return obj
}

func labelled(key, value string) func(configMap) {
	return func(obj configMap) { metav1.SetMetaDataLabel(&obj.ObjectMeta, key, value) }
}

func (r *rig) get(c *fleettest.Cluster, name string) configMap {
	r.t.Helper()
	obj := &corev1.ConfigMap{}
	r.must(c.Client().Get(r.ctx, r.key(name), obj))
	return obj
}

func (r *rig) delete(c *fleettest.Cluster, name string) {
	r.t.Helper()
	r.must(c.Client().Delete(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta(name)}))
}

func (r *rig) patch(c *fleettest.Cluster, obj client.Object, format string, args ...any) {
	r.t.Helper()
	r.must(c.Client().Patch(r.ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (r *rig) awaitGone(c *fleettest.Cluster, obj client.Object) {
	r.t.Helper()
	await.That(r.t, func(collect *assert.CollectT) {
		err := c.Client().Get(r.ctx, client.ObjectKeyFromObject(obj), obj)
		assert.True(collect, apierrors.IsNotFound(err), "%s is still there: %v", obj.GetName(), err)
	})
}

// namespace makes another namespace of the test's own.
func (r *rig) namespace(suffix string, clusters ...*fleettest.Cluster) string {
	r.t.Helper()
	name := r.fleet.Namespace + "-" + suffix
	for _, c := range clusters {
		r.must(c.Client().Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	return name
}

// kubeconfig returns member's, after an optional edit.
func (r *rig) kubeconfig(member *fleettest.Cluster, edits ...func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) []byte {
	r.t.Helper()
	file, err := member.Kubeconfig(r.ctx)
	r.must(err)
	for _, edit := range edits {
		edit(file.Clusters[member.Name], file.AuthInfos[member.Name])
	}
	data, err := clientcmd.Write(*file)
	r.must(err)
	return data
}

// impostor returns east's credentials with the address of a server that is no API server.
func (r *rig) impostor(handler http.HandlerFunc) []byte {
	r.t.Helper()
	server := httptest.NewTLSServer(handler)
	r.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return r.kubeconfig(r.east, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		*cluster = clientcmdapi.Cluster{Server: server.URL, InsecureSkipTLSVerify: true}
	})
}

func hostOf(config *rest.Config) string {
	return strings.Trim(strings.TrimPrefix(config.Host, "https://"), "/")
}

func (r *rig) proxyTo(member *fleettest.Cluster) *testenv.Proxy {
	r.t.Helper()
	p, err := testenv.StartProxy(r.ctx, hostOf(member.Config()))
	r.must(err)
	r.t.Cleanup(func() { assert.NoError(r.t, p.Close()) })
	return p
}

func withToken(token string) func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {
	return func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.Token = token }
}

// register creates or updates a cluster Secret.
func (r *rig) register(key client.ObjectKey, data []byte) *corev1.Secret {
	r.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	_, err := controllerutil.CreateOrPatch(r.ctx, r.fleet.Hub.Client(), secret, func() error {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, kubeconfig.ClusterLabel, "true")
		secret.Data = map[string][]byte{"kubeconfig": data}
		return nil
	})
	r.must(err)
	return secret
}

// flushSecret returns once the watcher has seen every earlier edit of the cluster's Secret.
func (r *rig) flushSecret(cluster string) {
	r.t.Helper()
	secret := &corev1.Secret{}
	r.must(r.fleet.Hub.Client().Get(r.ctx, r.key(cluster), secret))
	mark := secret.ResourceVersion
	r.patch(r.fleet.Hub, secret, `{"metadata":{"labels":{"mark":%q}}}`, mark)
	r.awaitStatus(cluster, func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Equal(c, mark, status.Labels["mark"])
	})
}

func onConfigMaps(verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: verbs}
}

// widgetKind is in an API group of the test's own, since forks share their servers' CRDs.
func (r *rig) widgetKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.fleet.Namespace + ".example.com", Version: "v1", Kind: "Widget"}
}

func (r *rig) widgetCRD() *apiextensionsv1.CustomResourceDefinition {
	gvk := r.widgetKind()
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + gvk.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: gvk.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "widgets", Kind: gvk.Kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: gvk.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		},
	}
}

func (r *rig) install(c *fleettest.Cluster, crd *apiextensionsv1.CustomResourceDefinition) {
	r.t.Helper()
	r.must(c.InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{crd}}))
}

func (r *rig) uninstallWidgets(c *fleettest.Cluster) {
	r.t.Helper()
	r.must(c.Client().Delete(r.ctx, r.widgetCRD()))
	r.awaitGone(c, r.widgetCRD())
}

func (r *rig) widget(name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(r.widgetKind())
	obj.SetNamespace(r.fleet.Namespace)
	obj.SetName(name)
	return obj
}

// putWidget tries until the server, which learns of a CRD a moment after it is established, takes the object.
func (r *rig) putWidget(c *fleettest.Cluster, name string) {
	r.t.Helper()
	await.That(r.t, func(collect *assert.CollectT) { assert.NoError(collect, c.Client().Create(r.ctx, r.widget(name))) })
}
