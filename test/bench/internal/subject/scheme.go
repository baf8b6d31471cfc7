package subject

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"

	benchv1 "github.com/skein/skein/test/bench/internal/api/v1"
	"github.com/skein/skein/test/bench/internal/protocol"
)

// Scheme returns client-go's, which is every framework's default, unless the form has a Go type of its own.
func Scheme(form protocol.Form) (*runtime.Scheme, error) {
	if form != protocol.Custom && form != protocol.Protobuf {
		return clientscheme.Scheme, nil
	}
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientscheme.AddToScheme(scheme), benchv1.AddToScheme(scheme))
}
