// Install puts Kubernetes in the test cache. It runs before the tests, since they
// have no network.
package main

import (
	"fmt"
	"os"

	"github.com/clawguest/clawguest/testenv/kube"
)

func main() {
	if err := kube.InstallPrograms(os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "install:", err)
		os.Exit(1)
	}
	fmt.Println("Kubernetes", kube.Version)
}
