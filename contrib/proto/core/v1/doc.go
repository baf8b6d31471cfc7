// Package v1 has references, a selector and a status as protobuf messages, for APIs that are written in protobuf.
// For an API of Go structs, use contrib/refs.
//
// The messages have the Go names, the JSON and the wire form of skv2's core.proto. Their proto package is skein.core.v1,
// so one program can link both. A .proto file imports them as
//
//	import "github.com/skein/skein/contrib/proto/core/v1/core.proto";
//
// The functions of ezkube and the sets take the references that have a name and a namespace as strings.
package v1
