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
	fmt.Printf("api: %d packages keep all that %s had\n", count, base)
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

func heading(base string) string {
	return "The public API at " + base + ". Written by make api-base; do not edit.\n"
}
