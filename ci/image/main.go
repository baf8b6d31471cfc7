// Command image builds the container image of a checkout, with no container engine and no base image.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func main() {
	architectures := flag.String("arch", "amd64,arm64", "the architectures, as GOARCH names them")
	output := flag.String("output", "", "write an archive for each architecture into this folder")
	pushing := flag.Bool("push", false, "push one tag for all the architectures")
	flag.Parse()
	if flag.NArg() != 2 || *pushing == (*output != "") {
		log.Fatal("usage: image [-arch LIST] (-output FOLDER | -push) CHECKOUT REPOSITORY:TAG")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Arg(0), flag.Arg(1), strings.Split(*architectures, ","), *output)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run pushes the images if there is no output folder.
func run(ctx context.Context, checkout, reference string, architectures []string, output string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return fmt.Errorf("%q is not of the form REPOSITORY:TAG: %w", reference, err)
	}
	license, err := os.ReadFile(filepath.Join(checkout, "LICENSE"))
	if err != nil {
		return err
	}
	images := map[string]v1.Image{}
	for _, architecture := range architectures {
		command, err := compile(ctx, checkout, architecture)
		if err != nil {
			return fmt.Errorf("compiling for linux/%s: %w", architecture, err)
		}
		if images[architecture], err = assemble(architecture, command, license); err != nil {
			return fmt.Errorf("assembling the image for linux/%s: %w", architecture, err)
		}
	}
	if output != "" {
		return save(output, tag, images)
	}
	return push(ctx, tag, images)
}

// compile has the flags of .goreleaser.yaml. ci/check-release fails if the two give different files.
func compile(ctx context.Context, checkout, architecture string) (command []byte, err error) {
	scratch, err := os.MkdirTemp("", "skein-image-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	path := filepath.Join(scratch, "skein")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", path, "./cmd/skein")
	build.Dir, build.Stderr = checkout, os.Stderr
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
