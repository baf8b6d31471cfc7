// Command api compares a repository's public packages with those of its base commit, or writes that commit's listing.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const (
	// baseFile names the commit. Only freeze needs that to exist, so a shallow or rewritten history can be checked.
	baseFile    = "ci/api/base"
	listingFile = "ci/api/listing.txt"
)

func main() {
	log.SetFlags(0)
	commands := map[string]func(ctx context.Context, root, base string) (int, error){"check": check, "freeze": freeze}
	if len(os.Args) != 3 || commands[os.Args[1]] == nil {
		log.Fatal("usage: api check|freeze REPOSITORY")
	}
	base, err := readBase(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	count, err := commands[os.Args[1]](context.Background(), os.Args[2], base)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("api: %d packages keep all that %s had, but for what the changelog names\n", count, base)
}

func readBase(root string) (string, error) {
	data, err := os.ReadFile(filepath.Join(root, baseFile))
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(data))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one commit or tag", baseFile)
	}
	return words[0], nil
}

// headingFormat has the base's version, so that the check can tell which changelog entries came after it.
const headingFormat = "The public API of %s at %s. Written by make api-base; do not edit.\n"

func heading(release, base string) string { return fmt.Sprintf(headingFormat, release, base) }

// releaseOf returns the version in a listing's heading, if that is the heading for base.
func releaseOf(text, base string) (release string, ok bool) {
	release, _, _ = strings.Cut(strings.TrimPrefix(text, "The public API of "), " ")
	return release, text == heading(release, base)
}
