package output_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
)

func Example() {
	c, err := client.New(ctrl.GetConfigOrDie(), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	applier := output.NewLocalApplier(c)

	builder := output.NewBuilder("settings", sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion))
	output.Get[*corev1.ConfigMap](builder).Insert(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}})
	snap, err := builder.Build(map[string]string{"example.com/owner": "settings"})
	if err != nil {
		log.Fatal(err)
	}
	log.Println(snap.ApplyLocalCluster(context.Background(), applier, output.OutputOpts{Inputs: []output.Input{output.NoInput{}}}))
}
