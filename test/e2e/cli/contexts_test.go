package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
)

func TestWatchFollowsEveryContextWithNoHub(t *testing.T) {
	d := newDesk(t)
	const cloudName = "gke_shop_eu_east"
	shown := kubeconfig.DeriveName(cloudName)
	// The context's cluster and user are in a later file.
	first, alias := clientcmdapi.NewConfig(), filepath.Join(d.dir, "alias")
	first.Contexts[cloudName], first.CurrentContext = &clientcmdapi.Context{Cluster: "east", AuthInfo: "east"}, "hub"
	d.must(clientcmd.WriteToFile(*first, alias))
	files := alias + ":" + d.path(d.fleet.Hub) + ":" + d.path(d.east) + ":" + d.path(d.west) + ":absent"
	env := []string{"KUBECONFIG=" + files}
	// The current context hangs in its login plugin. A probe waits much longer for that than for a server, which a slow start could outlast.
	hanging, hangingFile := clientcmdapi.NewConfig(), filepath.Join(d.dir, "hanging")
	hanging.AuthInfos["hanging"] = loginPlugin("sleep 600")("unused")
	hanging.Contexts["hanging"], hanging.CurrentContext = &clientcmdapi.Context{Cluster: "east", AuthInfo: "hanging"}, "hanging"
	d.must(clientcmd.WriteToFile(*hanging, hangingFile))
	d.fleet.Hub.Hang()
	d.west.Cut()
	for _, member := range []*fleettest.Cluster{d.east, d.west} {
		d.must(member.Client().Create(d.ctx, &corev1.ConfigMap{ObjectMeta: d.meta("on-" + member.Name)}))
	}

	all := startSkein(t, []string{"KUBECONFIG=" + hangingFile + ":" + files}, "watch", "cm", "--all-contexts", "-n", d.fleet.Namespace)
	all.Stdout.Await(t, shown+` +ADDED +\S+ +on-east`)
	require.NotContains(t, all.Stderr.String(), "hanging is", "the hung context was waited for")
	all.Stdout.Await(t, `(?m)^east +ADDED +\S+ +on-east`)
	all.Stderr.Await(t, `"`+cloudName+`" is shown as `+shown)
	all.Stderr.Await(t, "west is Disconnected: .+")
	d.fleet.Hub.Cut()

	lost := startSkein(t, env, "watch", "gizmos", "--all-contexts")
	require.Equal(t, 1, lost.Wait())
	require.Regexp(t, `a resource called "gizmos"\nhub: .+\nwest: .+\n$`, lost.Stderr.String())

	d.west.Heal()
	all.Stdout.Await(t, `west +ADDED +\S+ +on-west`)
	all.Interrupt()

	ran := filepath.Join(d.dir, "ran")
	first.AuthInfos["login"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "touch", Args: []string{ran}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	first.Contexts["a-login"] = &clientcmdapi.Context{Cluster: "east", AuthInfo: "login"}
	d.must(clientcmd.WriteToFile(*first, alias))
	one := startSkein(t, env, "watch", "cm", "--all-contexts", "-n", d.fleet.Namespace, "--clusters", cloudName, "-o", "json")
	one.Stdout.Await(t, `^{"cluster":"`+shown+`","type":"ADDED"`)
	one.Interrupt()
	require.NoFileExists(t, ran, "the plugin of a context that was not asked for has run")
	for _, c := range append(d.fleet.Members(), d.fleet.Hub) {
		var events corev1.EventList
		d.must(c.Client().List(d.ctx, &events, client.InNamespace(d.fleet.Namespace)))
		require.Empty(t, events.Items)
	}
}

func TestFlagsForProvidersAndContextsAreChecked(t *testing.T) {
	d := newDesk(t)
	broken := filepath.Join(d.dir, "broken")
	d.must(os.WriteFile(broken, []byte("contexts: ["), 0o600))
	for want, args := range map[string][]string{
		"--context has no effect with --all-contexts":            {"--context", "east"},
		"--cluster-kubeconfig has no effect with --all-contexts": {"--cluster-kubeconfig", broken},
		"no context was found in .*/.kube/config":                nil,
		"no context was found in .*broken; .*broken: .+":         {"--kubeconfig", broken},
	} {
		p := startSkein(t, nil, append([]string{"watch", "pods", "--all-contexts"}, args...)...)
		require.Equal(t, 1, p.Wait())
		require.Regexp(t, want, p.Stderr.String())
	}
	d.fails("no effect without --clusterprofile-provider-file", "cluster", "list", "--clusterprofile-namespaces", "a")
	d.fails("--cluster-kubeconfig: the path is empty", "cluster", "list", "--cluster-kubeconfig", "")
	d.fails("absent.json", "cluster", "list", "--clusterprofile-provider-file", "absent.json")
}

func TestListAndWatchNameTheClustersThatTheHubHasFromProviders(t *testing.T) {
	d := newDesk(t)
	_, err := crds.InstallMissing(d.ctx, d.fleet.Hub.Client(), v1alpha1.SchemeGroupVersion.Group)
	d.must(err)
	record := named(d.name)
	record.Annotations = map[string]string{v1alpha1.ClusterNamespaceAnnotation: d.fleet.Namespace}
	d.must(d.fleet.Hub.Client().Create(d.ctx, record))
	record.Status = v1alpha1.KubernetesClusterStatus{State: "Ready", Source: "Kubeconfig /etc/fleet", ClusterNamespace: d.fleet.Namespace}
	d.must(d.fleet.Hub.Client().Status().Update(d.ctx, record))

	out, _ := d.ok("cluster", "list", "-o", "wide", "--cluster-kubeconfig", d.path(d.east), "--cluster-kubeconfig", "/absent")
	require.Regexp(t, `\neast +Ready +Connected +v1\S+ .* Kubeconfig \S+east.kubeconfig.*\n`+d.name+` +Unknown +NotProbed .* Kubeconfig /etc/fleet .*\n.* Rejected +Unreadable .*/absent`, out)
	watch := d.start("watch", "services")
	watch.Stderr.Await(t, "^"+d.name+" is left out: the hub has it from Kubeconfig /etc/fleet")
	watch.Interrupt()
}
