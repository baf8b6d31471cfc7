// Command changelog validates the changelog folder of the repository that its argument names.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/solo-io/go-utils/changelogutils"
	"github.com/solo-io/go-utils/vfsutils"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: changelog REPOSITORY")
	}
	entries, err := validate(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("changelog: %d entries are valid\n", entries)
}

func validate(ctx context.Context, root string) (entries int, err error) {
	repository, err := vfsutils.NewLocalMountedRepoForFs(root, "skein", "skein")
	if err != nil {
		return 0, err
	}
	reader := changelogutils.NewChangelogReader(repository)
	versions, err := os.ReadDir(filepath.Join(root, changelogutils.ChangelogDirectory))
	if err != nil {
		return 0, err
	}
	for _, version := range versions {
		if changelogutils.IsKnownChangelogFile(filepath.Join(changelogutils.ChangelogDirectory, version.Name())) {
			continue
		}
		changelog, err := reader.GetChangelogForTag(ctx, version.Name())
		if err != nil {
			return 0, fmt.Errorf("changelog/%s: %w", version.Name(), err)
		}
		for _, file := range changelog.Files {
			entries += len(file.Entries)
		}
	}
	if entries == 0 {
		return 0, errors.New("the changelog has no entry")
	}
	return entries, nil
}
