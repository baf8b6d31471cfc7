package fleettest_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

func TestMain(m *testing.M) {
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/onsi/ginkgo/v2/internal/interrupt_handler.(*InterruptHandler).registerForInterrupts.func2"))
}

// test/e2e/core uses the package from plain tests. This suite uses it from Ginkgo.
func TestGinkgo(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "fleettest")
}

var shared *fleettest.Fleet

var _ = BeforeSuite(func() {
	shared = fleettest.New(GinkgoT(), fleettest.Options{Members: []string{"east"}, CRDs: fleettest.CRDs{Paths: []string{"../../deploy/crds"}}})
})

func secretOf(ctx context.Context, fleet *fleettest.Fleet, member string) error {
	return fleet.Hub.Client().Get(ctx, client.ObjectKey{Namespace: fleet.Namespace, Name: member}, &corev1.Secret{})
}

func reachThroughProxy(c *fleettest.Cluster, timeout time.Duration) error {
	config := c.ProxyConfig()
	config.Timeout = timeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return server.RESTClient().Get().AbsPath("/api").MaxRetries(0).Do(context.Background()).Error()
}

var _ = Describe("A fleet", func() {
	It("has separate clusters, each with the CRDs", func(ctx SpecContext) {
		fleet := shared.Fork(GinkgoT())
		for _, c := range []*fleettest.Cluster{fleet.Hub, fleet.Member("east")} {
			Expect(c.Client().Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "same"}})).To(Succeed())
			Expect(c.Client().RESTMapper().RESTMapping(schema.GroupKind{Group: "multicluster.skein.dev", Kind: "KubernetesCluster"})).NotTo(BeNil())
		}
	})

	It("updates CRDs from a folder that has other files too", func() {
		dir := GinkgoT().TempDir()
		Expect(os.CopyFS(dir, os.DirFS("../../deploy/crds"))).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: []\n"), 0o600)).To(Succeed())
		Expect(shared.Hub.InstallCRDs(fleettest.CRDs{Paths: []string{dir}})).To(Succeed())
	})

	It("keeps a fork's faults and membership to itself", func(ctx SpecContext) {
		fork := shared.Fork(GinkgoT())
		east := fork.Member("east")
		for _, fault := range []func(){east.Cut, east.Hang} {
			fault()
			Expect(reachThroughProxy(east, 2*time.Second)).NotTo(Succeed())
			Expect(reachThroughProxy(shared.Member("east"), time.Minute)).To(Succeed())
			Expect(east.Client().List(ctx, &corev1.NamespaceList{})).To(Succeed())
			east.Heal()
			Eventually(reachThroughProxy, time.Minute).WithArguments(east, time.Minute).Should(Succeed())
		}

		Expect(secretOf(ctx, fork, "east")).To(Succeed())
		Expect(fork.RemoveMember(ctx, "east")).To(Succeed())
		Expect(secretOf(ctx, fork, "east")).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(secretOf(ctx, shared, "east")).To(Succeed())
		Expect(reachThroughProxy(shared.Member("east"), time.Minute)).To(Succeed())
	})

	It("gains and loses a member while it runs", func(ctx SpecContext) {
		north, err := shared.AddMember(ctx, "north")
		Expect(err).NotTo(HaveOccurred())
		Expect(secretOf(ctx, shared, "north")).To(Succeed())
		Expect(shared.Members()).To(HaveLen(2))

		Expect(shared.RemoveMember(ctx, "north")).To(Succeed())
		Expect(secretOf(ctx, shared, "north")).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(north.Client().List(ctx, &corev1.NamespaceList{})).To(MatchError(ContainSubstring("connection refused")))
		Expect(north.Restart(ctx)).To(MatchError(ContainSubstring("stopped for good")))
		Expect(func() { shared.Member("north") }).To(PanicWith(ContainSubstring(`no member "north"`)))
	})

	It("restarts a server, which keeps its objects and accepts the same credentials", func(ctx SpecContext) {
		fork := shared.Fork(GinkgoT())
		east := fork.Member("east")
		file, err := east.Kubeconfig(ctx)
		Expect(err).NotTo(HaveOccurred())
		config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
		Expect(err).NotTo(HaveOccurred())
		member, err := client.NewWithWatch(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		kept := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: fork.Namespace, Name: "kept"}}
		Expect(member.Create(ctx, kept)).To(Succeed())
		running, err := member.Watch(ctx, &corev1.SecretList{}, client.InNamespace(fork.Namespace))
		Expect(err).NotTo(HaveOccurred())
		defer running.Stop()

		Expect(east.Restart(ctx)).To(Succeed())
		Eventually(running.ResultChan(), time.Minute).Should(BeClosed())
		Expect(east.Client().Get(ctx, client.ObjectKeyFromObject(kept), kept)).To(Succeed())
		Eventually(func() error { return member.Get(ctx, client.ObjectKeyFromObject(kept), kept) }, time.Minute).Should(Succeed())
	})

	It("compacts etcd, which forgets old versions and keeps the current", func(ctx SpecContext) {
		fork := shared.Fork(GinkgoT())
		east := fork.Member("east").Client()
		// A page after the first is read at the first's version. Events have no watch cache to answer in etcd's place.
		create := func(name string) {
			Expect(east.Create(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: fork.Namespace, Name: name},
				InvolvedObject: corev1.ObjectReference{Namespace: fork.Namespace},
			})).To(Succeed())
		}
		create("a")
		create("b")
		var first, all corev1.EventList
		Expect(east.List(ctx, &first, client.InNamespace(fork.Namespace), client.Limit(1))).To(Succeed())
		secondPage := func() error {
			return east.List(ctx, &corev1.EventList{}, client.InNamespace(fork.Namespace), client.Continue(first.Continue))
		}
		create("c")
		Expect(secondPage()).To(Succeed())

		Expect(fork.Compact(ctx)).To(Succeed())
		Expect(fork.Compact(ctx)).To(Succeed(), "with nothing left to compact")
		Expect(secondPage()).To(MatchError(apierrors.IsResourceExpired, "IsResourceExpired"))
		Expect(east.List(ctx, &all, client.InNamespace(fork.Namespace))).To(Succeed())
		Expect(all.Items).To(HaveLen(3))
	})

	It("names what is wrong", func(ctx SpecContext) {
		Expect(shared.AddMember(ctx, "east")).Error().To(MatchError(ContainSubstring("a member already")))
		Expect(shared.Fork(GinkgoT()).AddMember(ctx, "north")).Error().To(MatchError(ContainSubstring("a fork cannot start servers")))
		Expect(shared.Hub.InstallCRDs(fleettest.CRDs{Paths: []string{"absent"}})).To(MatchError(ContainSubstring("absent")))
		Expect(shared.Hub.InstallCRDs(fleettest.CRDs{Paths: []string{GinkgoT().TempDir()}})).To(MatchError(ContainSubstring("holds no CRD")))
		for want, opts := range map[string]fleettest.Options{
			"the hub's name":        {Members: []string{"hub"}},
			`"a" is given twice`:    {Members: []string{"a", "a"}},
			"cannot name a cluster": {Members: []string{"../a"}},
		} {
			Expect(fleettest.Start(ctx, opts)).Error().To(MatchError(ContainSubstring(want)))
		}
		Expect(fleettest.Start(ctx, fleettest.Options{APIServerFlags: map[string]string{"no-such-flag": "1"}})).Error().
			To(MatchError(ContainSubstring("unknown flag: --no-such-flag")))
	})
})
