package deploy_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/test/internal/accounts"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

const podIP = "127.0.0.1"

// pod does a kubelet's work for one replica of a Deployment. Its ports are moved to free ones on the loopback interface.
// With -image it runs in a container. Otherwise it is a process, with its volumes in folders and its account's token in a kubeconfig.
type pod struct {
	*process.Process
	t         *testing.T
	template  corev1.PodTemplateSpec
	container corev1.Container
	account   *rest.Config
	// root is the container's file system, or stands for it.
	root string
	// mounted is all that root held at the start.
	mounted []string
	// hostPaths are folders of the test that a container gets too, in place of a volume that a user would add.
	hostPaths []string
	// ports are by name.
	ports map[string]string
	// replacements has pairs of a text in the container's arguments and its local equivalent.
	replacements []string
	env          []string
	terminate    func()
}

func newPod(t *testing.T, namespace, deployment string) *pod {
	t.Helper()
	p := &pod{t: t, ports: map[string]string{}, template: get(t, fleet.Hub, &appsv1.Deployment{ObjectMeta: named(namespace, deployment)}).Spec.Template}
	p.template.Namespace = namespace
	require.Len(t, p.template.Spec.Containers, 1)
	p.container = p.template.Spec.Containers[0]
	require.Empty(t, p.container.Command, "the image's entry point is the command")
	var err error
	p.account, err = accounts.Config(t.Context(), fleet.Hub.Client(), fleet.Hub.Config(), namespace, p.template.Spec.ServiceAccountName)
	require.NoError(t, err)
	p.publishPorts()
	p.mountVolumes()
	p.setEnv()
	return p
}

func (p *pod) publishPorts() {
	for _, port := range p.container.Ports {
		address, err := process.FreeAddress(p.t.Context())
		require.NoError(p.t, err)
		p.ports[port.Name] = process.PortOf(address)
		p.replacements = append(p.replacements, fmt.Sprint("=:", port.ContainerPort), "="+address, fmt.Sprint(port.ContainerPort), p.ports[port.Name])
	}
}

func (p *pod) mountVolumes() {
	p.root = p.t.TempDir()
	for _, mount := range p.container.VolumeMounts {
		p.writeFiles(mount.MountPath, p.filesOf(mount))
		if !inImage() {
			p.replacements = append(p.replacements, mount.MountPath, filepath.Join(p.root, mount.MountPath))
		}
	}
}

// writeFiles makes a folder in the pod's root.
func (p *pod) writeFiles(dir string, files map[string][]byte) {
	require.NoError(p.t, os.MkdirAll(filepath.Join(p.root, dir), 0o700))
	for name, data := range files {
		require.NoError(p.t, os.WriteFile(filepath.Join(p.root, dir, name), data, 0o400))
	}
}

func (p *pod) paths() (paths []string) {
	require.NoError(p.t, filepath.WalkDir(p.root, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

func (p *pod) filesOf(mount corev1.VolumeMount) map[string][]byte {
	volumes := p.template.Spec.Volumes
	volume := volumes[slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
	if volume.EmptyDir != nil {
		return nil
	}
	require.True(p.t, mount.ReadOnly, mount.Name)
	if volume.Secret != nil {
		return get(p.t, fleet.Hub, &corev1.Secret{ObjectMeta: named(p.template.Namespace, volume.Secret.SecretName)}).Data
	}
	files := map[string][]byte{}
	for key, text := range get(p.t, fleet.Hub, &corev1.ConfigMap{ObjectMeta: named(p.template.Namespace, volume.ConfigMap.Name)}).Data {
		files[key] = []byte(text)
	}
	return files
}

func (p *pod) setEnv() {
	for _, variable := range p.container.Env {
		if variable.ValueFrom != nil {
			require.Equal(p.t, "status.podIP", variable.ValueFrom.FieldRef.FieldPath)
			variable.Value = podIP
		}
		p.env = append(p.env, variable.Name+"="+variable.Value)
		p.replacements = append(p.replacements, "$("+variable.Name+")", variable.Value)
	}
}

// start returns when both probes pass.
func (p *pod) start(extraArgs ...string) *pod {
	p.t.Helper()
	var args []string
	for _, arg := range p.container.Args {
		args = append(args, strings.NewReplacer(p.replacements...).Replace(arg))
	}
	if inImage() {
		sandbox := p.prepareContainer()
		p.mounted = p.paths()
		p.terminate = p.startContainer(slices.Concat(sandbox, args, extraArgs))
	} else {
		p.mounted = p.paths()
		p.terminate = p.startProcess(slices.Concat(args, extraArgs))
	}
	await.That(p.t, func(c *assert.CollectT) {
		p.fetch(c, *p.container.LivenessProbe.HTTPGet)
		p.fetch(c, *p.container.ReadinessProbe.HTTPGet)
	})
	return p
}

// startProcess returns a function that sends SIGTERM.
func (p *pod) startProcess(args []string) (terminate func()) {
	kubeconfig, err := hub.WriteKubeconfig(p.t.TempDir(), p.account)
	require.NoError(p.t, err)
	env := []string{"KUBECONFIG=" + kubeconfig, "KUBERNETES_SERVICE_HOST=", "HOME=" + os.DevNull, "XDG_CACHE_HOME=", "TMPDIR=" + filepath.Join(p.root, "tmp")}
	p.Process = process.Start(p.t, slices.Concat(hub.Env(), env, p.env), os.Args[0], args...)
	return func() { p.Stop(syscall.SIGTERM) }
}

// fetch requires success. Like a kubelet, it has no credentials and checks no certificate.
func (p *pod) fetch(t require.TestingT, action corev1.HTTPGetAction) string {
	require.Contains(t, p.ports, action.Port.String())
	url := strings.ToLower(string(action.Scheme)) + "://" + net.JoinHostPort(podIP, p.ports[action.Port.String()]) + action.Path
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

// targetPort requires that a Service selects the pod, and returns the name of the pod's port that the Service's port leads to.
func (p *pod) targetPort(name string, port int32) string {
	p.t.Helper()
	service := get(p.t, fleet.Hub, &corev1.Service{ObjectMeta: named(p.template.Namespace, name)}).Spec
	require.NotEmpty(p.t, service.Selector)
	require.True(p.t, labels.SelectorFromSet(service.Selector).Matches(labels.Set(p.template.Labels)))
	require.Equal(p.t, port, service.Ports[0].Port)
	require.Contains(p.t, p.ports, service.Ports[0].TargetPort.String())
	return service.Ports[0].TargetPort.String()
}

func (p *pod) metrics(service string) string {
	return p.fetch(p.t, corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTP, Port: intstr.FromString(p.targetPort(service, 8080)), Path: "/metrics"})
}

// stop requires a clean exit, no new file, and no Forbidden response. It reads the audit log, since the command does not log every refusal.
func (p *pod) stop() {
	p.t.Helper()
	p.terminate()
	assert.NotRegexp(p.t, "(?i)forbidden|panic", p.Stderr.String())
	assert.Equal(p.t, p.mounted, p.paths(), "a container could not have written these")
	audit, err := os.ReadFile(auditLog)
	require.NoError(p.t, err)
	user := fmt.Sprintf(`"username":"system:serviceaccount:%s:%s"`, p.template.Namespace, p.template.Spec.ServiceAccountName)
	requests := slices.DeleteFunc(strings.Split(string(audit), "\n"), func(line string) bool { return !strings.Contains(line, user) })
	require.NotEmpty(p.t, requests)
	for _, request := range requests {
		assert.NotContains(p.t, request, `"code":403`)
	}
}
