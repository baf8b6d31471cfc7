// Command guestbook runs the controller on one cluster. docs/moving-in.md changes it to run on all.
package main

import (
	"flag"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	webappv1 "example.com/guestbook/api/v1"
	"example.com/guestbook/internal/controller"
)

var setupLog = ctrl.Log.WithName("setup")

func main() {
	options := ctrl.Options{Scheme: runtime.NewScheme()}
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "where to serve metrics")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	utilruntime.Must(clientgoscheme.AddToScheme(options.Scheme))
	utilruntime.Must(webappv1.AddToScheme(options.Scheme))

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		setupLog.Error(err, "Cannot make the manager")
		os.Exit(1)
	}

	if err := (&controller.GuestbookReconciler{
		Client: mgr.GetClient(),
		Scheme: mgr.GetScheme(),
	}).SetupWithManager(mgr); err != nil {
		setupLog.Error(err, "Cannot add the controller")
		os.Exit(1)
	}

	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		setupLog.Error(err, "The manager has failed")
		os.Exit(1)
	}
}
