// Command skein joins, watches and runs fleets of Kubernetes clusters.
package main

import (
	"os"

	"github.com/skein/skein/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
