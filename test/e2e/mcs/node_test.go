package mcs_test

import (
	"context"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const nodeName = "node"

// node stands in for a cluster's scheduler and its one kubelet. It runs no container.
type node struct {
	client client.Client
	lastIP netip.Addr
}

// startNode runs a node until the test ends. Its Pods get the addresses after network.
func startNode(t *testing.T, c client.WithWatch, network netip.Addr) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, c.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}))
	pods, err := c.Watch(ctx, &corev1.PodList{})
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		defer pods.Stop()
		n := node{client: c, lastIP: network}
		for event := range pods.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok || event.Type == watch.Deleted {
				continue
			}
			// After a conflict, the Pod's next event is on its way.
			if err := client.IgnoreNotFound(n.advance(ctx, pod)); err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
				t.Errorf("Pod %s: %v", client.ObjectKeyFromObject(pod), err)
			}
		}
		if ctx.Err() == nil {
			t.Error("the node's watch of Pods ended early")
		}
	})
}

// advance takes a Pod one step further.
func (n *node) advance(ctx context.Context, pod *corev1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil:
		return n.client.Delete(ctx, pod, client.GracePeriodSeconds(0))
	case pod.Spec.NodeName == "":
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: nodeName}}
		err := n.client.SubResource("binding").Create(ctx, pod, binding)
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return err
	case pod.Status.Phase != corev1.PodRunning:
		n.lastIP = n.lastIP.Next()
		pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, n.lastIP.String()
		pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		return n.client.Status().Update(ctx, pod)
	default:
		return nil
	}
}
