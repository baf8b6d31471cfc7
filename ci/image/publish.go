package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// save writes the image of each architecture in the format of docker save, which has no place for several under one tag.
func save(folder string, tag name.Tag, images map[string]v1.Image) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for architecture, image := range images {
		archive, err := os.Create(filepath.Join(folder, fmt.Sprintf("skein-image_%s_linux_%s.tar", strings.TrimPrefix(tag.TagStr(), "v"), architecture)))
		if err != nil {
			return err
		}
		if err := errors.Join(tarball.Write(tag, image, archive), archive.Close()); err != nil {
			return fmt.Errorf("writing %s: %w", archive.Name(), err)
		}
	}
	return nil
}

// push uses the credentials that docker login has stored, and prints the digest.
func push(ctx context.Context, tag name.Tag, images map[string]v1.Image) error {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, architecture := range slices.Sorted(maps.Keys(images)) {
		platform := &v1.Platform{OS: "linux", Architecture: architecture}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: images[architecture], Descriptor: v1.Descriptor{Platform: platform}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s@%s\n", tag, digest)
	return err
}
