package kubeconfig

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// Parse reads a kubeconfig in YAML or JSON. A byte order mark, CRLF, comments and empty documents make
// no difference, and a sole context is the current one. It opens no file and runs nothing.
func Parse(data []byte) (*clientcmdapi.Config, error) {
	document, err := soleDocument(data)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(document, []byte("{")) {
		return nil, faultf(ReasonMalformed, "the kubeconfig is not a YAML or JSON object; check that it was not base64-encoded twice")
	}
	file, err := clientcmd.Load(document)
	if runtime.IsNotRegisteredError(err) {
		return nil, faultf(ReasonMalformed, "the document is not a v1 Config; its apiVersion must be v1 and its kind Config")
	}
	if err != nil {
		return nil, faultf(ReasonMalformed, "the document is not a v1 Config%s; check it with kubectl config view", whereIn(err))
	}
	file.CurrentContext = currentName(file)
	return file, nil
}

// soleDocument returns, as JSON, the only document in data that has content.
func soleDocument(data []byte) ([]byte, error) {
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
	documents := utilyaml.NewYAMLReader(bufio.NewReader(text))
	var found []byte
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			document, err = plainJSON(document)
		}
		switch {
		case err != nil && strings.Contains(err.Error(), "already defined"):
			return nil, faultf(ReasonMalformed, "the kubeconfig repeats a key%s; merge kubeconfigs with kubectl config view --flatten", whereIn(err))
		case err != nil:
			return nil, faultf(ReasonMalformed, "the kubeconfig is not valid YAML or JSON%s; correct it", whereIn(err))
		case string(document) == "null":
		case found != nil:
			return nil, faultf(ReasonMalformed, "the kubeconfig holds more than one YAML document; keep one")
		default:
			found = document
		}
	}
	if found == nil {
		return nil, faultf(ReasonEmpty, "the kubeconfig is empty; fill it in")
	}
	return found, nil
}

// plainJSON returns JSON that is YAML too, as client-go needs. Not all JSON is: YAML lacks the escape \/.
func plainJSON(document []byte) ([]byte, error) {
	var value any
	if json.Unmarshal(document, &value) == nil {
		return json.Marshal(value)
	}
	plain, err := yaml.YAMLToJSON(document)
	if err != nil || !bytes.HasPrefix(plain, []byte("{")) {
		return plain, err
	}
	// This refuses a repeated key at the top only. Two files that were joined have those, and the last would win unseen.
	var top map[string]yamlv3.Node
	return plain, yamlv3.Unmarshal(document, &top)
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
