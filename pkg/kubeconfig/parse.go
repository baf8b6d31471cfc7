package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/yaml"
)

// Parse reads a kubeconfig in YAML or JSON. A byte order mark, CRLF, comments and empty documents make
// no difference, and a sole context is the current one. It opens no file and runs nothing.
// It refuses one that is over 16 MiB, is nested too deeply, or has aliases that expand too far.
func Parse(data []byte) (*clientcmdapi.Config, error) {
	document, err := soleDocument(data)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(document, []byte("{")) {
		return nil, errorf(ReasonMalformed, "the kubeconfig is not a YAML or JSON object; check that it was not base64-encoded twice")
	}
	file, err := clientcmd.Load(document)
	if runtime.IsNotRegisteredError(err) {
		return nil, errorf(ReasonMalformed, "the document is not a v1 Config; its apiVersion must be v1 and its kind Config")
	}
	if err != nil {
		return nil, errorf(ReasonMalformed, "the document is not a v1 Config%s; check it with kubectl config view", whereIn(err))
	}
	file.CurrentContext = currentName(file)
	return file, nil
}

// soleDocument returns, as JSON, the only document in data that has content.
func soleDocument(data []byte) ([]byte, error) {
	document, err := yaml.KubeconfigToJSON(bytes.NewReader(data))
	switch limit, exceeded := errors.AsType[yaml.LimitError](err); {
	case exceeded:
		return nil, errorf(ReasonOversized, "the kubeconfig %s; keep only what kubectl config view --minify --flatten would print", limit)
	case errors.Is(err, yaml.ErrRepeatedKey):
		return nil, errorf(ReasonMalformed, "the kubeconfig repeats a key%s; merge kubeconfigs with kubectl config view --flatten", whereIn(err))
	case errors.Is(err, yaml.ErrManyDocuments):
		return nil, errorf(ReasonMalformed, "the kubeconfig holds more than one YAML document; keep one")
	case err != nil:
		return nil, errorf(ReasonMalformed, "the kubeconfig is not valid YAML or JSON%s; correct it", whereIn(err))
	case document == nil:
		return nil, errorf(ReasonEmpty, "the kubeconfig is empty; fill it in")
	}
	return document, nil
}

var lineNumber = regexp.MustCompile(`\bline \d+`)

// whereIn keeps only the position from a parser's error. The rest may quote the input, and with it a credential.
func whereIn(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return " (field " + mismatch.Field + " has the wrong type)"
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return " (a certificate or key is not in base64)"
	}
	if line := lineNumber.FindString(err.Error()); line != "" {
		return " (" + line + ")"
	}
	return ""
}
