// Install puts the test VM's kernel in the test cache. It runs before the tests,
// since they have no network.
package main

import (
	"fmt"
	"os"

	"github.com/clawguest/clawguest/testenv/vm"
)

func main() {
	path, err := vm.InstallKernel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "install:", err)
		os.Exit(1)
	}
	fmt.Println("VM kernel:", path)
}
