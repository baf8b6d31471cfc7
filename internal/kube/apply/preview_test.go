package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/kube/content"
)

func TestOnlyTheFieldsOfTheManagersAloneAreRemoved(t *testing.T) {
	parse := func(body string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		require.NoError(t, obj.UnmarshalJSON([]byte(`{"apiVersion":"example.com/v1","kind":"Widget",`+body+`}`)))
		return obj
	}
	obj := parse(`"metadata":{"managedFields":[
	{"manager":"old","operation":"Update","fieldsV1":{"f:left":{"f:a":{}},"f:spec":{".":{},"f:own":{},"f:shared":{},"f:gone":{".":{},"f:a":{}},"f:tags":{"v:\"a\"":{}},
		"f:ports":{".":{},"k:{\"port\":1}":{".":{},"f:port":{}},"k:{\"port\":2}":{".":{},"f:port":{},"f:name":{}}}}}},
	{"manager":"new","operation":"Apply","fieldsV1":{"f:spec":{"f:shared":{},"f:ports":{"k:{\"port\":2}":{".":{},"f:port":{}}}}}}]},
	"left":{"a":1},"spec":{"own":1,"shared":1,"default":1,"gone":{"a":1,"default":1},"tags":["a","b"],"ports":[{"port":1},{"port":2,"name":"n"}]}`)
	require.NoError(t, removeFieldsOf(obj, sets.New("old"), []string{"left"}))
	assert.Equal(t, content.Body(parse(`"left":{"a":1},"spec":{"shared":1,"default":1,"tags":["b"],"ports":[{"port":2}]}`).Object), content.Body(obj.Object))
}
