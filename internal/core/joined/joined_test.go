package joined

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRemedy(t *testing.T) {
	const join = "skein cluster join east --member-kubeconfig "
	for name, test := range map[string]struct {
		edit func(*metav1.ObjectMeta)
		want string
	}{
		"as join wrote it":  {func(*metav1.ObjectMeta) {}, join + "/k/east --member-context admin --token-lifetime 24h0m0s"},
		"another namespace": {func(m *metav1.ObjectMeta) { m.Namespace = "fleet" }, join + "/k/east --member-context admin --cluster-namespace fleet --token-lifetime 24h0m0s"},
		"text stays text": {func(m *metav1.ObjectMeta) {
			m.Annotations[AdminFileAnnotation], m.Annotations[AdminContextAnnotation] = "/k/Ann's $HOME", "a --cluster-role b"
		}, join + `'/k/Ann'"'"'s $HOME' --member-context 'a --cluster-role b' --token-lifetime 24h0m0s`},
		"unfit to print": {func(m *metav1.ObjectMeta) {
			m.Annotations = map[string]string{AdminFileAnnotation: "a\nb", AdminContextAnnotation: strings.Repeat("c", 2000), LifetimeAnnotation: "a day"}
		}, join + "FILE --member-context CONTEXT --token-lifetime DURATION"},
		"a long token":  {func(m *metav1.ObjectMeta) { delete(m.Annotations, LifetimeAnnotation) }, ""},
		"renamed":       {func(m *metav1.ObjectMeta) { m.Name = "other" }, ""},
		"being deleted": {func(m *metav1.ObjectMeta) { m.DeletionTimestamp = new(metav1.Now()) }, ""},
	} {
		secret := &metav1.ObjectMeta{Namespace: DefaultNamespace, Name: "east", Annotations: map[string]string{
			AdminFileAnnotation: "/k/east", AdminContextAnnotation: "admin", LifetimeAnnotation: "24h",
		}}
		test.edit(secret)
		_, command, _ := strings.Cut(Remedy("east", secret), ": ")
		assert.Equal(t, test.want, command, name)
	}
}
