package support

import (
	"encoding/json"
	"fmt"
	"go/types"
	"math"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/skein/skein/codegen/internal/source"
)

type props = apiextensionsv1.JSONSchemaProps

// maxSchemaFields is the most fields that one message's schema spells out. Messages that refer to
// each other can expand into millions, and a server stores no CRD of more than 1.5 MiB.
const maxSchemaFields = 2000

// messageSchemas describes the JSON of package kubeproto, from the Go types that protoc wrote.
// A schema refuses what would not decode, since one such object would stop a whole list.
type messageSchemas struct {
	program *source.Program
	index   *protoIndex

	path     []*types.Named // the messages that are being described, outermost first
	maxDepth int
	fields   int
	cut      bool
	// deepAliases is whether a message is also described under its field's second spelling. Each such level doubles the schema.
	deepAliases bool
}

func newMessageSchemas(program *source.Program) *messageSchemas {
	return &messageSchemas{program: program, index: newProtoIndex()}
}

// of returns the whole schema if that is within maxSchemaFields, or else the deepest that is.
func (m *messageSchemas) of(message *types.Named) props {
	m.maxDepth, m.fields, m.deepAliases = math.MaxInt, 0, true
	if whole := m.typed(message); m.fields <= maxSchemaFields {
		return whole
	}
	m.deepAliases = false
	return m.deepest(message)
}

// deepest lets anything go below the depth that it reaches.
func (m *messageSchemas) deepest(message *types.Named) (deepest props) {
	for m.maxDepth = 1; ; m.maxDepth++ {
		m.fields, m.cut = 0, false
		schema := m.typed(message)
		if m.fields > maxSchemaFields && m.maxDepth > 1 {
			return deepest
		}
		if deepest = schema; !m.cut {
			return deepest
		}
	}
}

func anyObject() props { return props{Type: "object", XPreserveUnknownFields: new(true)} }

func (m *messageSchemas) typed(t types.Type) props {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return m.typed(t.Elem())
	case *types.Basic:
		return scalar(t.Kind())
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			return props{Type: "string", Format: "byte"}
		}
		return props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(m.typed(t.Elem()))}}
	case *types.Map:
		return props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(m.typed(t.Elem()))}}
	case *types.Named:
		if schema, ok := m.wellKnown(t); ok {
			return schema
		}
		if isMessage(t) {
			return m.message(t)
		}
		return m.enum(t)
	default:
		return props{XPreserveUnknownFields: new(true)}
	}
}

func scalar(kind types.BasicKind) props {
	integer := func(least, most float64) props { return props{Type: "integer", Minimum: &least, Maximum: &most} }
	switch kind {
	case types.Bool:
		return props{Type: "boolean"}
	case types.String:
		return props{Type: "string"}
	case types.Int32:
		return integer(math.MinInt32, math.MaxInt32)
	case types.Uint32:
		return integer(0, math.MaxUint32)
	case types.Int64:
		return props{XIntOrString: true, Pattern: "^-?" + atMost("9223372036854775807") + "$"}
	case types.Uint64:
		return props{XIntOrString: true, Minimum: new(0.0), Pattern: "^" + atMost("18446744073709551615") + "$"}
	case types.Float32:
		return props{Type: "number", Minimum: new(-math.MaxFloat32), Maximum: new(math.MaxFloat32)}
	case types.Float64:
		return props{Type: "number"}
	default:
		return props{XPreserveUnknownFields: new(true)}
	}
}

// atMost returns a pattern for the decimal numbers from 0 to limit, without leading zeros.
func atMost(limit string) string {
	ways := []string{"0", fmt.Sprintf("[1-9][0-9]{0,%d}", len(limit)-2), limit}
	for n, digit := range limit {
		least := '0'
		if n == 0 {
			least = '1'
		}
		if digit > least {
			ways = append(ways, fmt.Sprintf("%s[%c-%c][0-9]{%d}", limit[:n], least, digit-1, len(limit)-n-1))
		}
	}
	return "(" + strings.Join(ways, "|") + ")"
}

// durationPattern has protobuf's form and Go's, each with too few digits to overflow.
const durationPattern = `^(0|-?(0|[1-9][0-9]{0,10})(\.[0-9]{1,9})?s|-?([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms)|[0-9]{1,7}(\.[0-9]{1,9})?[sm]|[0-9]{1,5}(\.[0-9]{1,9})?h){1,6})$`

