// Package controller has the shape that kubebuilder gives a controller, and knows nothing of skein.
package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webappv1 "example.com/guestbook/api/v1"
)

// GuestbookReconciler keeps a ConfigMap for each Guestbook.
type GuestbookReconciler struct {
	client.Client
	Scheme *runtime.Scheme
}

// Reconcile writes the ConfigMap, and then the status.
func (r *GuestbookReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var book webappv1.Guestbook
	if err := r.Get(ctx, req.NamespacedName, &book); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: book.Namespace, Name: book.Name}}
	if _, err := ctrl.CreateOrUpdate(ctx, r.Client, page, func() error {
		page.Data = map[string]string{"greeting": book.Spec.Greeting}
		return ctrl.SetControllerReference(&book, page, r.Scheme)
	}); err != nil {
		return ctrl.Result{}, err
	}
	book.Status.Ready = true
	return ctrl.Result{}, r.Status().Update(ctx, &book)
}

// SetupWithManager adds the controller to mgr.
func (r *GuestbookReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&webappv1.Guestbook{}).Owns(&corev1.ConfigMap{}).Named("guestbook").Complete(r)
}
