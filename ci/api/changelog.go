package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	"sigs.k8s.io/yaml"
)

// versions returns those that have a folder in root's changelog, oldest first.
func versions(root string) ([]string, error) {
	folders, err := os.ReadDir(filepath.Join(root, "changelog"))
	if err != nil {
		return nil, err
	}
	var found []string
	for _, folder := range folders {
		if semver.IsValid(folder.Name()) {
			found = append(found, folder.Name())
		}
	}
	if len(found) == 0 {
		return nil, errors.New("the changelog has no version")
	}
	semver.Sort(found)
	return found, nil
}

// announced holds the names and paths that BREAKING_CHANGE entries mention.
type announced map[string]bool

var mention = regexp.MustCompile(`\w+([./-]\w+)+`)

// announcedAfter reads the entries of the versions after release.
func announcedAfter(root, release string) (announced, error) {
	all, err := versions(root)
	if err != nil {
		return nil, err
	}
	names := announced{}
	for _, version := range slices.DeleteFunc(all, func(v string) bool { return semver.Compare(v, release) <= 0 }) {
		files, err := filepath.Glob(filepath.Join(root, "changelog", version, "*.yaml"))
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			var file struct {
				Changelog []struct{ Type, Description string }
			}
			data, err := os.ReadFile(name)
			if err := errors.Join(err, yaml.Unmarshal(data, &file)); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			for _, entry := range file.Changelog {
				for _, word := range mention.FindAllString(entry.Description, -1) {
					names[word] = names[word] || entry.Type == "BREAKING_CHANGE"
				}
			}
		}
	}
	return names, nil
}

// has reports whether suffix is mentioned after the package's import path, or after any ending of that path.
func (a announced) has(pkg, suffix string) bool {
	for more := true; more; _, pkg, more = strings.Cut(pkg, "/") {
		if a[pkg+suffix] {
			return true
		}
	}
	return false
}

// subject matches how apidiff starts a message: with "Name", "Name.Member" or "(*Name[T]).Member".
// A method that a type has from an embedded one is followed by that type.
var subject = regexp.MustCompile(`^\(?\*?(\w+)(?:\[[^:]*?\])?\)?(\.\w+)?(?:[^:]*, method set of \*?(\w+))?`)

// covers reports whether the changed declaration is mentioned, alone or with the member that has changed. If not, it returns what to write.
func (a announced) covers(pkg, message string) (name string, ok bool) {
	parts := subject.FindStringSubmatch(message)
	if parts == nil {
		return "", false
	}
	declaration, member := "."+cmp.Or(parts[3], parts[1]), parts[2]
	return path.Base(pkg) + declaration + member, a.has(pkg, declaration) || a.has(pkg, declaration+member)
}
