// Install puts the agents that CI runs live in the test cache, and with the
// argument "all" the others too. The tests themselves have no network.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/clawguest/clawguest/testenv/cli"
)

func main() {
	releases := slices.Concat(cli.Newest(), []cli.Release{cli.ACPLibrary()}, cli.ACPAgents()[:2])
	switch {
	case slices.Equal(os.Args[1:], []string{"all"}):
		releases = slices.Concat(releases, cli.Older(), cli.ACPAgents()[2:])
	case len(os.Args) > 1:
		fmt.Fprintln(os.Stderr, "usage: install [all]")
		os.Exit(2)
	}
	for _, release := range releases {
		if err := release.Install(os.Stderr); err != nil {
			fmt.Fprintln(os.Stderr, "install:", err)
			os.Exit(1)
		}
		fmt.Println(release)
	}
}
