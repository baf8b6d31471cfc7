package override

import (
	_ "crypto/sha256" // A digest parses only if its hash is linked in.
	_ "crypto/sha512"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

var (
	wholeTag    = regexp.MustCompile("^" + reference.TagRegexp.String() + "$")
	wholeDigest = regexp.MustCompile("^" + reference.DigestRegexp.String() + "$")
)

func (r *rule) image(o policy.ImageOverrider) error {
	edit := func(name string) (string, error) { return overrideImage(name, o) }
	if o.Predicate != nil {
		return r.editString(o.Predicate.Path, edit)
	}
	containers, err := r.containers(func(content.Fields) bool { return true })
	if err != nil {
		return err
	}
	for _, c := range containers {
		if err := r.editString(c.path+"/image", edit); err != nil {
			return err
		}
	}
	return nil
}

func overrideImage(name string, o policy.ImageOverrider) (string, error) {
	if _, err := reference.Parse(name); err != nil {
		return "", fmt.Errorf("is not an image name: %w", err)
	}
	img := splitImage(name)
	switch o.Component {
	case policy.Registry:
		img.registry = overridePart(img.registry, o)
	case policy.Repository:
		if img.repository = overridePart(img.repository, o); img.repository == "" {
			return "", errors.New("the image would have no repository")
		}
	case policy.Tag:
		img.overrideVersion(o)
	}
	result := img.String()
	if _, err := reference.Parse(result); err != nil {
		return "", fmt.Errorf("the result is not an image name: %w", err)
	}
	return result, nil
}

func overridePart(part string, o policy.ImageOverrider) string {
	switch o.Operator {
	case policy.OperatorAdd:
		return part + o.Value
	case policy.OperatorReplace:
		return o.Value
	default:
		return ""
	}
}

type image struct{ registry, repository, tag, digest string }

// splitImage takes apart a valid name. The library would take any first part for a registry.
func splitImage(name string) image {
	var img image
	name, img.digest, _ = strings.Cut(name, "@")
	if first, rest, found := strings.Cut(name, "/"); found && (first == "localhost" || strings.ContainsAny(first, ".:")) {
		img.registry, name = first, rest
	}
	img.repository, img.tag, _ = strings.Cut(name, ":")
	return img
}

func (img *image) overrideVersion(o policy.ImageOverrider) {
	version := img.tag
	if version == "" {
		version = img.digest
	}
	switch version = overridePart(version, o); {
	case o.Operator == policy.OperatorRemove:
		img.tag, img.digest = "", ""
	case wholeTag.MatchString(version):
		img.tag, img.digest = version, ""
	case wholeDigest.MatchString(version):
		img.tag, img.digest = "", version
	}
}

func (img *image) String() string {
	name := img.repository
	if img.registry != "" {
		name = img.registry + "/" + name
	}
	if img.tag != "" {
		name += ":" + img.tag
	}
	if img.digest != "" {
		name += "@" + img.digest
	}
	return name
}
