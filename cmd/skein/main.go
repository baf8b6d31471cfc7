// Command skein joins, watches and runs fleets of Kubernetes clusters.
package main

import (
	"os"
	_ "time/tzdata" // The image has no zone files, and a DSN may name a zone.

	"github.com/skein/skein/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
