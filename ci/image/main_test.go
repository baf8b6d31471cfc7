package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// twoImages have the name of their architecture in place of the command.
func twoImages(t *testing.T) map[string]v1.Image {
	images := map[string]v1.Image{}
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := assemble(architecture, []byte(architecture), []byte("license"))
		check(t, err)
		images[architecture] = image
	}
	return images
}

func checkImage(t *testing.T, image v1.Image, architecture string) {
	t.Helper()
	check(t, validate.Image(image))
	config, err := image.ConfigFile()
	check(t, err)
	if got := config.Platform().String(); got != "linux/"+architecture {
		t.Errorf("the image for %s says that it is for %s", architecture, got)
	}
	layers := mutate.Extract(image)
	defer func() { check(t, layers.Close()) }()
	var command []byte
	for files := tar.NewReader(layers); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		if header.Name == "skein" {
			command, err = io.ReadAll(files)
			check(t, err)
		}
	}
	if string(command) != architecture {
		t.Errorf("the image for %s has the command %q", architecture, command)
	}
}

func TestArchivesAreValidAndReproducible(t *testing.T) {
	tag, err := name.NewTag("skein:v1.2.3")
	check(t, err)
	first, second := filepath.Join(t.TempDir(), "dist"), t.TempDir()
	check(t, errors.Join(save(first, tag, twoImages(t)), save(second, tag, twoImages(t))))
	for _, architecture := range []string{"amd64", "arm64"} {
		archive := "skein-image_1.2.3_linux_" + architecture + ".tar"
		image, err := tarball.ImageFromPath(filepath.Join(first, archive), &tag)
		check(t, err)
		checkImage(t, image, architecture)

		one, err := os.ReadFile(filepath.Join(first, archive))
		check(t, err)
		other, err := os.ReadFile(filepath.Join(second, archive))
		check(t, err)
		if !bytes.Equal(one, other) {
			t.Errorf("two builds of %s differ", archive)
		}
	}
}

func TestPushLogsInAndServesEachArchitecture(t *testing.T) {
	account := &authn.Basic{Username: "release", Password: "secret"}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != account.Username || password != account.Password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	tag, err := name.NewTag(host + "/skein:v1.2.3")
	check(t, err)
	home := t.TempDir()
	t.Setenv("DOCKER_CONFIG", home)
	logIn := func(password string) {
		config := fmt.Appendf(nil, `{"auths": {%q: {"username": %q, "password": %q}}}`, host, account.Username, password)
		check(t, os.WriteFile(filepath.Join(home, "config.json"), config, 0o600))
	}

	logIn("wrong")
	if err := push(t.Context(), tag, twoImages(t)); err == nil || !strings.Contains(err.Error(), "401") {
		t.Fatalf("a push with the wrong password gave %v", err)
	}
	logIn(account.Password)
	check(t, push(t.Context(), tag, twoImages(t)))
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithAuth(account), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		check(t, err)
		checkImage(t, image, architecture)
	}
}
