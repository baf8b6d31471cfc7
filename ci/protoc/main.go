// Command protoc writes the Go code of .proto files beside them. It stands in for protoc, so that make generate needs only Go.
//
// It runs in the repository's root. A file's name in the code and in imports is the module's path, and then its own.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const module = "github.com/skein/skein/"

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: protoc PROTOC-GEN-GO FILE...")
	}
	if err := generate(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func generate(ctx context.Context, plugin string, paths []string) error {
	request, err := compile(ctx, paths)
	if err != nil {
		return err
	}
	run := exec.CommandContext(ctx, plugin)
	run.Stdin, run.Stderr = bytes.NewReader(request), os.Stderr
	output, err := run.Output()
	if err != nil {
		return fmt.Errorf("running %s: %w", plugin, err)
	}
	var response pluginpb.CodeGeneratorResponse
	if err := proto.Unmarshal(output, &response); err != nil {
		return err
	}
	if response.GetError() != "" {
		return errors.New(response.GetError())
	}
	for _, file := range response.GetFile() {
		if err := os.WriteFile(strings.TrimPrefix(file.GetName(), module), []byte(file.GetContent()), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// compile returns the encoded request for the plugin.
func compile(ctx context.Context, paths []string) ([]byte, error) {
	request := &pluginpb.CodeGeneratorRequest{}
	for _, path := range paths {
		request.FileToGenerate = append(request.FileToGenerate, module+path)
	}
	compiler := protocompile.Compiler{
		SourceInfoMode: protocompile.SourceInfoStandard,
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
			Accessor: func(name string) (io.ReadCloser, error) { return os.Open(strings.TrimPrefix(name, module)) },
		}),
	}
	files, err := compiler.Compile(ctx, request.GetFileToGenerate()...)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		request.ProtoFile = appendWithImports(request.ProtoFile, file)
	}
	return proto.Marshal(request)
}

// appendWithImports adds each file once and after those that it imports, as a plugin expects.
func appendWithImports(all []*descriptorpb.FileDescriptorProto, file protoreflect.FileDescriptor) []*descriptorpb.FileDescriptorProto {
	if slices.ContainsFunc(all, func(added *descriptorpb.FileDescriptorProto) bool { return added.GetName() == file.Path() }) {
		return all
	}
	for n := range file.Imports().Len() {
		all = appendWithImports(all, file.Imports().Get(n))
	}
	return append(all, protodesc.ToFileDescriptorProto(file))
}
