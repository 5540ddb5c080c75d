// Install puts Kubernetes in the test cache, and with the argument "node" also what a node's
// VM needs. It runs before the tests, since they have no network.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/clawguest/clawguest/testenv/kube"
)

func main() {
	err := kube.InstallPrograms(os.Stderr)
	if err == nil && slices.Contains(os.Args[1:], "node") {
		err = kube.InstallNode()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "install:", err)
		os.Exit(1)
	}
	fmt.Println("Kubernetes", kube.Version)
}
