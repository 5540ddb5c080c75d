// Install puts OpenClaw releases in the test cache: those that its arguments name,
// or else those that CLAWGUEST_TEST_OPENCLAW does. "compat" names those of `make compat`.
// make runs it first, since the tests themselves have no network.
package main

import (
	"fmt"
	"os"

	"github.com/clawguest/clawguest/testenv/gateway"
)

func main() {
	versions := os.Args[1:]
	switch {
	case len(versions) == 0:
		versions = gateway.Versions()
	case versions[0] == "compat":
		versions = gateway.Versions(gateway.Compat()...)
	}
	for _, version := range versions {
		release, err := gateway.Install(version, os.Stderr)
		if err != nil {
			fmt.Fprintln(os.Stderr, "install:", err)
			os.Exit(1)
		}
		fmt.Printf("OpenClaw %s: %s, run by %s\n", version, release.Program, release.Node)
	}
}
