package override

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

var (
	errMissing  = errors.New("does not exist")
	errNoParent = errors.New("has no object or list to be added to")
	errIndex    = errors.New("is not an index within the list")
	errScalar   = errors.New("the document is neither an object nor a list")
)

// patch applies one operation to a JSON document. Its errors are its own, since the library's may quote the document.
func patch(document []byte, operator policy.Operator, path string, value []byte) ([]byte, error) {
	document = bytes.TrimSpace(document)
	if len(document) == 0 || document[0] != '{' && document[0] != '[' {
		return nil, errScalar
	}
	quotedPath, err := json.Marshal(path)
	if err != nil {
		return nil, err
	}
	operation, err := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op":%q,"path":%s,"value":%s}]`, operator, quotedPath, value))
	if err != nil {
		return nil, errors.New("is not a valid patch")
	}
	options := jsonpatch.NewApplyOptions()
	options.EscapeHTML = false
	patched, err := operation.ApplyWithOptions(document, options)
	switch {
	case err == nil:
		return patched, nil
	case errors.Is(err, jsonpatch.ErrInvalidIndex):
		return nil, errIndex
	case !errors.Is(err, jsonpatch.ErrMissing):
		return nil, errors.New("does not fit the document")
	case operator == policy.OperatorAdd:
		return nil, errNoParent
	default:
		return nil, errMissing
	}
}

func rawValue(value *apiextensionsv1.JSON) []byte {
	if value == nil || len(value.Raw) == 0 {
		return []byte("null")
	}
	return value.Raw
}