func (m *messageSchemas) wellKnown(t *types.Named) (schema props, ok bool) {
	name, known := strings.CutPrefix(t.String(), "google.golang.org/protobuf/types/known/")
	switch {
	case !known:
		return props{}, false
	case name == "durationpb.Duration":
		return props{Type: "string", Pattern: durationPattern}, true
	case name == "timestamppb.Timestamp":
		return props{Type: "string", Format: "date-time", Pattern: `^[1-9][0-9]{3}-[0-9-]{5}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$|^0001-01-01T00:00:00Z$`}, true
	case name == "fieldmaskpb.FieldMask":
		return props{Type: "string", Pattern: `^([a-zA-Z][a-zA-Z0-9]*([.,][a-zA-Z][a-zA-Z0-9]*)*)?$`}, true
	case name == "structpb.Struct", name == "anypb.Any":
		return anyObject(), true
	case name == "structpb.ListValue":
		return m.typed(types.NewSlice(types.NewInterfaceType(nil, nil))), true
	case name == "structpb.Value", name == "structpb.NullValue":
		return props{XPreserveUnknownFields: new(true), Nullable: true}, true
	case strings.HasPrefix(name, "wrapperspb."):
		value, _, _ := types.LookupFieldOrMethod(t, true, nil, "Value")
		return m.typed(value.Type()), true
	default:
		return props{}, false
	}
}

func (m *messageSchemas) enum(t *types.Named) props {
	schema := props{XIntOrString: true}
	for _, value := range m.index.of(m.program.PackageOf(t)).enums[t.Obj().Name()] {
		schema.Enum = append(schema.Enum, apiextensionsv1.JSON{Raw: json.RawMessage(value)})
	}
	return schema
}

func (m *messageSchemas) message(t *types.Named) props {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok || slices.Contains(m.path, t) || m.fields > maxSchemaFields {
		return anyObject()
	}
	if len(m.path) >= m.maxDepth {
		m.cut = true
		return anyObject()
	}
	m.path = append(m.path, t)
	defer func() { m.path = m.path[:len(m.path)-1] }()

	declared := m.index.of(m.program.PackageOf(t))
	schema := props{Type: "object", Properties: map[string]props{}}
	add := func(holder *types.Struct, n int) []string {
		names := spellings(holder.Tag(n))
		if len(names) > 0 {
			m.fields++
			field := m.typed(holder.Field(n).Type())
			field.Description = declared.comments[holder.Field(n).Pos()]
			schema.Properties[names[0]] = field
		}
		if len(names) > 1 {
			alias := m.alias(holder.Field(n).Type())
			alias.Description = fmt.Sprintf("Another spelling of %s.", names[0])
			schema.Properties[names[1]] = alias
		}
		return names
	}
	// Protobuf refuses a field in both spellings as it does two fields of a oneof.
	var exclusive [][]string
	for n := range fields.NumFields() {
		names := add(fields, n)
		if choice, ok := fields.Field(n).Type().(*types.Named); ok && reflect.StructTag(fields.Tag(n)).Get("protobuf_oneof") != "" {
			for _, wrapper := range declared.choices[choice.Obj().Name()] {
				names = append(names, add(wrapper, 0)...)
			}
		}
		exclusive = append(exclusive, names)
	}
	schema.Not = moreThanOneOf(exclusive)
	return schema
}

// alias describes a field under its name in the .proto file.
func (m *messageSchemas) alias(t types.Type) props {
	if !m.deepAliases {
		defer func(depth int, cut bool) { m.maxDepth, m.cut = depth, cut }(m.maxDepth, m.cut)
		m.maxDepth = 0
	}
	return m.typed(t)
}

// moreThanOneOf matches an object that sets two fields of one group. It has no allOf, which controller-tools would flatten.
func moreThanOneOf(groups [][]string) *props {
	var broken []props
	for _, names := range groups {
		var each []props
		for _, name := range names {
			each = append(each, props{Required: []string{name}})
		}
		if len(names) == 2 {
			broken = append(broken, props{Required: names})
		} else if len(names) > 2 {
			broken = append(broken, props{AnyOf: each, Not: &props{OneOf: slices.Clone(each)}})
		}
	}
	if len(broken) == 0 {
		return nil
	}
	return &props{AnyOf: broken}
}

// spellings returns the JSON name of the field with that tag, and then its name in the .proto file if that differs.
// A field that is protobuf's own has neither.
func spellings(tag string) (names []string) {
	for part := range strings.SplitSeq(reflect.StructTag(tag).Get("protobuf"), ",") {
		// Where there is json=, it follows name=.
		if key, value, _ := strings.Cut(part, "="); key == "name" || key == "json" {
			names = slices.Insert(names, 0, value)
		}
	}
	return slices.Compact(names)
}
